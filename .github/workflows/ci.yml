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

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

# Debug information and incremental state would double the size of the target folders.
env:
  CARGO_PROFILE_DEV_DEBUG: "false"
  CARGO_INCREMENTAL: "0"

jobs:
  core:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    outputs:
      rows: ${{ steps.rows.outputs.rows }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
        with:
          core-libraries: "true"
      - run: .ci/run
      - id: rows
        run: echo "rows=$(target/debug/rigup matrix --file ci/rigup-matrix.toml --github)" >>"$GITHUB_OUTPUT"

  matrix:
    needs: core
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-24.04
    # The longest row builds oneDNN from source.
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.core.outputs.rows) }}
    env:
      ROW: ${{ matrix.row }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
      - uses: mamba-org/setup-micromamba@v2
      - run: ci/test "$ROW"

  debian:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: rust:1-bookworm
      # The tests of ROCm mount another /usr.
      options: --cap-add SYS_ADMIN --security-opt apparmor=unconfined
    strategy:
      fail-fast: false
      matrix:
        set: [cuda, mkl, cpu, lapack, advice, arm64, windows, rocm]
    env:
      SET: ${{ matrix.set }}
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes python3-venv qemu-user gcc-aarch64-linux-gnu wine gcc-mingw-w64-x86-64
      - uses: mamba-org/setup-micromamba@v2
      - run: ci/debian "$SET"

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/prepare
      - run: ci/package

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --package rigup --package rigup-probe --package rigup-kernels
      - run: cargo run --package rigup-probe
      - run: cargo run --release --example tour

  minimum-rust:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.89 --profile minimal
      - run: cargo +1.89 check --workspace --all-targets
