"""Puts pytest in the lab and offers it as fixtures. docs/dev/testing.md describes them."""

import contextlib
import sys

import pytest

from lab import linux, machine, namespace, tools
from lab.network import Network
from lab.user import User

NOT_ROOT = "needs root, and the tests were started by an ordinary user"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    if not namespace.entered():
        # Without a path, pytest loads this file only in its workers, and each would run everything.
        if hasattr(config, "workerinput"):
            raise pytest.UsageError("with -n, name the tests: pytest -n 3 tests/e2e")
        capture = config.pluginmanager.getplugin("capturemanager")
        if capture:
            capture.stop_global_capturing()
        namespace.restart_inside(["-m", "pytest", *sys.argv[1:]])


def pytest_runtest_setup(item):
    if not machine.STARTED_BY_ROOT and any(map(item.get_closest_marker, ("root", "needs_root"))):
        pytest.skip(NOT_ROOT)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing program skips the test, with the reason."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(tools.Missing):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))


@pytest.fixture(scope="session", autouse=True)
def ca(tmp_path_factory):
    """The authority that the lab trusts as a system root. Each test process has its own lab."""
    tmp_path_factory.getbasetemp()  # pytest insists on owning it, so it is made before any user
    return machine.build()


@pytest.fixture(params=["user", pytest.param("root", marks=pytest.mark.root)])
def both_users(request):
    """Runs the test twice: `bawn` is the unprivileged user, then root."""
    return request.param


@pytest.fixture
def bawn(request):
    """A `lab.user.User`. Files that the test itself creates belong to that user too."""
    if "both_users" in request.fixturenames:
        request.getfixturevalue("both_users")
    account = machine.ROOT if request.node.get_closest_marker("root") else machine.USER
    with linux.creating_files_as(account.uid, account.gid):
        with contextlib.closing(User(account)) as user:
            yield user


@pytest.fixture(params=["native", "landlock"])
def both_boundaries(request, bawn):
    """Runs the test twice: on a machine with namespaces, then on one without."""
    bawn.lacks = "namespaces" if request.param == "landlock" else None


@pytest.fixture
def home(bawn):
    return bawn.home


@pytest.fixture
def workspace(bawn):
    return bawn.workspace


@pytest.fixture
def outside(bawn):
    return bawn.outside


@pytest.fixture(autouse=True)
def net(ca):
    with contextlib.closing(Network(ca)) as network:
        yield network


@pytest.fixture(autouse=True)
def etc(ca):
    files = machine.Etc()
    yield files
    files.restore()
