//! One plan for all the calls of a build script.

use super::*;
use crate::request::script::Script;
use Library as L;

/// Runs the requests in order, as one build script would, and returns the last one's outcome.
fn run_in_order(machine: &Fake, requests: &[Request]) -> Result<Plan, Error> {
    let (host, mut script) = (Host::new(machine.clone()), Script::default());
    let outcomes = requests.iter().map(|request| {
        let plan = script.constrain(&host, request.clone()).plan(&host)?.check_required()?;
        script.record(&host, request, &plan);
        Ok(plan)
    });
    outcomes.collect::<Vec<_>>().pop().unwrap()
}

/// CUDA 12's wheels, which have no nvcc, rank above a whole CUDA 13.
fn two_toolkits() -> Fake {
    let wheels = "/venv/lib/python3.12/site-packages/nvidia/cuda_runtime";
    Fake::default()
        .toolkit_in(&format!("{wheels}/include"), &format!("{wheels}/lib"), "12.9")
        .var("VIRTUAL_ENV", "/venv")
        .toolkit("/usr/local/cuda", "13.0")
}

#[test]
fn a_later_request_keeps_the_toolkit() {
    let (machine, cublas) = (two_toolkits(), requiring(&[L::CUBLAS]));
    assert_says(root(&machine.plan(&[L::CUDA]), L::CUDA), &["/venv"]);
    let plan = run_in_order(&machine, &[requiring(&[L::NVCC]), cublas]).unwrap();
    assert_eq!(files(&plan, L::CUBLAS), ["/usr/local/cuda/lib64/libcublas.so.13"]);
    assert!(!plan.has(L::NVCC));
}

#[test]
fn a_request_that_cannot_extend_the_plan_says_why() {
    let requests = [requiring(&[L::CUDA]), requiring(&[L::NVCC])];
    assert_says(
        &run_in_order(&two_toolkits(), &requests).unwrap_err().to_string(),
        &["an earlier call in this build script chose cuda 12.9", "one `Request` for both"],
    );
}

#[test]
fn bounds_outlive_their_request_unless_they_led_to_nothing() {
    let (machine, cuda) = (two_toolkits(), requiring(&[L::CUDA]));
    let major = |first: Request| {
        let plan = run_in_order(&machine, &[first, cuda.clone()]).unwrap();
        plan.get(L::CUDA).unwrap().version().unwrap().major()
    };
    assert_eq!(major(cuda.clone().version(L::CUDA, "13")), 13);
    assert_eq!(major(Request::new().version(L::CUDA, "13")), 13);
    assert_eq!(major(Request::new().optional(L::CUDA).version(L::CUDA, "11")), 12);
    assert_eq!(major(cuda.clone().version(L::CUDA, "11")), 12);
}

#[test]
fn a_later_request_keeps_the_openmp_runtime() {
    let machine = Fake::default()
        .gcc()
        .onednn("/dnnl", "libiomp5.so")
        .library("/dnnl/lib/libiomp5.so")
        .var("DNNLROOT", "/dnnl");
    let (onednn, openmp) = (requiring(&[L::ONEDNN]), requiring(&[L::OPENMP]));
    let plan = run_in_order(&machine, &[onednn.clone(), openmp.clone()]).unwrap();
    assert_eq!(files(&plan, L::OPENMP), ["/dnnl/lib/libiomp5.so"]);
    assert_says(
        &run_in_order(&machine, &[openmp, onednn]).unwrap_err().to_string(),
        &["libiomp5.so", "an earlier call in this build script chose openmp"],
    );
}
