//! What helps while kernels are written: signatures, conditions, skipped builds, clangd and reports.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use rigup_tests::{Project, clean, probe, published, run, script};

use crate::e2e;
use crate::kernels::{cargo_run, with_script};

fn typed(subcommand: &str, project: &Project) -> Command {
    let mut cargo = project.cargo(subcommand);
    cargo.env("CUDAARCHS", "80-real");
    cargo
}

#[e2e(needs = "nvcc", slow)]
fn the_example_with_cudarc_runs() {
    let project = Project::example("cudarc-kernel");
    let has_gpu = Path::new("/dev/nvidiactl").exists();
    let expected = if has_gpu { "[10.0, 20.0, 30.0]" } else { "no NVIDIA driver" };
    run(&mut project.cargo("run")).ok().says(&[expected]);
    run(project.cargo("clippy").args(["--", "-Dwarnings"])).ok();
}

#[e2e]
fn a_skipped_build_checks_and_does_not_link() {
    let project = with_script(
        "kernels",
        r#"let kernels = Kernels::new().dir("cuda").only_for("90a").cfg("hopper");
        assert!(!kernels.resolved_plan().has(Library::NVCC));
        assert_eq!(kernels.resolved_archs()[0].to_string(), "90a");
        kernels.fatbin("kernels.rs");"#,
    );
    let main = r#"include!(concat!(env!("OUT_DIR"), "/kernels.rs")); #[cfg(hopper)] fn main() {}"#;
    project.write("src/main.rs", main);
    let skipping = |subcommand| {
        let mut cargo = project.cargo(subcommand);
        run(cargo.env("RIGUP_KERNELS", "skip").env("USE_CUDA", "0").env("CUDAARCHS", ""))
    };
    skipping("check").ok().says(&["RIGUP_KERNELS=skip is set"]);
    skipping("run").exits(101).says(&["no_kernels_because_RIGUP_KERNELS_is_skip"]);
}

/// The second build takes everything from the cache.
#[e2e(needs = "nvcc", each_row, slow)]
fn each_nvcc_gives_signatures_and_resources() {
    let project = with_script(
        "kernels",
        r#"let kernels = Kernels::new().file("k.cu").signatures().rust_type("ns::Pair<int>", "crate::Pair");
        Batch::new().ptx(kernels.clone(), "ptx.rs").fatbin(kernels.archs("75-real;80"), "fatbin.rs").run();"#,
    );
    project.enable("signatures");
    let source = r#"
        namespace ns {
            template <class T> struct Pair { T a, b; };
            typedef const float *__restrict__ Floats;
            extern "C" __global__ void first(Floats, size_t, Pair<int> *, Pair<int>, bool, float4) {}
        }
        template <int N> __global__ void __launch_bounds__(1024, 1) spill(float *x) {
            float kept[N];
            _Pragma("unroll") for (int i = 0; i < N; i++) kept[i] = ((volatile float *)x)[i];
            _Pragma("unroll") for (int i = 0; i < N; i++) ((volatile float *)x)[i] = kept[N - 1 - i];
        }
        template __global__ void spill<100>(float *);"#;
    project.write("k.cu", source);
    let files = || fs::read_dir(&project.dir).unwrap().count();
    let files_before = files();
    let main = r#"
        mod ptx { include!(concat!(env!("OUT_DIR"), "/ptx.rs")); }
        mod fatbin { include!(concat!(env!("OUT_DIR"), "/fatbin.rs")); }
        struct Pair { a: i32, b: i32 }
        type First = (&'static str, std::marker::PhantomData<(*const f32, u64, *mut Pair, Pair, bool, u128)>);
        const BOTH: [First; 2] = [ptx::signature!(K::first), fatbin::signature!(K::first)];
        fn main() { println!("{} and {} {}", BOTH[0].0, BOTH[1].0, ptx::K.contains(".entry first")); }"#;
    project.write("src/main.rs", main);
    let report = |word: &str| run(project.rigup("kernels").arg(word)).ok();
    for (is_reused, compiled) in [(false, 2), (true, 0)] {
        run(project.cargo("clean").arg("--package=kernels")).ok();
        let ran = run(&mut cargo_run(&project))
            .ok()
            .says(&["first and first true"])
            .omits(&["ptxas info"]);
        assert_eq!((ran.compiled().len(), files()), (compiled, files_before));
        let json = report("--json").json();
        let is_ours =
            |own: &&serde_json::Value| own["package"] == "kernels" && own["output"] == "fatbin.rs";
        let source = &json.as_array().unwrap().iter().find(is_ours).unwrap()["sources"][0];
        assert!(source["reused"] == is_reused && source["milliseconds"].as_u64().unwrap() > 0);
        let kernels = source["kernels"].as_array().unwrap();
        let spilling = kernels.iter().filter(|own| own["spilled_bytes"].as_u64().unwrap() > 0);
        assert_eq!(kernels.len(), 4);
        assert_eq!(Vec::from_iter(spilling.map(|own| own["registers"].clone())), [64, 64]);
    }
    report("spill<")
        .says(&["k.cu", "reused", "sm_80", "void spill<100>(float*)"])
        .omits(&["first"]);
}

/// Cargo's new layout, in a build folder apart from the target folder. The script writes beside its
/// sources, which must not rerun it for ever.
#[e2e(needs = "nvcc", slow)]
fn any_build_layout_serves() {
    let project = with_script(
        "kernels",
        r#"std::fs::write("k/log.txt", "").unwrap(); Kernels::new().file("k/k.cu").fatbin("k.rs");"#,
    );
    project.write("k/k.cu", "__global__ void first() {}");
    project.write("src/main.rs", "fn main() {}");
    let build_dir = rigup_tests::work_dir().join("new-layout");
    let in_layout = |command: &mut Command| {
        command.current_dir(&project.dir).env("CARGO_TARGET_DIR", project.dir.join("target"));
        command.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true");
        run(command.env("CARGO_BUILD_BUILD_DIR", &build_dir)).ok()
    };
    in_layout(&mut cargo_run(&project));
    assert!(in_layout(&mut cargo_run(&project)).compiled().is_empty());
    in_layout(&mut cargo_run(&project)).omits(&["Compiling", "Dirty"]);
    project.write("k/k.cu", "__global__ void second() {}");
    assert_eq!(in_layout(&mut cargo_run(&project)).compiled(), ["k/k.cu"]);
    in_layout(probe().args(["kernels", ""])).says(&["k/k.cu", "second()"]);
}

#[e2e(needs = "nvcc", slow)]
fn wrong_launches_do_not_compile() {
    let project = Project::fixture("typed", "typed");
    run(typed("clippy", &project).args(["--", "-Dwarnings"])).ok();
    let (runtime, cudarc) = ("src/with_runtime.rs", "src/with_cudarc.rs");
    for (file, old, new, phrase) in [
        (runtime, "count, factor))", "count))", "expected a tuple with 3 elements"),
        (runtime, "count, factor))", "count as u32, factor))", "expected `u64`, found `u32`"),
        (runtime, "SCALE::scale", "SCALE::scael", "function `scael` in a source called SCALE"),
        (cudarc, "2u64, 3f32", "2u64", "found tuple `(*mut f32, u64)`"),
        (cudarc, "(&mut x, 2u64", "(&x, 2u64", "*const f32"),
        (cudarc, "f16::from_f32", "half::bf16::from_f32", "bf16"),
        (cudarc, "slope: f64", "slope: i64", "expected `f64`, found `i64`"),
        (
            cudarc,
            "slope: f64,\n    offset: i32,",
            "offset: i32, slope: f64,",
            "`slope` of `Line` has 8 bytes and is at byte 0",
        ),
        (
            "cuda/affine.cu",
            "int rows;\n    int numColumns;",
            "int numColumns, rows;",
            "`shape.numColumns` of `Block<float>`",
        ),
        (cudarc, "fill<float, 3>", "fill<float, 4>", "it has `fill<float, 3>`"),
        ("cuda/scale.cu", "float factor", "double factor", "(*mut f32, u64, f64)"),
        ("cuda/affine.cu", "int offset", "int offset, more[2]", "no field `more`"),
    ] {
        let before = project.read(file);
        project.edit(file, old, new);
        run(&mut typed("build", &project)).exits(101).says(&[phrase]);
        project.write(file, &before);
    }
    for (name, value) in [("RIGUP_KERNELS", "skip"), ("DOCS_RS", "1")] {
        let mut clippy = typed("clippy", &project);
        run(clippy.args(["--", "-Dwarnings"]).env(name, value).env("USE_CUDA", "0")).ok();
    }
}

#[e2e(needs = "nvcc", slow)]
fn conditions_choose_architectures() {
    let project = Project::fixture("typed", "typed");
    run(&mut typed("run", &project)).ok().says(&[
        "hopper: false []",
        "[[false, false], [true, false], [false, false], [false, false]]",
    ]);
    run(typed("run", &project).env("CUDAARCHS", "75-real;90")).ok().says(&[
        "hopper: true [\"90a\"]",
        "[[true, false], [false, false], [true, true], [true, false]]",
    ]);
    project.edit(
        "build.rs",
        ".dir(\"cuda\")",
        ".dir(\"cuda\").only_for(\"<100\").rust_type(\"Lien\", \"u8\")",
    );
    run(typed("run", &project).env("CUDAARCHS", "90")).ok().says(&[
        "no kernel has a parameter of the type `Lien`",
        "[[false, false], [false, false], [true, true], [false, false]]",
    ]);
    project.edit("build.rs", "\"90a\"", "\"hopper+\"");
    run(&mut typed("run", &project)).exits(101).says(&["`hopper+` is not a condition"]);
}

#[e2e(needs = "nvcc", slow)]
fn a_long_build_reports_progress() {
    let project = Project::fixture("kernels", "kernels");
    run(project.cargo("clean").arg("--package=kernels")).ok();
    let slowly = script(&project.dir.join("slowly"), "sleep 13; exec \"$@\"");
    // `script` gives Cargo a terminal.
    let mut terminal = project.command("script");
    terminal.args(["-qec", &format!("{} build", env!("CARGO")), "/dev/null"]);
    terminal.env("RIGUP_CACHE", "0").env("CUDAARCHS", "80-real");
    let phrases = ["Kernels kernels: 2 of 2 sources left after ", " s; now a.cu ("];
    run(terminal.env("RIGUP_NVCC_LAUNCHER", slowly)).ok().says(&phrases);
}

#[e2e(needs = "nvcc clangd", slow)]
fn clangd_reads_the_database() {
    let project = Project::fixture("kernels", "kernels");
    let dependency = Project::fixture("kernels", "dependency");
    dependency.edit("Cargo.toml", "\"kernels\"", "\"dependency\"");
    dependency.write("src/lib.rs", "");
    dependency.edit(
        "build.rs",
        ".archive(\"native\")",
        ".define(\"BLOCK_WIDTH\", \"32\").ptx(\"ptx.rs\")",
    );
    let source = "#include <cub/cub.cuh>\n#include <cuda_bf16.h>\n#include <mma.h>\n#include \"outer.h\"\n\
        __global__ void sum(__nv_bfloat16 *x) {\n  using Reduce = cub::BlockReduce<float, BLOCK_WIDTH>;\n\
        __shared__ Reduce::TempStorage room;\n  x[blockIdx.x] = Reduce(room).Sum(expf(threadIdx.x));\n}\n\
        void launch() { sum<<<1, 32>>>(nullptr); }\n";
    dependency.write("cuda/sum.cu", source);
    dependency.make_dependency();
    let tables = "[dependencies]\ndependency.path = \"../dependency\"\n[build-dependencies]";
    project.edit("Cargo.toml", "[build-dependencies]", tables);

    let variables =
        [("RIGUP_KERNELS", "skip"), ("RIGUP_COMPILE_COMMANDS", "compile_commands.json")];
    let check = || run(project.cargo("check").envs(variables));
    project.write("compile_commands.json", "[{");
    check().exits(101).says(&["is not a compilation database"]);
    assert_eq!(project.read("compile_commands.json"), "[{");
    let foreign =
        "\u{feff}[{\"directory\": \"/\", \"file\": \"other.c\", \"command\": \"cc other.c\"}]\r\n";
    project.write("compile_commands.json", foreign);
    check().ok();
    fs::remove_file(dependency.dir.join("cuda/x/a.cu")).unwrap();
    check().ok();
    let entries: Vec<serde_json::Value> =
        serde_json::from_str(&project.read("compile_commands.json")).unwrap();
    assert_eq!((entries.len(), &entries[0]["command"]), (1 + 2 + 2, &"cc other.c".into()));

    let clangd = |file: &Path| {
        let mut clangd = clean("clangd");
        clangd.arg(format!("--check={}", file.display())).arg("--check-locations=false");
        run(clangd.arg(format!("--compile-commands-dir={}", project.dir.display())))
    };
    clangd(&project.dir.join("cuda/a.cu")).ok().says(&[", 0 errors"]);
    clangd(&dependency.dir.join("cuda/sum.cu")).ok().says(&[", 0 errors"]);
    dependency.edit("cuda/sum.cu", "blockIdx.x", "blockIdx.w");
    clangd(&dependency.dir.join("cuda/sum.cu")).says(&["no member named 'w'", ", 1 errors"]);
}

/// A crate with the published kernels of `name` and the ported script. Of its sources, `light` stays,
/// those in `emptied` keep only their names, and the others are removed.
fn port(name: &str, version: &str, light: &str, emptied: &[&str]) -> Project {
    let project = Project::copy_of(&published(name, version), name);
    let fixtures = rigup_tests::workspace().join("tests/fixtures");
    let manifest = fs::read_to_string(fixtures.join("kernels/Cargo.toml")).unwrap();
    project.write_manifest(&manifest.replace("kernels", name));
    project
        .write("build.rs", &fs::read_to_string(fixtures.join(format!("ports/{name}.rs"))).unwrap());
    project.write("src/lib.rs", "");
    run(project.cargo("clean").args(["--package", name])).ok();
    run(project.cargo("check").env("RIGUP_KERNELS", "skip")).ok();
    let text = project.read(light);
    run(clean("find").arg(project.dir.join("kernels")).args(["-name", "*.cu", "-delete"])).ok();
    project.write(light, &text);
    emptied.iter().for_each(|file| project.write(&format!("kernels/{file}.cu"), ""));
    project
}

/// With no GPU and no variable, the architectures begin with Turing.
#[e2e(needs = "nvcc cutlass crates.io", slow)]
fn published_kernels_build_with_conditions() {
    let build = |project: &Project, archs| {
        run(project.cargo("build").arg("-vv").env("CUDAARCHS", archs)).ok()
    };
    let light = "kernels/scalar_fp8/scalar_fp8.cu";
    let emptied = ["a/marlin_a", "a/a_fp8_gemm", "a/a_wmma", "a/portable", "a/a_dummy"];
    let quant = port("mistralrs-quant", "0.8.1", light, &emptied);
    let ran = build(&quant, "")
        .says(&["rustc-cfg=has_marlin_kernels"])
        .omits(&["compiling kernels/a/a_dummy"]);
    assert!(ran.compiled().contains(&light));
    let ran = build(&quant, "75").omits(&["rustc-cfg=has_marlin_kernels"]);
    assert_eq!(ran.compiled(), ["kernels/a/a_dummy.cu", "kernels/a/portable.cu"]);

    let flash = port("candle-flash-attn", "0.11.1", "kernels/flash_api.cu", &[]);
    assert_eq!(build(&flash, "").compiled(), ["kernels/flash_api.cu"]);
    build(&flash, "75").omits(&["] compiling k", "rustc-link-lib"]);
}

/// Checks each signature in the generated `rust` against the PTX that it includes, and counts them.
pub(crate) fn compare_with_ptx(rust: &str) -> usize {
    let mut count = 0;
    for constant in rust.split("pub const ").skip(1) {
        let (source, file) =
            (constant.split(':').next().unwrap(), constant.split('"').nth(1).unwrap());
        let mut expected = BTreeMap::<&str, Vec<usize>>::new();
        let ptx = fs::read_to_string(file).unwrap();
        for entry in ptx.split(".entry ").skip(1).filter(|entry| !entry.starts_with("_Z")) {
            let (name, list) = entry.split_once(')').unwrap().0.split_once('(').unwrap();
            let size = |parameter: &str| match parameter.split(['[', ']']).nth(1) {
                Some(bytes) => bytes.parse().unwrap(),
                None => parameter.split(' ').nth(1).unwrap()[2..].parse::<usize>().unwrap() / 8,
            };
            expected.insert(name, list.lines().filter(|line| !line.is_empty()).map(size).collect());
        }
        let prefix = format!("    ({source}::");
        let generated = rust.lines().filter_map(|line| line.strip_prefix(&prefix)).map(|arm| {
            let tuple = arm.split_once("PhantomData<(").unwrap().1.split_once(")>").unwrap().0;
            let size = |own: &str| match arm.split_once(&format!("size_of::<{own}>() == ")) {
                _ if own.starts_with('*') || own.ends_with("long") => 8,
                Some((_, rest)) => rest.split(' ').next().unwrap().parse().unwrap(),
                None if own == "bool" => 1,
                None => own[1..].parse::<usize>().unwrap() / 8,
            };
            (arm.split(')').next().unwrap(), tuple.split_terminator(", ").map(size).collect())
        });
        assert_eq!(BTreeMap::from_iter(generated), expected, "{source}");
        count += expected.len();
    }
    count
}
