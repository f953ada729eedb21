"""`./dev stress`. docs/dev/stress.md describes it."""
