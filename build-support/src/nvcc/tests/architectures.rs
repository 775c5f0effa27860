//! Which architectures a source is compiled for.

use std::path::Path;

use super::{NVCC, codes, compile, failure, machine, try_compile};
use crate::Library;
use crate::host::Host;
use crate::nvcc::Kernels;
use crate::nvcc::targets::{Support, VARIABLES};
use crate::tests::{Fake, assert_says};

fn with_gpus(answer: Result<&str, &str>) -> Fake {
    machine().program("/usr/bin/nvidia-smi", "--query-gpu=compute_cap", answer)
}

#[test]
fn each_spelling_of_a_list_gives_one_binary() {
    for (list, expected) in [
        ("80", "sm_80 compute_80"),
        ("8.0", "sm_80"),
        ("sm_80", "sm_80"),
        ("90a", "sm_90a"),
        ("120", "sm_120 compute_120"),
        ("9.0+PTX;8.0", "sm_80 sm_90 compute_90"),
        ("80-real, 80-virtual", "sm_80 compute_80"),
        ("Ampere", "sm_80 sm_86 compute_86"),
        ("native", "sm_86 compute_86"),
        ("100;100f", "compute_100 sm_100f"),
        ("all-major;120f", "sm_75 sm_80 sm_90 sm_100 sm_110 compute_120 sm_120f"),
        ("all-major", "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120 compute_120"),
    ] {
        assert_eq!(
            codes(&compile(&with_gpus(Ok("8.6\n")).var("CUDAARCHS", list)).0),
            expected,
            "{list}"
        );
    }
}

#[test]
fn the_script_outranks_variables_which_outrank_gpus() {
    let machine = with_gpus(Ok("8.6\n")).var("TORCH_CUDA_ARCH_LIST", "9.0");
    assert_eq!(codes(&try_compile(&machine, &Kernels::new().archs("7.5")).unwrap().0), "sm_75");
    let (host, plan) = (Host::new(machine.clone()), machine.plan(&[Library::NVCC]));
    let support = Support::of(&host, &plan).unwrap();
    assert_eq!(support.choose(&[], &mut Vec::new()).unwrap()[0].arch.major(), 9);
    assert!(
        !host.lookups().present.contains(Path::new("/usr/bin/nvidia-smi")),
        "nvidia-smi was run"
    );
}

#[test]
fn a_build_needs_no_gpu() {
    for machine in [
        machine(),
        with_gpus(Err("it failed")),
        with_gpus(Ok("")),
        with_gpus(Ok("No devices were found.\n")),
    ] {
        let (arguments, warnings) = compile(&machine);
        assert_eq!(codes(&arguments), "sm_75 sm_80 sm_90 sm_100 sm_120 compute_120");
        assert_says(&warnings, &["nvidia-smi", "set CUDAARCHS"]);
    }
    assert_eq!(codes(&compile(&with_gpus(Ok("9.0\n7.5\n9.0\n"))).0), "sm_75 sm_90 compute_90");
    assert_says(&failure(&machine().var("CUDAARCHS", "native")), &["CUDAARCHS asks for `native`"]);
}

#[test]
fn by_default_every_gpu_that_meets_a_condition_is_served() {
    let spelt_out = machine().var("CUDAARCHS", "75-real;80-real;90-real;100-real;120");
    let compile_if = |machine: &Fake, condition| {
        codes(&try_compile(machine, &Kernels::new().only_for(condition)).unwrap().0)
    };
    for (condition, expected) in [
        (">=89", "sm_89 sm_90 sm_100 sm_120 compute_120"),
        (">80, <100", "sm_86 sm_90"),
        (">=87, <90", "sm_89"),
        (">100", "sm_103 sm_120 compute_120"),
        ("86 89", "sm_86 sm_89"),
        ("90a 100f", "sm_90a sm_100f"),
    ] {
        assert_eq!(compile_if(&machine(), condition), expected, "{condition}");
    }
    assert_eq!(compile_if(&spelt_out, "86 89"), "");
}

#[test]
fn an_architecture_that_nvcc_lacks() {
    let (arguments, warnings) = compile(&with_gpus(Ok("13.0\n")));
    assert_eq!(codes(&arguments), "sm_120 compute_120");
    assert_says(&warnings, &["sm_130 GPU is newer than nvcc"]);
    assert_says(
        &failure(&machine().var("CUDA_COMPUTE_CAP", "50")),
        &["CUDA_COMPUTE_CAP asks for sm_50", "CUDA 12.9"],
    );
    assert_says(&failure(&machine().var("CUDAARCHS", "80a")), &["sm_80a"]);
    assert_says(&failure(&machine().var("CUDAARCHS", "10.1")), &["Thor", "write 11.0"]);
}

#[test]
fn a_project_is_told_to_install_another_toolkit() {
    let mut plan = machine().plan(&[Library::NVCC]);
    for found in &mut plan.found {
        found.set_origin(crate::discover::Origin::Project.to_string());
    }
    for (list, advice) in [("61", "`rigup install cuda@12.9`"), ("35", "RIGUP_CUDA_ROOT")] {
        let host = Host::new(machine().var("CUDAARCHS", list));
        let error = Support::of(&host, &plan).unwrap().choose(&[], &mut Vec::new()).unwrap_err();
        assert_says(&error.to_string(), &[advice]);
        assert!(!error.to_string().contains("CUDA_HOME"));
    }
}

#[test]
fn a_misspelt_architecture_stops_the_build() {
    for name in VARIABLES {
        for (list, word) in [("80;eighty", "`eighty`"), ("sm_9O", "`sm_9O`"), ("80;OFF", "`OFF`")] {
            assert_says(&failure(&machine().var(name, list)), &[name, word]);
        }
    }
    assert_says(&failure(&machine().var("TORCH_CUDA_ARCH_LIST", "OFF")), &["`OFF`"]);
}

#[test]
fn what_a_variables_own_tool_accepts_is_understood() {
    for off in ["OFF", "false", "0", "ARCHS-NOTFOUND"] {
        let shared =
            machine().var("CUDAARCHS", off).var("TORCH_CUDA_ARCH_LIST", "8.0 Ampere+Tegra");
        assert_eq!(codes(&compile(&shared).0), "sm_80 sm_87");
    }
}

#[test]
fn jetson_boards_have_code_of_their_own() {
    let chosen = |machine: Fake| {
        let (host, mut plan) = (Host::new(machine), self::machine().plan(&[Library::NVCC]));
        plan.target = crate::host::target::Target::current(&host);
        let support = Support::of(&host, &plan).unwrap();
        let codes = support.choose(&[], &mut Vec::new()).unwrap();
        Vec::from_iter(codes.iter().map(|code| code.arch.to_string())).join(" ")
    };
    assert_eq!(
        chosen(machine().var("TARGET", "aarch64-unknown-linux-gnu")),
        "75 80 87 90 100 110 120"
    );
    let cuda_12_8 = Ok("sm_90\nsm_100\nsm_101\nsm_120\n");
    assert_eq!(chosen(with_gpus(Ok("10.3\n")).program(NVCC, "--list-gpu-code", cuda_12_8)), "100");
}
