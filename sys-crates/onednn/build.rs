//! Binds oneDNN 2 and 3.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::ONEDNN).stored_fits(">=3.13, <4").run(|_| {
        Ok(Headers::new()
            .include("dnnl.h")
            .include("dnnl_debug.h")
            .files(r"dnnl[a-z_]*\.h")
            .statuses("dnnl_status_t"))
    });
}
