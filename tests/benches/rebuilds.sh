#!/usr/bin/env bash
# What `rigup run` compiles again in a program on candle: after a plain build, and after a library is added.
# `ci/bench rebuilds` runs it where no library is active.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CUDAARCHS=90 CARGO_TARGET_DIR=$work/target RIGUP_CACHE_DIR=$work/cache
unset RIGUP_PROJECT
cp -r tests/fixtures/third-party/candle "$work/program"
cd "$work/program"
echo '[workspace]' >>Cargo.toml

misses() { rigup cache | awk '$1 == "misses" { print $2 }'; }

# measure LABEL COMMAND...
measure() {
    local start=$SECONDS before crates
    before=$(misses)
    "${@:2}" >"$work/log" 2>&1 || {
        cat "$work/log" >&2
        exit 1
    }
    mapfile -t crates < <(awk '$1 == "Compiling" { print $2 }' "$work/log")
    echo "$1: $((SECONDS - start)) s, $(($(misses) - before)) kernels, ${#crates[@]} crates, the last: ${crates[*]: -$((${#crates[@]} < 6 ? ${#crates[@]} : 6))}"
}

rigup install --features cuda >/dev/null 2>&1
measure "plain Cargo, for the CPU" cargo build
measure "the same under rigup run" rigup run -- cargo build
measure "the first build with CUDA" rigup run -- cargo build --features cuda
rigup install openblas >/dev/null 2>&1
measure "after OpenBLAS is added" rigup run -- cargo build --features cuda
