"""A closed world for tests and benchmarks: namespaces, servers, a CA and a fake home.

docs/dev/testing.md describes it.
"""
