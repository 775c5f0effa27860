//! Bindings are generated once for each content of the headers.

use std::path::PathBuf;
use std::process::Command;

use rigup_tests::{Project, Ran, run, scratch, write};

use crate::discovery::shared_library;
use crate::e2e;

const SCRIPT: &str = r#"use rigup::{Headers, Record, SysCrate};
fn main() {
    let tiny = Record::new("tiny").headers(&["tiny.h"]).libraries(&["tiny"]);
    SysCrate::new(tiny.into()).run(|_| Ok(Headers::new().include("tiny.h").files("tiny.*")));
}"#;

/// A -sys crate for a library of the test's own, with a program that prints an expression.
struct Tiny {
    project: Project,
    root: PathBuf,
    cache: PathBuf,
}

impl Tiny {
    fn new(name: &str, source: &str, expression: &str) -> Self {
        let project = Project::example("fftw-sys");
        project.write("build.rs", SCRIPT);
        std::fs::remove_dir_all(project.dir.join("rigup-stored")).unwrap();
        let main = format!("use fftw_sys::*; fn main() {{ print!(\"[{{}}]\", {expression}) }}");
        project.write("src/main.rs", &main);
        let (root, cache) = (scratch(name), scratch(&format!("{name}-cache")));
        shared_library(&root.join("libtiny.so"), source);
        Self { project, root, cache }
    }

    fn cargo(&self) -> Command {
        let mut cargo = self.project.cargo("run");
        cargo.arg("-vv").env("RIGUP_TINY_ROOT", &self.root).env("RIGUP_CACHE_DIR", &self.cache);
        cargo
    }
}

#[track_caller]
fn check(cargo: &mut Command, output: &str, is_generated: bool) -> Ran {
    let ran = run(cargo).ok().says(&[output]);
    assert_eq!(ran.text.contains("generating bindings"), is_generated, "{}", ran.text);
    ran
}

#[e2e(needs = "libclang", slow)]
fn only_new_content_is_generated() {
    let tiny = Tiny::new("tiny", "int tiny(void) { return 1; }", "unsafe { tiny() } as u32 + SIZE");
    let include = tiny.root.join("include");
    let with_size = |size| format!("#define SIZE {size}\n");
    let header = "#if __has_include(\"tiny_patch.h\")\n#include \"tiny_patch.h\"\n#else\n#include \"tiny_size.h\"\n#endif\nint tiny(void);\n";
    write(include.join("tiny.h"), header);
    write(include.join("tiny_size.h"), with_size(10));
    check(&mut tiny.cargo(), "[11]", true);

    // The library is pinned, so nothing depends on `PATH`.
    let path = format!("{}:/nowhere", std::env::var("PATH").unwrap());
    check(tiny.cargo().env("PATH", path), "[11]", false).omits(&["Compiling"]);

    let clean = || run(tiny.project.cargo("clean").arg("--package=fftw-sys")).ok();
    clean();
    check(&mut tiny.cargo(), "[11]", false).says(&["Compiling fftw-sys"]);

    write(include.join("tiny_size.h"), with_size(20));
    check(&mut tiny.cargo(), "[21]", true);
    write(include.join("tiny_size.h"), with_size(10));
    check(&mut tiny.cargo(), "[11]", false);

    // No header that was read has changed, but another one is read now.
    write(include.join("tiny_patch.h"), with_size(30));
    check(&mut tiny.cargo(), "[31]", true);
}

#[e2e(needs = "libclang", slow)]
fn a_mended_header_is_bound() {
    let tiny = Tiny::new("tiny-mended", "int tiny(void) { return 1; }", "load::open().is_ok()");
    let include = tiny.root.join("include");
    write(include.join("tiny.h"), "#include \"part.h\"\nint tiny(void);\n");
    let cargo = || {
        let mut cargo = tiny.cargo();
        cargo.args(["--no-default-features", "--features=if-found"]);
        cargo
    };
    write(include.join("part.h"), "not C");
    check(&mut cargo(), "[false]", false).says(&["built without tiny", "part.h"]);
    write(include.join("part.h"), "int __attribute__((preserve_most)) odd(void);");
    check(&mut cargo(), "[true]", true);
    write(include.join("tiny.h"), "int __attribute__((preserve_most)) tiny(void);");
    check(&mut cargo(), "[false]", true).says(&["`tiny` does not have C's calling convention"]);
}

/// The folder's name matches the script's pattern for files, which must not make `other.h` match.
#[e2e(needs = "libclang", slow)]
fn c_names_do_not_clash_with_rusts() {
    let header = r#"
        #include "other.h"
        typedef int Error, File, Result;
        enum { size = 2 };
        Error match(File size, double values[size]);
        Result open(void);
        int twice(int
        /*
        # This is no directive.
        */ x);
        typedef __typeof__(twice) *like_twice;
    "#;
    let source = "int match(int size, double *values) { return values[size - 1]; }
        int twice(int x) { return 2 * x; }";
    let calls = "unsafe { load::match_(2, [0.0, 300.0].as_mut_ptr()).unwrap() + load::twice(10).unwrap() + size as i32 }";
    let tiny = Tiny::new("tiny-names", source, calls);
    write(tiny.root.join("include/tiny.h"), header);
    write(tiny.root.join("include/other.h"), "#define UNWANTED 1\n");
    check(tiny.cargo().args(["--no-default-features", "--features=load"]), "[322]", true);
    tiny.project.write("src/main.rs", "fn main() { fftw_sys::UNWANTED; }");
    run(&mut tiny.cargo()).exits(101).says(&["cannot find value `UNWANTED`"]);
}

/// Each of these declarations is hard for code that takes functions out of a header.
#[e2e(needs = "libclang", slow)]
fn functions_keep_their_types() {
    let header = r#"
        #define DECLARE(name, parameters) int name parameters
        #define old_name by_macro
        typedef struct { int x; } pair;
        DECLARE(by_macro, (int type));
        struct inner { int y; } with_struct(void);
        pair make(int (*callback)(int), const int values[2]);
        int sum(int count, ...);
        static inline int with_directives(void) {
        #if 1
            return make(0, 0).x;
        #else
            return 0;
        #endif
        }
        int renamed(void) __asm__("other_symbol");
    "#;
    let source = "#include <stdarg.h>
        typedef struct { int x; } pair;
        int by_macro(int type) { return type; }
        pair with_struct(void) { return (pair){20}; }
        pair make(int (*callback)(int), const int values[2]) { return (pair){values[1]}; }
        int sum(int count, ...) { va_list all; va_start(all, count); return va_arg(all, int); }
        int other_symbol(void) { return 50000; }";
    let calls = "unsafe { old_name(1) + with_struct().y + make(None, [0, 300].as_ptr()).x + sum(1, 4000) + renamed() }";
    let tiny = Tiny::new("tiny-functions", source, calls);
    write(tiny.root.join("include/tiny.h"), header);
    check(&mut tiny.cargo(), "[54321]", true);
}
