"""The lab's fixtures. `./dev test-long` runs these tests, which are too slow for CI."""

from e2e.conftest import (  # noqa: F401
    bawn, ca, etc, home, net, outside, pytest_configure, pytest_runtest_makereport,
    pytest_runtest_setup, workspace)
