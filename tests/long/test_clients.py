"""Each library leaks nothing over the 10,000 commands that `./dev test-long` asks for."""

from e2e.test_packages import test_a_client  # noqa: F401
