name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seconds:
        description: Time for each shard
        default: "3600"

permissions:
  contents: read

concurrency:
  group: nightly

env:
  # New each night, and the same for every shard, also for one that is run again the day after.
  SEED: ${{ github.run_id }}

jobs:
  shard:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --init
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates g++ pybind11-dev python3 libpython3.11-testsuite
      - uses: actions/checkout@v4
      - name: Install micromamba, with which ci/pythons gets the interpreters
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ci/pythons
      - uses: actions/cache/restore@v4
        with:
          path: corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      - name: Search
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          BUDGET: ${{ inputs.seconds || 3600 }}
        run: ci/nightly --seed "$SEED" --shard "$SHARD" --time "$BUDGET" --out night --corpus corpus
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: night-${{ matrix.shard }}
          overwrite: true
          path: |
            night
            !night/**/cache
            !night/**/build
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: corpus-${{ matrix.shard }}
          overwrite: true
          path: corpus
          retention-days: 1

  slow:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --init
    timeout-minutes: 300
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install micromamba, with which ci/pythons gets the interpreters
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: GILSTRESS_TEST_FULL=1 ci/lint
      - run: ci/test -m slow

  emulated-arm:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --init
    timeout-minutes: 300
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install micromamba, with which ci/aarch64 gets the interpreters
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ci/aarch64

  summary:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    # The same image, since a cache is found only by a job with the same compressor.
    container:
      image: debian:12
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: night-*
          path: night
          merge-multiple: true
      - uses: actions/download-artifact@v4
        with:
          pattern: corpus-*
          path: corpus
          merge-multiple: true
      - uses: actions/cache/save@v4
        with:
          path: corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Sum up
        run: ci/nightly --summarize --out night
      - name: Show the summary
        if: always()
        run: cat night/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: replays
          overwrite: true
          path: night
