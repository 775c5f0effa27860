fn main() {
    #[cfg(feature = "cuda")]
    rigup::Kernels::new().dir("cuda").signatures().fatbin("kernels.rs");
}
