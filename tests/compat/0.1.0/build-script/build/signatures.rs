//! The signature of every public item of `rigup`. This module only has to compile.
#![allow(dead_code, reason = "compiling is the test")]
#![allow(clippy::type_complexity, reason = "each signature is written in full")]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rigup::{
    Arch, Batch, Error, ErrorKind, Found, Kernels, Library, Plan, Record, Request, Source, Version,
};

thread_safe! {
    Arch: [Copy, Ord, Hash, Display, Debug, FromStr<Err = Error>];
    Batch: [Clone, Debug, Default];
    Error: [Clone, std::error::Error];
    ErrorKind: [Copy, Debug, Eq];
    Found: [Clone, Debug, Eq];
    Kernels: [Clone, Debug, Default];
    Library: [Copy, Ord, Hash, Display, Debug, FromStr<Err = Error>, From<Record>];
    Plan: [Clone, Debug];
    Record: [Clone, Debug];
    Request: [Clone, Debug, Default];
    Source: [Clone, Debug];
    Version: [Copy, Ord, Hash, Display, Debug, FromStr<Err = Error>];
}

type Names = &'static [&'static str];

has_type! {
    rigup::rpath => fn();

    Batch::new => fn() -> Batch;
    Batch::archive => fn(Batch, Kernels, &str) -> Batch;
    Batch::ptx => fn(Batch, Kernels, &str) -> Batch;
    Batch::fatbin => fn(Batch, Kernels, &str) -> Batch;
    Batch::cubin => fn(Batch, Kernels, &str) -> Batch;
    Batch::run => fn(Batch);
    Batch::try_run => fn(Batch) -> Result<(), Error>;

    Error::kind => fn(&Error) -> ErrorKind;
    Error::plan => fn(&Error) -> Option<&Plan>;
    ErrorKind::Missing => ErrorKind;
    ErrorKind::Input => ErrorKind;
    ErrorKind::Build => ErrorKind;

    Found::library => fn(&Found) -> Library;
    Found::version => fn(&Found) -> Option<Version>;
    Found::origin => fn(&Found) -> &str;
    Found::root => fn(&Found) -> &Path;
    Found::include_dirs => fn(&Found) -> &[PathBuf];
    Found::files => fn(&Found) -> &[PathBuf];
    Found::detail => for<'a> fn(&'a Found, &str) -> Option<&'a str>;

    Kernels::new => fn() -> Kernels;
    Kernels::source => fn(Kernels, Source) -> Kernels;
    Kernels::library => fn(Kernels, Library) -> Kernels;
    Kernels::device_link => fn(Kernels, bool) -> Kernels;
    Kernels::resolved_archs => fn(&Kernels) -> Vec<Arch>;
    Kernels::archive => fn(Kernels, &str);
    Kernels::ptx => fn(Kernels, &str);
    Kernels::fatbin => fn(Kernels, &str);
    Kernels::cubin => fn(Kernels, &str);

    Library::name => fn(Library) -> &'static str;

    Plan::bindgen => fn(&Plan) -> Result<rigup::bindgen::Builder, Error>;
    Plan::cc => fn(&Plan) -> rigup::cc::Build;
    Plan::inherited => fn() -> Result<Plan, Error>;
    Plan::explain => fn(&Plan, Library) -> String;
    Plan::get => fn(&Plan, Library) -> Option<&Found>;
    Plan::has => fn(&Plan, Library) -> bool;
    Plan::target => fn(&Plan) -> &str;

    Record::headers => fn(Record, Names) -> Record;
    Record::libraries => fn(Record, Names) -> Record;
    Record::version_macros => fn(Record, &'static str, Names) -> Record;
    Record::variables => fn(Record, Names) -> Record;
    Record::subfolders => fn(Record, Names) -> Record;
    Record::wheel_folders => fn(Record, Names) -> Record;
    Record::pkg_config => fn(Record, &'static str) -> Record;

    Request::new => fn() -> Request;
    Request::require => fn(Request, Library) -> Request;
    Request::optional => fn(Request, Library) -> Request;
    Request::opt_in => fn(Request, Library) -> Request;
    Request::run => fn(Request) -> Plan;
    Request::resolve => fn(Request) -> Result<Plan, Error>;

    Version::matches => fn(Version, &str) -> Result<bool, Error>;
}

// These functions are `const`.
const RECORD: Record = Record::new("own");
const ARCH: Arch = Arch::new(8, 6);
const VERSION: Version = Version::new(12, 9, 1);
const _: (u32, u32, Option<char>) = (ARCH.major(), ARCH.minor(), ARCH.suffix());
const _: [u32; 3] = [VERSION.major(), VERSION.minor(), VERSION.patch()];
static LIBRARY: Library = Library::MKL;

fn iterators(plan: &Plan, found: &Found) {
    let _: Vec<Library> = sendable(Library::all()).collect();
    let _: Vec<&Found> = sendable(plan.found()).collect();
    let _: Vec<(Library, &str)> = sendable(plan.missing()).collect();
    let _: Vec<&str> = sendable(plan.warnings()).collect();
    let _: Vec<(&str, &str)> = sendable(found.details()).collect();
}

/// An `impl Iterator` shows its auto traits to the caller.
fn sendable<I: Send + Sync + Unpin>(iterator: I) -> I {
    iterator
}

/// Each argument is known only by its bound, so no parameter can become narrower.
fn generic_parameters(
    plan: &Plan,
    text: impl Into<String> + Copy,
    path: impl Into<PathBuf> + Copy,
    borrowed_path: impl AsRef<Path>,
    archs: impl ToString + Copy,
    libraries: impl IntoIterator<Item = Library>,
) {
    let _: rigup::cmake::Config = plan.cmake(borrowed_path);
    let _: Record = RECORD.needs(libraries);
    let _: Request = Request::new()
        .require_for(Library::MKL, text)
        .version(Library::MKL, text)
        .symbol(Library::MKL, text)
        .target(text);
    let _: Source = Source::new(path)
        .name(text)
        .define("A", "1")
        .define("B", None)
        .define("C", Some("1"))
        .include(path)
        .flag(text)
        .flags([text])
        .host_flag(text)
        .archs(archs);
    let _: Kernels = Kernels::new()
        .file(path)
        .files([path])
        .dir(path)
        .glob(text)
        .exclude(text)
        .define("A", "1")
        .define("B", None)
        .define("C", Some("1"))
        .include(path)
        .flag(text)
        .flags([text])
        .host_flag(text)
        .archs(archs);
}

/// The closure's error type is inferred only while `Error` converts from no other type.
fn question_mark_in_a_closure() -> Result<(), Error> {
    let resolve = || {
        Request::new().resolve()?;
        Ok(())
    };
    resolve()?;
    Ok(())
}

fn boxed_error() -> Result<Plan, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Request::new().resolve()?)
}
