use gpu_norm::{Place, Range, clamped_norm};

fn main() {
    // Half of these become -3, and half become 4.
    let values: Vec<f32> = (0..2_000_000).map(|at| if at % 2 == 0 { -9.0 } else { 9.0 }).collect();
    match clamped_norm(&values, Range { low: -3.0, high: 4.0 }) {
        (norm, Place::Gpu) => println!("The GPU gave {norm:.0}."),
        (norm, Place::Cpu(reason)) => println!("The CPU gave {norm:.0}, since {reason}"),
    }
}
