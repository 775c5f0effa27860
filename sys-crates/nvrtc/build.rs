//! Binds NVRTC.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::NVRTC)
        .stored_fits("13")
        .run(|_| Ok(Headers::new().include("nvrtc.h").items("nvrtc.*").statuses("nvrtcResult")));
}
