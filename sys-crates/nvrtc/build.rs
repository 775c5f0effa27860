//! Binds NVRTC.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::NVRTC)
        .lenient(is_primary)
        .run(|_| Ok(Headers::new().include("nvrtc.h").items("nvrtc.*").statuses("nvrtcResult")));
}
