"""What bawn's own processes cost."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.rig import Rig
from lab import tools
from lab.user import Argument, Result


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return (f"{self.seconds * 1000:,.0f} ms, "
                f"processor {self.processor_seconds * 1000:,.0f} ms, peak {self.peak_mib:.1f} MiB")


def processor_seconds(pid: int) -> float:
    """Of all its threads, past and present. The number is what clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def measure(rig: Rig, *arguments: Argument, **options: Any) -> tuple[Result, Cost]:
    """`bawn ARGUMENTS`, under GNU time: a child of Python's would inherit Python's peak."""
    report = rig.user.outside / "time"
    start = time.perf_counter()
    result = rig.user.host(tools.system("time"), "-q", "-o", report, "-f", "%U %S %M",
                           rig.user.executable, *arguments, timeout=120, **options)
    seconds = time.perf_counter() - start
    user, system, kib = map(float, report.read_text().split())
    report.unlink()
    return result, Cost(seconds, user + system, kib / 1024)
