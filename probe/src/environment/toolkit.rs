//! Chooses the release of CUDA to install.

use anyhow::{Result, bail};
use rigup::Version;
use rigup::catalog::packages::USUAL_CUDA_MAJOR;

use crate::driver::{Driver, Gpu, release};

/// CUDA 11.8 is the oldest that has wheels.
pub(crate) const OLDEST: Version = Version::new(11, 8, 0);
/// Bounds are tried on every major and minor version below this number.
const NUMBERS: u32 = 40;

/// A range of releases with one major version. The client takes the newest that it has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Toolkit {
    /// This is in the notation that pip and conda share.
    pub(super) range: String,
    pub(super) newest: Version,
    /// The release, if the range has only one.
    pub(super) only: Option<Version>,
    /// A sentence that says why. It is absent if the user or the lock has named the release.
    pub(super) reason: Option<String>,
}

/// Each of `bounds` must hold. `locked` is taken if they allow it.
pub(super) fn choose(bounds: &[&str], locked: Option<Version>, driver: &Driver) -> Result<Toolkit> {
    let is_allowed = |release: &Version| {
        *release >= OLDEST && bounds.iter().all(|bounds| release.matches(bounds).unwrap_or(false))
    };
    let releases = (0..NUMBERS * NUMBERS).map(|n| release(n / NUMBERS, n % NUMBERS));
    let allowed = Vec::from_iter(releases.filter(is_allowed));
    let Some(&oldest) = allowed.first() else {
        bail!(
            "no release of CUDA from {} on is within {:?}; name one by two numbers, such as 12.9",
            OLDEST.release(),
            bounds.join(", ")
        );
    };
    let (limit, reason) = limit(driver);
    let newest = allowed.iter().copied().rfind(|&release| release <= limit);
    let (first, last, reason) = match (locked.filter(is_allowed), newest) {
        (Some(locked), _) => (locked, locked, None),
        (None, None) => (oldest, oldest, None),
        (None, Some(newest)) => {
            let is_limited = allowed.last() != Some(&newest);
            (oldest.max(release(newest.major(), 0)), newest, is_limited.then_some(reason))
        }
    };
    let range = format!(">={first},<{}", release(last.major(), last.minor() + 1));
    Ok(Toolkit { range, newest: last, only: (first == last).then_some(last), reason })
}

/// The newest release to choose unless a later one is asked for, and the reason. A driver cannot
/// compile the PTX of a toolkit that is newer than itself, so the minor version counts too.
fn limit(driver: &Driver) -> (Version, String) {
    let usual = release(USUAL_CUDA_MAJOR, 0);
    let by_driver = match driver.serves {
        Some(serves) => (serves, format!("the driver serves CUDA up to {serves}")),
        None if crate::target::is_cross() => (
            usual,
            format!(
                "the other machine's driver is not known, so rigup takes CUDA {usual}; to choose another release, name it, as in `cuda@13.2`"
            ),
        ),
        None => (
            usual,
            format!(
                "no driver answers, so rigup takes CUDA {usual}, which every driver for CUDA {USUAL_CUDA_MAJOR} runs"
            ),
        ),
    };
    let by_gpu = |gpu: &Gpu| {
        let major = gpu.last_cuda_major()?;
        let reason = format!("CUDA {major} is the last that compiles for the {}", gpu.name);
        Some((release(major, NUMBERS), reason))
    };
    driver.gpus.iter().filter_map(by_gpu).fold(by_driver, Ord::min)
}

/// What will go wrong on this machine with programs that are built with `toolkit`.
pub(crate) fn warnings(toolkit: Version, driver: &Driver) -> Vec<String> {
    let too_new = driver.serves.filter(|&serves| serves < toolkit).map(|serves| {
        let effect = match serves.major() < toolkit.major() {
            true => "its programs will not run here",
            false => "the driver cannot compile its PTX",
        };
        let other = format!(", or run `rigup install \"cuda@<={serves}\"`");
        format!(
            "the project has CUDA {toolkit} and this driver serves up to {serves}, so {effect}; update the driver{}",
            if serves < OLDEST { "" } else { &other }
        )
    });
    let dropped = driver.gpus.iter().find_map(|gpu| {
        let major = gpu.last_cuda_major().filter(|&major| major < toolkit.major())?;
        Some(format!(
            "the project has CUDA {toolkit}, which cannot compile for the {}; run `rigup install cuda@{major}`",
            gpu.name
        ))
    });
    too_new.into_iter().chain(dropped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::parse_release;

    fn driver(serves: &str, arch: &str) -> Driver {
        let gpu = |arch| Gpu { name: "GPU".to_owned(), arch, driver: String::new() };
        Driver { serves: parse_release(serves), gpus: Vec::from_iter(arch.parse().ok().map(gpu)) }
    }

    #[test]
    fn the_release_fits_the_machine_unless_another_is_asked_for() {
        for (bounds, locked, serves, arch, range) in [
            (&[][..], "", "", "", ">=13.0,<13.1"),
            (&[], "", "12.4", "8.0", ">=12.0,<12.5"),
            (&[], "", "13.2", "9.0", ">=13.0,<13.3"),
            (&[], "", "13.0", "6.1", ">=12.0,<12.40"),
            (&[], "", "11.4", "3.7", ">=11.8,<11.9"),
            (&[], "13.1", "12.4", "", ">=13.1,<13.2"),
            (&["12"], "13.1", "12.6", "", ">=12.0,<12.7"),
            (&["12.9"], "", "12.4", "", ">=12.9,<12.10"),
            (&["13"], "", "12.4", "", ">=13.0,<13.1"),
            (&[">=12.2", "<13"], "", "", "", ">=12.2,<12.40"),
        ] {
            let chosen = choose(bounds, parse_release(locked), &driver(serves, arch)).unwrap();
            assert_eq!(chosen.range, range, "{bounds:?} {locked} {serves} {arch}");
        }
        for bounds in [&["12.9.1"][..], &["10"], &["12", "13"]] {
            assert!(
                choose(bounds, None, &Driver::default())
                    .unwrap_err()
                    .to_string()
                    .contains("two numbers")
            );
        }
    }

    #[test]
    fn a_toolkit_that_the_machine_cannot_use_gets_a_warning() {
        for (serves, arch, words) in [
            ("", "", ""),
            ("13.1", "9.0", ""),
            ("13.0", "9.0", "cannot compile its PTX"),
            ("12.4", "9.0", "will not run"),
            ("13.1", "7.0", "cuda@12"),
        ] {
            let warnings = warnings(release(13, 1), &driver(serves, arch)).concat();
            assert!(
                warnings.contains(words) && warnings.is_empty() == words.is_empty(),
                "{warnings}"
            );
        }
    }
}
