"""The lab's fixtures, and a cluster inside it. `./dev test-cluster` runs these tests."""

import contextlib

import pytest

from e2e.conftest import (  # noqa: F401
    bawn, ca, etc, net, pytest_configure, pytest_runtest_setup)
from node import Cluster


@pytest.fixture(scope="session")
def started(ca):  # noqa: F811
    with contextlib.closing(Cluster()) as running:
        running.start()
        yield running


@pytest.fixture
def cluster(started):
    yield started
    print(started.describe())
    started.remove_pods()
