//! Binds oneDNN 2 and 3.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::ONEDNN).lenient(is_primary).run(|_| {
        Ok(Headers::new()
            .include("dnnl.h")
            .include("dnnl_debug.h")
            .files(r"dnnl[a-z_]*\.h")
            .statuses("dnnl_status_t"))
    });
}
