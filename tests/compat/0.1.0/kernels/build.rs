//! Compiles kernels with a real nvcc.

use rigup::{Batch, Kernels, Source};

fn main() {
    let markers = Kernels::new().glob("cuda/*.cu").exclude("value.cu");
    let archs: Vec<String> = markers.resolved_archs().iter().map(ToString::to_string).collect();
    println!("cargo::rustc-env=ARCHS={}", archs.join(" "));
    let mut batch = Batch::new().ptx(markers, "ptx.rs");
    if cfg!(feature = "every-output") {
        let value = Source::new("cuda/value.cu").name("NAMED").define("VALUE", "7");
        let value = Kernels::new().source(value);
        batch = batch
            .fatbin(value.clone(), "fatbin.rs")
            .cubin(value.clone().archs("90"), "cubin.rs")
            .archive(value, "value");
    }
    batch.run();
}
