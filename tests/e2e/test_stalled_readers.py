"""Readers of the event file and of stderr that pause or stop. `./dev stress` has larger cases."""

import json
import signal
from pathlib import Path

import pytest

from lab.waiting import wait_for

# Each refusal makes a line of over 6 KiB, so 1,000 overfill the queue of 4 MiB.
FLOOD = """
import os, sys
for number in range(int(sys.argv[2])):
    try:
        os.mkdir(f"{sys.argv[1]}/{number}")
    except OSError:
        pass
print("done", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def flood(bawn, outside):
    deep = outside.joinpath(*["n" * 200] * 10)
    deep.mkdir(parents=True)
    return lambda count, *flags: bawn.popen(
        "run", "--events", "/dev/stderr", "--allow-read", outside, *flags, "/usr/bin/python3", "-c",
        FLOOD, deep, count)


def test_a_reader_that_pauses_loses_nothing_and_holds_nobody_up(flood):
    process = flood(100, "--quiet")
    assert process.stdout.readline() == "done\n"
    kinds = [json.loads(line)["kind"] for line in process.communicate()[1].splitlines()]
    assert kinds == ["start", *["write"] * 100, "end"]


def test_what_a_stalled_reader_misses_is_counted(flood):
    process = flood(1000, "--quiet")
    assert process.stdout.readline() == "done\n"
    first = [process.stderr.readline() for _ in range(200)]
    process.stdin.close()
    *lines, complaint = first + process.stderr.readlines()
    events = [json.loads(line) for line in lines]
    lost = sum(event.get("lost", 0) for event in events)
    assert lost > 0 and lost + len(events) == 1002 and events[-1]["kind"] == "end"
    assert complaint == "bawn: the event file is incomplete: its reader stopped reading\n"


@pytest.mark.parametrize("ending, status", [("exit 0", -signal.SIGTERM), ("kill $$", 143)])
def test_a_full_stderr_does_not_keep_a_signal_from_ending_bawn(bawn, ending, status):
    process = bawn.popen("run", "-c", f"mkdir /etc/refused; timeout 0.2 yes >&2; {ending}")
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    assert process.stdout.read() == ""
    if status < 0:
        wait_for(lambda: not children.read_text(), "the sandbox to end")
        process.terminate()
    assert process.wait(30) == status
