#!/usr/bin/env bash
# The CPU time of builds that need bindings, for the last commit and for an earlier one.
# It runs in a matrix row that has MKL and libclang: `ci/bench bindings REVISION`.
set -euo pipefail
earlier=${1:?name the revision to compare with}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset CARGO_TARGET_DIR RUSTC_WRAPPER "${!CARGO_PROFILE_@}"
TIMEFORMAT='%U %S'

# measure LABEL COMMAND...
measure() {
    local times
    times=$({ time "${@:2}" >"$work/log" 2>&1; } 2>&1) || {
        cat "$work/log" >&2
        exit 1
    }
    awk -v label="$revision, $1" '{ printf "%s: %.1f s\n", label, $1 + $2 }' <<<"$times"
}

for revision in "$earlier" HEAD; do
    tree=$work/rigup program=$work/program
    export RIGUP_CACHE_DIR=$work/cache
    rm -rf "$tree" "$program" "$RIGUP_CACHE_DIR"
    mkdir -p "$tree" "$program/src"
    git archive "$revision" | tar -xC "$tree"
    cp "$tree/Cargo.lock" "$program"
    echo 'fn main() { println!("{}", unsafe { rigup_mkl_sys::mkl_get_max_threads() }); }' >"$program/src/main.rs"
    printf '[package]\nname = "program"\nedition = "2024"\n[dependencies]\nrigup-mkl-sys.path = "../rigup/sys-crates/mkl"\n' >"$program/Cargo.toml"
    (
        cd "$program"
        cargo fetch --quiet
        measure "first build with rigup-mkl-sys" cargo build
        PATH=$work/new:$PATH measure "after a change of PATH" cargo build
        cargo clean --quiet
        measure "after cargo clean" cargo build
        [ "$revision" != HEAD ] || ! grep 'generating bindings' target/debug/build/*/stderr || exit 1

        cd "$tree"
        cargo fetch --quiet
        PATH=${PATH//"$VIRTUAL_ENV/bin:"/}
        unset VIRTUAL_ENV
        measure "first build of the tour, with no library" cargo build --example tour
    )
done
