//! Environments of pip and conda packages, which are installed in rigup's cache.

mod install;
mod variables;

pub(crate) use install::{Environment, Packages};
pub(crate) use variables::{RUN_FLAG, Variables, isolated_variables};
