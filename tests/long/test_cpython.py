"""CPython's own tests of files, processes and sockets end alike inside and outside."""

import re

import pytest

MODULES = ["test_os", "test_posix", "test_shutil", "test_pathlib", "test_tempfile", "test_fileio",
           "test_glob", "test_tarfile", "test_fcntl", "test_subprocess", "test_pty", "test_select",
           "test_selectors", "test_socket"]
# They change to another user or group, and a sandbox has only one of each.
KNOWN = {"test_user", "test_group"}


def failures(result):
    assert re.search(r"^Ran [1-9]", result.stdout, re.M), result
    return set(re.findall(r"^(?:FAIL|ERROR): (\w+)", result.stdout, re.M))


@pytest.mark.timeout(900)
@pytest.mark.parametrize("module", MODULES)
def test_the_same_tests_pass(bawn, workspace, module):
    command = ["/usr/bin/python3", "-m", "test", "-v", "--tempdir", workspace, module]
    outside = failures(bawn.host(*command, timeout=400))
    assert failures(bawn.run("--", *command, timeout=400)) - outside <= KNOWN
