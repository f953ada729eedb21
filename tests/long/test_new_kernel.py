"""What needs file delegations, on the kernel of Debian unstable with two processors."""

import os
import subprocess
import sys

import pytest

from lab import namespace, paths


@pytest.mark.root
@pytest.mark.timeout(3600)
def test_saves_stay_withheld():
    [kernel] = paths.TOOLS.glob("roots/new-kernel/boot/vmlinuz-*")
    scratch = namespace.scratch() / "new-kernel"
    scratch.mkdir()
    console = subprocess.run(
        [sys.executable, "-m", "lab.old_kernel", "-q", "tests/e2e/test_secret_files.py", "-k",
         "save"], text=True, stdout=subprocess.PIPE,
        env=os.environ | {"BAWN_KERNEL": str(kernel), "BAWN_GUESTS": "1", "BAWN_TEST_SCALE": "10",
                          "BAWN_LAB_SCRATCH": str(scratch)})
    print(console.stdout)
    assert console.returncode == 0 and " passed" in console.stdout
    assert " skipped" not in console.stdout
