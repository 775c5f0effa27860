//! Reads the plan that `rigup-plan` passes to its direct dependents.

use rigup::{Library, Plan};

fn main() {
    assert!(std::env::var_os("DEP_RIGUP_PLAN_RIGUP_PLAN").is_some());
    let plan = Plan::inherited().unwrap();
    assert!(plan.has(Library::HIP) && plan.has(Library::HIPBLAS));
    assert!(plan.missing().any(|(library, _)| library == Library::CUSPARSELT));
}
