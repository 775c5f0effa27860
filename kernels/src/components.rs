//! What was compiled in, and why the rest was not.

/// A library or tool that this crate can be built with.
#[derive(Debug)]
pub struct Component {
    name: &'static str,
    /// The version, or why it is not in the build.
    state: Result<&'static str, &'static str>,
}

impl Component {
    /// One of `nvcc`, `cublas`, `nvrtc`, `cusparselt`, `nvtx`, `mkl`, `openblas` and `onednn`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The version that the build used, or `None` if the component is not in the build.
    pub fn version(&self) -> Option<&'static str> {
        self.state.ok()
    }

    /// The variable or place through which the build found the component, such as `VIRTUAL_ENV`.
    pub fn origin(&self) -> Option<&'static str> {
        rigup_plan::libraries().iter().find(|entry| entry.name() == self.name)?.origin()
    }

    /// Why the component is not in the build, or `None` if it is.
    pub fn missing(&self) -> Option<&'static str> {
        self.state.err()
    }
}

/// Every component, whether it is in this build or not.
pub fn components() -> &'static [Component] {
    include!(concat!(env!("OUT_DIR"), "/components.rs"))
}

/// The error for work that needs a component that is not in the build.
pub(crate) fn not_built(name: &str) -> crate::error::Error {
    let reason =
        components().iter().find(|component| component.name == name).and_then(Component::missing);
    crate::error::ErrorKind::Unavailable.because(format!(
        "this program was built without {name}: {}",
        reason.unwrap_or("it is unknown")
    ))
}
