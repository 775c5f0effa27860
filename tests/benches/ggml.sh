#!/usr/bin/env bash
# Builds ggml with CUDA under `rigup run`: for the first time, in a new build folder, and from a second checkout.
# It needs CMake, Ninja, ccache and a toolkit, and about 16 cores.
#
#   tests/benches/ggml.sh FOLDER      FOLDER is `llama.cpp` in the crate llama-cpp-sys-2
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CUDAARCHS=90 RIGUP_CACHE_DIR=$work/cache

for checkout in first second/deeper; do
    mkdir -p "$work/$checkout"
    cp -r "$1/ggml" "$work/$checkout"
    printf 'cmake_minimum_required(VERSION 3.18)\nproject(top C CXX)\nadd_subdirectory(ggml)\n' >"$work/$checkout/CMakeLists.txt"
done

# build LABEL CHECKOUT BUILD-FOLDER
build() {
    local start configured
    cd "$work/$2"
    start=$(date +%s.%N)
    rigup run --quiet -- cmake -S . -B "$3" -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_CUDA=ON >"$work/log"
    configured=$(date +%s.%N)
    rigup run --quiet -- cmake --build "$3" >"$work/log" || {
        tail -n 30 "$work/log" >&2
        exit 1
    }
    awk -v label="$1" -v start="$start" -v configured="$configured" -v end="$(date +%s.%N)" \
        'BEGIN { printf "%s: %.1f s, of which %.1f s to configure\n", label, end - start, configured - start }'
    rigup cache | grep -E '^(hits|misses)'
}

build "the first build" first build
build "a new build folder" first another
build "a second checkout" second/deeper build
if grep -rlF "$work/first" "$work/second"; then
    echo "these files of the second checkout name the first" >&2
    exit 1
fi
