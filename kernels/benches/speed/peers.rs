//! The other programs that are timed: PyTorch, C on each CPU library, and C++ on the GPU.
//!
//! Their sources are inside this program, so that it runs away from the checkout.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use rigup_kernels::{Backend, DType, Device, Tensor, bf16};

use crate::case::Case;
use crate::timing::{TURN, shortest_batch};

/// A file beside this program.
pub(crate) fn scratch(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(name)
}

/// Tells a peer how to time its calls, and leaves it to find its own libraries.
fn timed(peer: &mut Command, device: Device) -> &mut Command {
    let times = [TURN.as_secs_f64(), shortest_batch(device)];
    peer.args(times.map(|time| time.to_string())).env_remove("LD_LIBRARY_PATH")
}

/// A program that greets with one line, and then answers each question with one number.
struct Peer {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    fn start(mut command: Command, device: Device) -> Option<(Self, String)> {
        timed(&mut command, device).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().ok()?;
        let mut answers = BufReader::new(child.stdout.take()?).lines();
        let greeting = answers.next()?.ok()?;
        Some((Self { child, answers }, greeting))
    }

    /// Sends one line followed by `bytes`, and returns the number that the program answers.
    fn ask(&mut self, question: &str, bytes: &[u8]) -> f64 {
        let mut input = self.child.stdin.as_ref().unwrap();
        input.write_all(format!("{question}\n").as_bytes()).unwrap();
        input.write_all(bytes).unwrap();
        let answer = self.answers.next().unwrap_or_else(|| panic!("a peer ended at `{question}`"));
        answer.unwrap().parse().unwrap()
    }
}

impl Drop for Peer {
    /// Closing the program's standard input makes it exit.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

pub(crate) struct Torch {
    pub(crate) version: String,
    peer: Peer,
}

impl Torch {
    /// Starts the first `python3` on `PATH` that has PyTorch.
    pub(crate) fn start(device: Device) -> Self {
        let start = |dir: PathBuf| {
            let python = || Command::new(dir.join("python3"));
            let has_torch = "import importlib.util; exit(not importlib.util.find_spec('torch'))";
            python().args(["-c", has_torch]).status().ok().filter(|status| status.success())?;
            let mut python = python();
            python.args(["-c", include_str!("torch_peer.py"), &device.to_string()]);
            Peer::start(python, device)
        };
        let started = std::env::split_paths(&std::env::var_os("PATH").unwrap()).find_map(start);
        let (peer, version) = started.expect("no python3 on PATH has PyTorch");
        Self { version, peer }
    }

    fn send(&mut self, name: &str, tensor: &Tensor) {
        let sizes = String::from_iter(tensor.shape().iter().map(|size| format!(" {size}")));
        let question = format!("load {name} {}{sizes}", tensor.dtype());
        match tensor.dtype() {
            DType::F32 => {
                self.peer.ask(&question, bytemuck::cast_slice(&tensor.to_vec::<f32>().unwrap()))
            }
            _ => self.peer.ask(&question, bytemuck::cast_slice(&tensor.to_vec::<bf16>().unwrap())),
        };
    }

    /// Hands over the operands.
    pub(crate) fn load(&mut self, case: &Case) {
        self.send("x", &case.x);
        case.y.iter().for_each(|y| self.send("y", y));
        for (name, tensor) in ["weight", "bias"].into_iter().zip(case.affine.iter().flatten()) {
            self.send(name, tensor);
        }
    }

    /// Asserts that `result` is what PyTorch gets from those operands in `float64`.
    pub(crate) fn check(&mut self, operation: &str, result: &Tensor) {
        self.send("result", result);
        let error = self.peer.ask(&format!("check {operation}"), &[]);
        let limit = if result.dtype() == DType::F32 { 1e-5 } else { 4e-3 };
        assert!(error < limit, "{operation} gave {result:?} with a relative error of {error}");
    }

    /// The seconds of one call, for the operation that was checked last.
    pub(crate) fn seconds(&mut self) -> f64 {
        self.peer.ask("time", &[])
    }
}

/// Compiles `source` with the flags that `rigup` gives for `libraries`.
fn build(name: &str, source: &str, compiler: &str, libraries: &str) -> PathBuf {
    let (file, program) = (scratch(name), scratch(&name.replace('.', "-")));
    std::fs::write(&file, source).unwrap();
    let script = format!(r#"eval "{compiler} \"\$0\" -o \"\$1\" $(rigup flags {libraries})""#);
    let status = Command::new("sh").args(["-c", &script]).args([&file, &program]).status();
    assert!(status.unwrap().success(), "{name} does not compile");
    program
}

/// `sgemm.c`, built on one library.
pub(crate) struct Sgemm(PathBuf);

impl Sgemm {
    pub(crate) fn build(backend: Backend) -> Self {
        let (name, compiler) = (format!("sgemm-{backend}.c"), format!("cc -O2 -DWITH_{backend}"));
        Self(build(&name, include_str!("sgemm.c"), &compiler, &backend.to_string()))
    }

    pub(crate) fn seconds(&self, size: usize) -> f64 {
        let output = timed(Command::new(&self.0).arg(size.to_string()), Device::Cpu).output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().parse().unwrap()
    }
}

/// `limits.cpp`. Its methods give the seconds of one call.
pub(crate) struct Limits(Peer);

impl Limits {
    pub(crate) fn start() -> Self {
        let source = include_str!("limits.cpp");
        let program = build("limits.cpp", source, "c++ -O2 -std=c++17", "cuda-driver cusparselt");
        Self(Peer::start(Command::new(program), Device::Cuda(0)).expect("limits.cpp ended").0)
    }

    /// `kind` is `plain`, or `early` for the kind that ours are.
    pub(crate) fn launch(&mut self, kind: &str) -> f64 {
        self.0.ask(kind, &[])
    }

    /// Searches for the plan that [`sparse`](Self::sparse) runs.
    pub(crate) fn plan(&mut self, [m, k, n]: [usize; 3]) {
        self.0.ask(&format!("plan {m} {k} {n}"), &[]);
    }

    pub(crate) fn sparse(&mut self) -> f64 {
        self.0.ask("sparse", &[])
    }
}
