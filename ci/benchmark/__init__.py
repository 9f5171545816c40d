"""The benchmark behind ci/bench. docs/benchmark.md has its method."""
