name: ci

on:
  push:
    branches: [main]
  pull_request:
  # New toolkits arrive without a commit.
  schedule:
    - cron: "0 4 * * 1"

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-24.04
    outputs:
      rows: ${{ steps.rows.outputs.rows }}
    steps:
      - uses: actions/checkout@v4
      - run: ci/lint
      - id: rows
        run: echo "rows=$(target/debug/rigup matrix --file ci/rigup-matrix.toml --github)" >>"$GITHUB_OUTPUT"

  matrix:
    needs: lint
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.lint.outputs.rows) }}
    env:
      ROW: ${{ matrix.row }}
    steps:
      - uses: actions/checkout@v4
      - run: PATH=$PATH:$CONDA/condabin ci/test "$ROW"

  debian:
    runs-on: ubuntu-24.04
    container: rust:1-bookworm
    strategy:
      fail-fast: false
      matrix:
        set: [cuda, mkl, cpu, advice, arm64, windows]
    env:
      SET: ${{ matrix.set }}
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes python3-venv qemu-user gcc-aarch64-linux-gnu wine gcc-mingw-w64-x86-64
      - uses: mamba-org/setup-micromamba@v2
      - run: ci/debian "$SET"

  package:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: ci/package

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --package rigup --package rigup-probe --package rigup-kernels
      - run: cargo run --package rigup-probe
      - run: cargo run --release --example tour

  minimum-rust:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.89 --profile minimal
      - run: cargo +1.89 check --workspace --all-targets
