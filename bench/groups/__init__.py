"""Every function `bench_NAME(rig)` in a file here is a benchmark, and yields its figures."""
