//! Prints the architectures and the PTX, and checks the other outputs.

include!(concat!(env!("OUT_DIR"), "/ptx.rs"));

#[cfg(feature = "every-output")]
fn check_other_outputs() {
    mod fatbin {
        include!(concat!(env!("OUT_DIR"), "/fatbin.rs"));
    }
    mod cubin {
        include!(concat!(env!("OUT_DIR"), "/cubin.rs"));
    }
    unsafe extern "C" {
        safe fn value() -> i32;
    }
    const IMAGES: [&[u8]; 2] = [fatbin::NAMED, cubin::NAMED];
    assert!(IMAGES[0].starts_with(b"\x50\xed\x55\xba") && IMAGES[1].starts_with(b"\x7fELF"));
    assert_eq!(value(), 7);
}

fn main() {
    #[cfg(feature = "every-output")]
    check_other_outputs();
    const PTX: &str = FLAG_MARKERS;
    println!("archs: {}\n{PTX}", env!("ARCHS"));
}
