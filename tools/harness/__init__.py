"""Real processes, stubs and boards, for the tests and the benchmarks."""
