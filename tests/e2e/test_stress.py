"""The quick form of `./dev stress`, and a burst that is too small for it."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from lab import linux, paths
from lab.waiting import wait_for
from stress.census import Census

# Other tests cover these.
LEFT_OUT = {"stalled-reader", "stalled-client", "settings-parsed", "settings", "half-close",
            "hidden-files"}


def stress(*arguments):
    """It counts every process that it can see, so it gets a lab of its own inside this one."""
    env = {name: value for name, value in os.environ.items() if name != "BAWN_LAB_SCRATCH"}
    return subprocess.run([sys.executable, "-m", "stress", *arguments], env=env, text=True,
                          cwd=paths.REAL_SOURCE, capture_output=True, timeout=170, check=False)


def test_the_quick_form_passes():
    names = [name for name in stress("--list").stdout.split() if name not in LEFT_OUT]
    result = stress("--quick", *names)
    assert len(names) > 20 and result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.splitlines()[-1] == f"{len(names)} passed, 0 failed"


def test_the_census_sees_each_kind_of_leftover(bawn, outside):
    census = Census()
    process = bawn.host_popen("sleep", 60)
    with socket.create_server(("127.0.0.1", 0)) as listener, linux.hidden(outside):
        bawn.write(outside / "leftover")
        left = census.left()
        assert f"socket tcp {os.fstat(listener.fileno()).st_ino}" in left
    assert f"process {process.pid} sleep" in left and f"file {outside}/leftover" in left
    assert any(item.startswith("mount ") and item.endswith(str(outside)) for item in left)


@pytest.mark.parametrize("count", [3, 40])
def test_files_replaced_in_a_burst_of_new_ones_are_hidden_again(bawn, count):
    secrets = [bawn.write(f"{number}/secret", "old\n") for number in range(count)]
    shell = bawn.popen("run", "--deny-read", "*/secret", "-c",
                       "while read line; do echo $(cat */secret 0/0 2>&-); done")

    def readable():
        print(file=shell.stdin, flush=True)
        return shell.stdout.readline()

    assert readable() == "\n"
    init = int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().split()[0])
    os.kill(init, signal.SIGSTOP)
    for number in range(200):
        bawn.write(f"{number % 2}/{number}", "plain\n")
    for secret in secrets:
        bawn.write("saved", "new\n").rename(secret)
    os.kill(init, signal.SIGCONT)
    wait_for(lambda: readable() == "plain\n", "only the plain file")
