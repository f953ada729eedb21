"""`./dev stress`. docs/stress.md describes it."""
