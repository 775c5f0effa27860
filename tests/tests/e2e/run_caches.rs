//! CUDA, C and C++ under `rigup run` are compiled once, wherever they are built.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rigup_tests::{Project, clean, probe_in, run, scratch, script, sh, workspace, write};

use crate::e2e;

const CMAKE: &str = "cmake_minimum_required(VERSION 3.18)
project(files C CXX CUDA)
add_executable(files src/main.c src/other.cpp src/kernel.cu)
target_include_directories(files PRIVATE include)
";

/// A CMake project in which a source of each language, and a header, put their own names into the program.
fn write_sources(dir: &Path) {
    write(dir.join("CMakeLists.txt"), CMAKE);
    write(dir.join("include/name.h"), "static const char *header = __FILE__;\n");
    let main = "#include <stdio.h>\nconst char *other(void), *kernel(int);\n\
        int main(void) { printf(\"%s %s %s %s\", __FILE__, other(), kernel(0), kernel(1)); }";
    write(dir.join("src/main.c"), main);
    write(dir.join("src/other.cpp"), "extern \"C\" const char *other() { return __FILE__; }");
    let kernel = "#include <cassert>\n#include <name.h>\n__global__ void k(int x) { assert(x); }\n\
        extern \"C\" const char *kernel(int x) { return x ? header : __FILE__; }";
    write(dir.join("src/kernel.cu"), kernel);
}

/// A C++ compiler that notes each time that it really compiles `other.cpp`.
fn counting_compiler(dir: &Path) -> PathBuf {
    let note = format!(
        "case \"$*\" in *-E*) ;; *other.cpp|*other.cpp\\ *) echo >>'{}/count';; esac",
        dir.display()
    );
    write(dir.join("count"), "");
    script(&dir.join("counting-g++"), &format!("{note}\nexec c++ \"$@\""))
}

/// How often `other.cpp` was compiled, and how many CUDA sources by the user of the cache at `cache`.
fn compilations(dir: &Path, cache: &Path) -> (usize, u64) {
    let usage = run(probe_in(dir, "cache --json").env("RIGUP_CACHE_DIR", cache)).ok().json();
    (
        fs::read_to_string(dir.join("count")).unwrap().lines().count(),
        usage["misses"].as_u64().unwrap(),
    )
}

/// Builds and runs a new checkout in `dir/name`.
fn build_checkout(dir: &Path, name: &str, prepare: impl Fn(&mut Command) -> &mut Command) {
    let checkout = dir.join(name);
    write_sources(&checkout);
    let mut rigup = probe_in(&checkout, "run -- sh -ec");
    rigup.arg("cmake -B build -DCMAKE_BUILD_TYPE=Release; cmake --build build; build/files");
    run(prepare(rigup.env("CXX", dir.join("counting-g++"))))
        .ok()
        .says(&["../src/main.c ../src/other.cpp src/kernel.cu include/name.h"]);
}

#[e2e(needs = "nvcc cmake ccache", slow)]
fn a_second_checkout_compiles_nothing() {
    let dir = scratch("two-checkouts");
    let cache = dir.join("cache");
    counting_compiler(&dir);
    build_checkout(&dir, "first", |rigup| rigup.env("RIGUP_CACHE_DIR", &cache));
    let first = compilations(&dir, &cache);
    assert_eq!(first.0, 1);

    // A job of GitHub's starts with only the folders that the action restores.
    let action = fs::read_to_string(workspace().join("action.yml")).unwrap();
    let restored: Vec<&str> = action
        .lines()
        .filter_map(|line| line.trim().strip_prefix("${{ steps.names.outputs.cache }}/"))
        .collect();
    sh(
        &cache,
        &format!(
            "tar -cf ../saved.tar --ignore-failed-read {}; rm -r ./*; tar -xf ../saved.tar",
            restored.join(" ")
        ),
    );
    build_checkout(&dir, "second/deeper", |rigup| rigup.env("RIGUP_CACHE_DIR", &cache));
    assert_eq!(compilations(&dir, &cache), first);
    run(clean("grep").arg("-rF").args([dir.join("first"), dir.join("second")])).exits(1);

    let own = script(&dir.join("own-launcher"), "exec \"$@\"");
    let checkout = dir.join("first");
    let mut rigup = probe_in(&checkout, "run -- printenv CMAKE_CXX_COMPILER_LAUNCHER");
    assert_eq!(
        run(rigup.env("CMAKE_CXX_COMPILER_LAUNCHER", &own)).ok().stdout.trim(),
        own.to_str().unwrap()
    );
    run(probe_in(&dir, "cache prune --all").env("RIGUP_CACHE_DIR", &cache)).ok();
    build_checkout(&dir, "third", |rigup| rigup.env("RIGUP_CACHE_DIR", &cache));
    assert_eq!(compilations(&dir, &cache).0, 2);
}

/// As whisper-rs-sys does, the script copies its sources into `OUT_DIR`, and asks for debug information.
#[e2e(needs = "nvcc cmake ccache", slow)]
fn copies_in_out_dir_hit_from_another_target_folder() {
    let mut project = Project::new("copier", "[build-dependencies]\ncc = '1'\ncmake = '0.1'");
    write_sources(&project.dir.join("native"));
    let body = r#"fn main() {
        let copy = std::env::var("OUT_DIR").unwrap() + "/native";
        assert!(std::process::Command::new("cp").args(["-r", "native", &copy]).status().unwrap().success());
        cmake::Config::new(copy).profile("RelWithDebInfo").build_target("files").build();
        cc::Build::new().cpp(true).file("native/src/other.cpp").compile("other");
    }"#;
    project.write("build.rs", body);
    project.write("src/main.rs", "fn main() {}");
    let compiler = counting_compiler(&project.dir);
    let targets = [scratch("copier-first"), scratch("copier-second").join("deeper")];
    let mut counts = Vec::new();
    for target in &targets {
        project.target = target.clone();
        let mut rigup = project.rigup_run("cargo build");
        // The second build has another tree too.
        run(rigup.env("CXX", &compiler).env("USE_CURAND", counts.len().to_string())).ok();
        counts.push(compilations(&project.dir, &project.cache));
    }
    assert_eq!((counts[0].0, counts[1]), (2, counts[0]));
    run(clean("grep").arg("-rF").args(&targets)).exits(1);
}

#[e2e(needs = "ccache", slow)]
fn the_cache_of_c_changes_no_result() {
    let project = Project::new("hidden", "[build-dependencies]\ncc = '1'");
    let body = r#"fn main() {
        unsafe { std::env::set_var("CC", "cc -DCHOSEN=10") };
        cc::Build::new().file("value.c").includes(["first", "second"]).compile("value");
    }"#;
    project.write("build.rs", body);
    project.write("value.c", "#include <value.h>\nint value(void) { return CHOSEN + VALUE; }");
    project.write("first/other.h", "");
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn value() -> i32; } fn main() { println!("is {}", value()) }"#,
    );
    for (dir, value) in [("second", 1), ("first", 2)] {
        project.write(&format!("{dir}/value.h"), &format!("#define VALUE {value}"));
        // ccache trusts no file that is very new.
        sh(&project.dir, "touch -d yesterday value.c */*.h; touch build.rs; sleep 2");
        run(&mut project.rigup_run("cargo run")).ok().says(&[&format!("is 1{value}")]);
    }
    assert!(run(&mut project.rigup("cache --json")).ok().json()["ccache_bytes"].as_u64() > Some(0));
}

/// Ends a server when the test ends.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[e2e(needs = "nvcc cmake redis-server pypi", slow)]
fn a_team_shares_through_a_store() {
    let dir = scratch("team");
    counting_compiler(&dir);
    let free_port = || {
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
    };
    let port = free_port();
    let mut redis = clean("redis-server");
    redis
        .args(["--bind", "127.0.0.1", "--port", &port, "--save", "", "--loglevel", "warning"])
        .current_dir(&dir);
    let _server = Server(redis.spawn().unwrap());

    // Each member has a cache, and so a tree, and a server of sccache's.
    let mut counts = Vec::new();
    for member in ["one", "another/deeper"] {
        let (cache, own_port) = (dir.join(format!("cache-{}", counts.len())), free_port());
        let variables = [
            ("RIGUP_CACHE_DIR", cache.to_str().unwrap()),
            ("RIGUP_COMPILER_CACHE", "sccache"),
            ("SCCACHE_REDIS_ENDPOINT", &format!("tcp://127.0.0.1:{port}")),
            ("SCCACHE_SERVER_PORT", &own_port),
            ("SCCACHE_IDLE_TIMEOUT", "60"),
        ];
        build_checkout(&dir, member, |rigup| rigup.envs(variables));
        run(probe_in(&dir, "run -- sccache --stop-server").envs(variables)).ok().says(&["redis"]);
        counts.push(compilations(&dir, &cache));
    }
    assert!(counts[0].1 > 0);
    assert_eq!((counts[0].0, counts[1]), (1, (1, 0)));
    run(clean("grep").arg("-rF").args([dir.join("one"), dir.join("another")])).exits(1);
}
