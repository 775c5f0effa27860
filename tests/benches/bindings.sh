#!/usr/bin/env bash
# The CPU time of builds that need bindings.
# It runs in a matrix row that has MKL and libclang: `ci/bench bindings`.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset RUSTC_WRAPPER "${!CARGO_PROFILE_@}"
TIMEFORMAT='%U %S'

# measure LABEL COMMAND...
measure() {
    local times
    times=$({ time "${@:2}" >"$work/log" 2>&1; } 2>&1) || {
        cat "$work/log" >&2
        exit 1
    }
    awk -v label="$1" '{ printf "%s: %.1f s\n", label, $1 + $2 }' <<<"$times"
}

checkout=$PWD
export RIGUP_CACHE_DIR=$work/cache CARGO_TARGET_DIR=$work/target
mkdir -p "$work/program/src"
cd "$work/program"
cp "$checkout/Cargo.lock" .
echo 'fn main() { println!("{}", unsafe { rigup_mkl_sys::mkl_get_max_threads() }); }' >src/main.rs
printf '[package]\nname = "program"\nedition = "2024"\n[dependencies]\nrigup-mkl-sys.path = "%s"\n' "$checkout/sys-crates/mkl" >Cargo.toml
cargo fetch --quiet
measure "first build with rigup-mkl-sys" cargo build
PATH=$work/new:$PATH measure "after a change of PATH" cargo build
rm -r "$CARGO_TARGET_DIR"
measure "after cargo clean" cargo build -vv
if grep 'generating bindings' "$work/log"; then exit 1; fi

rm -r "$CARGO_TARGET_DIR"
printf 'rigup-mkl-sys.default-features = false\nrigup-mkl-sys.features = ["link-stored"]\n' >>Cargo.toml
measure "first build with generation off" cargo build
"$CARGO_TARGET_DIR/debug/program" >/dev/null

cd "$checkout"
rm -r "$CARGO_TARGET_DIR"
cargo fetch --quiet
PATH=${PATH//"$VIRTUAL_ENV/bin:"/}
unset VIRTUAL_ENV
measure "first build of the tour, with no library" cargo build --example tour
