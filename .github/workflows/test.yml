name: Tests

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    # The scenarios are measured against this release's pybind11, PyOpenCL and pyml.
    container:
      image: debian:12
      options: --init
    timeout-minutes: 90
    steps:
      - name: Install git, which the checkout and the linters need
        run: apt-get update && apt-get install --yes --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install micromamba, with which ci/pythons gets the interpreters
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/dist

  arm:
    runs-on: ubuntu-24.04-arm
    container:
      image: debian:12
      options: --init
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install micromamba, which gets the interpreters and the wheel's glibc
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ci/aarch64
      - run: ci/package
      - uses: actions/upload-artifact@v4
        with:
          name: packages-arm
          path: dist

  install:
    needs: [test, arm]
    # One processor's packages are tried even if the other's job has failed.
    if: ${{ !cancelled() }}
    runs-on: ${{ matrix.machine.runner }}
    strategy:
      fail-fast: false
      matrix:
        release: [11, 12, 13]
        machine:
          - { runner: ubuntu-latest, packages: packages }
          - { runner: ubuntu-24.04-arm, packages: packages-arm }
    container:
      image: debian:${{ matrix.release }}
      options: --init
    timeout-minutes: 15
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.machine.packages }}
          path: dist
      - run: ci/try-packages dist
