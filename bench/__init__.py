"""`./dev bench`. docs/dev/benchmarks.md says what each benchmark measures and how to add one."""
