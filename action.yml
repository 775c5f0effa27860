name: rigup
description: Installs the rigup command, and restores a project's libraries and its caches of CUDA, C and C++.

inputs:
  key:
    description: Keeps the caches of jobs apart that build different things, such as the rows of a matrix.
    default: ${{ github.workflow }}-${{ github.job }}

runs:
  using: composite
  steps:
    # A venv works only with the Python that made it. An action's own files are outside `hashFiles`' reach.
    - id: names
      shell: bash
      env:
        KEY: ${{ inputs.key }}
      run: |
        echo "job=$(echo "$KEY" | sha256sum | cut -c-16)" >>"$GITHUB_OUTPUT"
        echo "python=$(python3 --version | cut -d' ' -f2)" >>"$GITHUB_OUTPUT"
        cd "$GITHUB_ACTION_PATH"
        echo "rigup=$(find Cargo.toml Cargo.lock build-support probe -type f | sort | xargs cat | sha256sum | cut -c-16)" >>"$GITHUB_OUTPUT"
        echo "$HOME/.rigup/bin" >>"$GITHUB_PATH"
        echo "cache=${RIGUP_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/rigup}" >>"$GITHUB_OUTPUT"
        # GitHub keeps 10 GB for a repository, and each run stores these caches anew.
        echo "RIGUP_CACHE_SIZE=${RIGUP_CACHE_SIZE:-1G}" >>"$GITHUB_ENV"
        echo "CCACHE_MAXSIZE=${CCACHE_MAXSIZE:-1G}" >>"$GITHUB_ENV"
    - id: command
      uses: actions/cache@v4
      with:
        path: ~/.rigup
        key: rigup-command-${{ runner.os }}-${{ runner.arch }}-${{ steps.names.outputs.rigup }}
    - if: steps.command.outputs.cache-hit != 'true'
      shell: bash
      # Elsewhere, the project's choice of a Rust toolchain would hold.
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --root "$HOME/.rigup" --path probe
    - uses: mamba-org/setup-micromamba@v2
    - uses: actions/cache@v4
      with:
        path: |
          ${{ steps.names.outputs.cache }}/installs
        key: rigup-installs-${{ runner.os }}-${{ runner.arch }}-${{ steps.names.outputs.job }}-${{ steps.names.outputs.python }}-${{ hashFiles('**/rigup.lock', '**/Cargo.lock') }}
    # An entry cannot be changed, so each run starts from the newest one and stores another.
    - uses: actions/cache@v4
      with:
        path: |
          ${{ steps.names.outputs.cache }}/entries-1
          ${{ steps.names.outputs.cache }}/ccache
        key: rigup-compiled-${{ runner.os }}-${{ runner.arch }}-${{ steps.names.outputs.job }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: rigup-compiled-${{ runner.os }}-${{ runner.arch }}-${{ steps.names.outputs.job }}-
