//! Folders that cannot be read, and environments that are very large.

use super::*;

#[test]
fn an_unreadable_folder_is_named() {
    let machine =
        Fake::default().toolkit("/usr/local/cuda", "13.0").unreadable("/usr/local/cuda/lib64");
    assert_says(
        &machine.failure(&[Library::CUDA]),
        &["cannot list /usr/local/cuda/lib64: permission denied"],
    );
}

#[test]
fn look_ups_grow_no_faster_than_the_environment() {
    let look_ups = |scale: usize| {
        let dirs: Vec<String> =
            (0..15 * scale).map(|index| format!("/tools/{index}/bin")).collect();
        let machine = Fake::default().var("PATH", &dirs.join(":")).var("VIRTUAL_ENV", "/venv");
        let machine = (0..100 * scale).fold(machine, |machine, index| {
            machine.dir(&format!("/venv/lib/python3.12/site-packages/p{index}"))
        });
        let host = Host::new(dirs.iter().fold(machine, |machine, dir| machine.dir(dir)));
        Library::all().fold(Request::new(), Request::optional).plan(&host).unwrap();
        host.lookups().absent.len()
    };
    assert!(look_ups(10) < 10 * look_ups(1));
}
