//! Crates as their users get them: packaged, and from a registry.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rigup_tests::{Project, clean, run, scratch, sh, work_dir, workspace, write};

use crate::e2e;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A folder of unpacked crates that takes the place of crates.io for the projects inside `dir`.
struct Registry {
    dir: PathBuf,
}

impl Registry {
    /// It has rigup's crates, and all that they depend on.
    fn new(name: &str) -> Self {
        let registry = Self { dir: scratch(name) };
        let in_workspace = |words: &str| {
            let mut cargo = clean(env!("CARGO"));
            cargo.current_dir(workspace()).args(words.split(' '));
            cargo
        };
        run(in_workspace("vendor --versioned-dirs --respect-source-config").arg(registry.crates()))
            .ok();
        let package = "package --no-verify --allow-dirty --exclude-lockfile --workspace \
            --exclude=rigup-tests --exclude=driver-double --exclude=e2e-attribute --target-dir";
        run(in_workspace(package).arg(registry.dir.join("packaged"))).ok();
        registry.add_packaged();
        let config = format!(
            "[source.crates-io]\nreplace-with = 'local'\n[source.local]\ndirectory = {:?}",
            registry.crates()
        );
        write(registry.dir.join(".cargo/config.toml"), config);
        registry
    }

    fn crates(&self) -> PathBuf {
        self.dir.join("crates")
    }

    fn add_packaged(&self) {
        let unpack = r#"for file in packaged/package/*.crate; do
            tar -xzf "$file" -C crates
            echo "{\"files\": {}, \"package\": \"$(sha256sum <"$file" | cut -c-64)\"}" >"crates/$(basename "$file" .crate)/.cargo-checksum.json"
            rm "$file"
        done"#;
        sh(&self.dir, unpack);
    }

    /// Cargo, on a machine where no libclang can be found.
    fn cargo(&self, dir: &Path, words: &str) -> Command {
        let mut cargo = clean(env!("CARGO"));
        cargo
            .current_dir(dir)
            .args(words.split(' '))
            .arg("--config")
            .arg(self.dir.join(".cargo/config.toml"));
        cargo.env("CARGO_TARGET_DIR", work_dir().join("from-registry")).env_remove("CUDAARCHS");
        cargo.env("LIBCLANG_PATH", self.dir.join("no-libclang"));
        cargo
    }

    fn publish(&self, dir: &Path) {
        let package = "package --no-verify --allow-dirty --exclude-lockfile --workspace";
        run(self.cargo(dir, package).arg("--target-dir").arg(self.dir.join("packaged"))).ok();
        self.add_packaged();
    }

    /// A crate with these dependencies and this source file.
    fn project(&self, name: &str, dependencies: &str, file: &str, source: &str) -> PathBuf {
        let dir = self.dir.join(name);
        let package = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'");
        write(
            dir.join("Cargo.toml"),
            format!("{package}\n[dependencies]\n{dependencies}\n[workspace]"),
        );
        write(dir.join("src").join(file), source);
        dir
    }
}

#[e2e(needs = "!cuda")]
fn the_examples_kernels_are_current() {
    let project = Project::example("published-library");
    run(&mut project.rigup("store --check --features=cuda"))
        .ok()
        .says(&["gpu-norm: rigup-stored is current"]);
}

#[e2e(needs = "crates.io !cuda", slow)]
fn a_published_library_needs_no_toolkit() {
    let registry = Registry::new("registry");
    registry.publish(&Project::example("published-library").dir);

    // docs.rs unpacks a crate, and builds it by itself.
    let library = registry.dir.join("gpu-norm");
    sh(
        &registry.dir,
        "cp -r crates/gpu-norm-0.1.0 gpu-norm; echo '[workspace]' >>gpu-norm/Cargo.toml",
    );
    let mut doc =
        registry.cargo(&library, "doc --all-features --no-deps -p gpu-norm -p rigup-cublas-sys");
    run(doc.env("DOCS_RS", "1").env("RUSTDOCFLAGS", "-Dwarnings")).ok();
    let pages = work_dir().join("from-registry/doc");
    assert!(pages.join("gpu_norm/gpu/fn.clamped_norm.html").exists());
    assert!(pages.join("rigup_cublas_sys/load/fn.cublasLtMatmul.html").exists());
    run(registry.cargo(&library, "clippy --all-features").args(["--", "-Dwarnings"])).ok();

    run(&mut registry.cargo(&registry.dir, "install --debug --root=installed gpu-norm-program"))
        .ok()
        .omits(&["bindgen", "clang"]);
    rigup_tests::start(registry.dir.join("installed/bin/gpu-norm-program"))
        .ok()
        .says(&["The CPU gave 5000, since cannot load cublas"]);
}

/// The later release is this one under another number.
#[e2e(needs = "crates.io !cuda", slow)]
fn libraries_on_two_releases_share_a_graph() {
    let registry = Registry::new("two-releases");
    let (start, patch) = VERSION.rsplit_once('.').unwrap();
    let later = format!("{start}.{}", patch.parse::<u32>().unwrap() + 1);
    let library = |name: &str, sys: &str, version: &str| {
        let dependency = format!(
            "sys = {{ package = '{sys}', version = '{version}', default-features = false, features = ['if-found-stored'] }}"
        );
        let source = "pub fn open() -> String { sys::load::open().unwrap_err().to_string() }";
        registry.publish(&registry.project(name, &dependency, "lib.rs", source));
    };
    library("early", "rigup-cublas-sys", VERSION);
    let program = registry.project("program", "early = '1'", "main.rs", "fn main() {}");
    run(&mut registry.cargo(&program, "generate-lockfile")).ok();

    for entry in fs::read_dir(registry.crates()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if let Some(stem) = name.strip_suffix(VERSION).filter(|stem| stem.starts_with("rigup-")) {
            sh(&registry.crates(), &format!("cp -r {name} {stem}{later}"));
            let manifest = registry.crates().join(format!("{stem}{later}/Cargo.toml"));
            let mut text = String::new();
            for table in fs::read_to_string(&manifest).unwrap().split_inclusive("\n\n") {
                let is_ours = table.contains("[package]") || table.contains("dependencies.rigup");
                text += &if is_ours {
                    table.replace(&format!("{VERSION}\""), &format!("{later}\""))
                } else {
                    table.to_owned()
                };
            }
            write(manifest, text);
        }
    }
    library("late", "rigup-cufft-sys", &later);

    // The program's lock has the earlier release when the second library joins it.
    let main = r#"fn main() { println!("{} | {}", early::open(), late::open()) }"#;
    registry.project("program", "early = '1'\nlate = '1'", "main.rs", main);
    run(&mut registry.cargo(&program, "run"))
        .ok()
        .says(&["cannot load cublas", "cannot load cufft"]);
    let tree = run(&mut registry.cargo(&program, "tree --prefix=none")).ok();
    tree.says(&[&format!("rigup-plan v{later}")]).omits(&[&format!("rigup-plan v{VERSION}")]);
}
