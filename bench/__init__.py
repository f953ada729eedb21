"""`./dev bench`. docs/benchmarks.md says what each benchmark measures and how to add one."""
