//! Refuses the flags that would tie a bundle to a better processor than it is for.
//!
//! Only x86-64 has levels to choose from. A bundle for Arm is for every 64-bit processor.

use std::env;
use std::ffi::OsString;

use anyhow::Result;

use crate::error::refuse;
use crate::loader::cpu::Level;

/// Every 64-bit Arm processor has these features of rustc's, or they are not about the processor.
const HARMLESS: [&str; 3] = ["crt-static", "neon", "outline-atomics"];

/// The user's flags for rustc may turn on what the other machines lack.
pub(super) fn check_features(arguments: &[OsString], level: Option<Level>) -> Result<()> {
    for argument in arguments.iter().map(|word| word.to_string_lossy()) {
        let Some((_, features)) = argument.split_once("target-feature=") else { continue };
        for feature in features.split(',').filter_map(|feature| feature.strip_prefix('+')) {
            if !HARMLESS.contains(&feature) {
                check_level(
                    &format!("rustc's flags turn on {feature}"),
                    Level::with_feature(feature),
                    level,
                )?;
            }
        }
    }
    Ok(())
}

/// So may those for C and C++. A crate's own flags stay, since it may choose among its sources while it runs.
pub(crate) fn check_c_flags(level: Option<Level>) -> Result<()> {
    const EXTENSIONS: [&str; 7] =
        ["-mavx", "-mbmi", "-mf16c", "-mfma", "-msse3", "-msse4", "-mssse3"];
    for (name, flags) in env::vars_os() {
        let (name, flags) = (name.to_string_lossy(), flags.to_string_lossy());
        if !name.split('_').any(|part| ["CFLAGS", "CXXFLAGS"].contains(&part))
            || name.starts_with("DEBUG_")
            || name.starts_with("HOST_") && crate::target::is_cross()
        {
            continue;
        }
        for flag in flags.split_whitespace() {
            let needed = match flag.strip_prefix("-march=") {
                // conda's compilers name the first of these processors.
                Some("native" | "nocona" | "armv8-a") => continue,
                Some(processor) => processor.to_owned().try_into().ok(),
                None if EXTENSIONS.iter().any(|start| flag.starts_with(start)) => {
                    Level::with_feature(&flag[2..])
                }
                None if flag
                    .strip_prefix("-mcpu=")
                    .is_some_and(|own| !["native", "generic"].contains(&own)) =>
                {
                    None
                }
                None => continue,
            };
            check_level(&format!("{name} has {flag}"), needed, level)?;
        }
    }
    Ok(())
}

/// `needed` is the first level that has what a flag asks for, if any has.
fn check_level(cause: &str, needed: Option<Level>, level: Option<Level>) -> Result<()> {
    let Some(level) = level else {
        refuse!(
            "{cause}, which not every Arm processor has\n  help: take that flag out, or build with `rigup cargo` and name the program"
        );
    };
    if needed.is_some_and(|needed| needed <= level) {
        return Ok(());
    }
    let needed = needed.map_or("LEVEL".to_owned(), |own| own.to_string());
    refuse!(
        "{cause}, which a processor of the level {level} may lack\n  help: take that flag out; `cpu = \"{needed}\"` under [bundle] in rigup.toml turns on a whole level"
    );
}
