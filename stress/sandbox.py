"""A running sandbox whose command, inside.py, does what a case asks."""

import json
import os
import select
import tempfile
import time
from typing import Any, Sequence

from bench.rig import Rig, memory_kib
from lab import paths
from lab.processes import family, name_of
from lab.user import Argument
from lab.waiting import wait_for

from . import meter

PATIENCE = 100
# The shell answers first, so that Python's start is not counted as bawn's.
COMMAND = f"echo null; read line; exec /usr/bin/python3 -ISB {paths.SOURCE}/stress/inside.py"


class Sandbox:
    """`bawn run FLAGS`, after the words of `prefix`. `options` are those of `User.host_popen`."""

    def __init__(self, rig: Rig, *flags: Argument, prefix: Sequence[Argument] = (),
                 **options: Any) -> None:
        start = time.perf_counter()
        self._errors = tempfile.TemporaryFile()
        options.setdefault("stderr", self._errors)
        self.process = rig.user.host_popen(
            *prefix, paths.BAWN, "run", *flags, "--", "sh", "-c", COMMAND, **options)
        self._reply("the start", PATIENCE)
        self._seconds = time.perf_counter() - start
        print(file=self.process.stdin, flush=True)
        self._reply("Python's start", PATIENCE)

    def _reply(self, question: str, patience: float) -> Any:
        assert self.process.stdout
        assert select.select([self.process.stdout], [], [], patience)[0], (
            f"{question} did not finish in {patience} s")
        line = self.process.stdout.readline()
        assert line, f"the command ended at {question}: {self.said()}"
        return json.loads(line)

    def ask(self, method: str, *arguments: object, patience: float = PATIENCE) -> Any:
        """Calls that method of `inside.Work`."""
        start = time.perf_counter()
        print(json.dumps([method, *arguments], default=str), file=self.process.stdin, flush=True)
        answer = self._reply(method, patience)
        self._seconds += time.perf_counter() - start
        return answer

    def said(self) -> str:
        """Its standard error so far."""
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def own_processes(self) -> dict[str, int]:
        """The launcher, init, the guard, and the gateway and undo once they run."""
        found = {"launcher": self.process.pid}
        for pid in family(self.process.pid)[1:]:
            if (name := name_of(pid)).startswith("bawn-"):
                found.setdefault(name.removeprefix("bawn-"), pid)
        return found

    def resident_mib(self) -> float:
        return sum(memory_kib(pid, "Pss") for pid in self.own_processes().values()) / 1024

    def cost(self) -> meter.Cost:
        """Of the start and all that was asked. Peaks are added, so shared pages count twice."""
        pids = self.own_processes().values()
        return meter.Cost(self._seconds, sum(map(meter.processor_seconds, pids)),
                          sum(map(meter.peak_mib, pids)))

    def wait_until_idle(self) -> None:
        def idle() -> bool:
            before = self.cost().processor_seconds
            time.sleep(0.1)
            return self.cost().processor_seconds - before < 0.001
        wait_for(idle, "bawn to be idle", timeout=PATIENCE)

    def finish(self, status: int = 0) -> str:
        """Lets the command end, checks bawn's status, and returns what it said."""
        assert self.process.stdin
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == status, (
            f"status {self.process.returncode}, not {status}: {self.said()}")
        return self.said()
