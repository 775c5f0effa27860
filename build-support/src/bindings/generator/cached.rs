//! Keeps generated bindings in the cache, under a digest of all that they were made from.
//!
//! libclang parses the headers in every build, which takes a fraction of a second. So the key holds
//! the very text that it read, whichever file a search of the include path led to.

use std::path::{Path, PathBuf};

use super::generate::{Job, MAIN_FILE};
use crate::bindings::format::{decode, encode};
use crate::bindings::table::Bindings;
use crate::cache::{Cache, FileDigests, Kind};
use crate::digest::{Digest, digest};
use crate::error::Error;
use crate::host::Host;
use crate::text::file_name;

/// The code that makes and stores an entry is part of its key.
const GENERATOR: [&str; 3] =
    [include_str!("unit.rs"), include_str!("generate.rs"), include_str!("../format.rs")];

/// The bindings of `job`. Each header becomes an input of `host`.
pub(super) fn bindings(host: &Host, job: &Job) -> Result<Bindings, Error> {
    let unit = job.parse()?;
    let inputs = unit.inputs();
    let headers = inputs.iter().map(|(path, _)| PathBuf::from(path)).collect();
    host.watch_for_headers(&headers, &job.include_dirs, &job.include_dirs);
    for header in &headers {
        host.watch(header);
        // It may be a link in `OUT_DIR`, where nothing is watched.
        host.watch(&host.real_path(header));
    }
    // The cache never changes the result, so its variables are no reason to run the script again.
    let cache = Cache::open(&Host::real())?;
    let entry = cache.as_ref().and_then(|cache| Some((cache, key(cache.clone(), job, &inputs)?)));
    let stored = entry.and_then(|(cache, key)| cache.get(Kind::Bindings, key));
    if let Some(bindings) = stored.and_then(|bytes| decode(str::from_utf8(&bytes).ok()?.lines())) {
        return Ok(bindings);
    }
    eprintln!("generating bindings");
    let bindings = job.generate(&unit, &headers)?;
    // bindgen reads the headers for itself, and one may have been edited meanwhile.
    if let Some((cache, key)) = entry
        && job.parse()?.inputs() == inputs
    {
        // Without the entry, the next build only has to generate them again.
        let _ = cache.put(Kind::Bindings, key, encode(&bindings).as_bytes());
        cache.trim();
    }
    Ok(bindings)
}

/// It holds no folder's name. `None` if libclang's own file cannot be read.
fn key(cache: Cache, job: &Job, inputs: &[(String, Digest)]) -> Option<Digest> {
    let libclang = FileDigests::new(cache).get(clang_sys::get_library()?.path())?;
    // bindgen tells its version only in the first line of its output.
    let empty = bindgen::builder().header_contents(MAIN_FILE, "").detect_include_paths(false);
    let bindgen = empty.clang_arg("-undef").formatter(bindgen::Formatter::None).generate().ok()?;
    let inputs =
        Vec::from_iter(inputs.iter().map(|(path, text)| (file_name(Path::new(path)), text)));
    let generator = digest(GENERATOR.concat());
    Some(digest(format!("{generator} {bindgen} {libclang} {:?} {inputs:?}", job.settings)))
}
