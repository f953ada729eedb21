"""How long a hidden file stays readable after the host has replaced it."""

import statistics
import time
from typing import Iterator

from ..figure import Figure
from ..rig import Rig

# Reads in a tight loop. For each version that it sees, prints for how long it saw it.
READER = """
import os, time
print(flush=True)
seen = {}
while not os.path.exists("stop"):
    try:
        with open("secret") as file:
            seen.setdefault(file.read(), []).append(time.monotonic())
    except OSError:
        pass
for version, times in seen.items():
    print(times[-1] - float(version))
"""


def bench_window(rig: Rig) -> Iterator[Figure]:
    count = rig.size(500, 5)
    secret = rig.user.write("secret", "0")
    reader = rig.user.host_popen(*rig.bawn("--deny-read", secret), "/usr/bin/python3", "-c", READER)
    assert reader.stdout
    reader.stdout.readline()
    for _ in range(count):
        rig.user.write("draft", str(time.monotonic())).rename(secret)
        time.sleep(0.01)
    rig.user.write("stop")
    windows = [float(line) * 1000 for line in reader.communicate(timeout=60)[0].split()]
    yield Figure(f"Window after a save by rename, read in {len(windows)} of {count}", "ms",
                 {"bawn": statistics.median(windows or [0]), "longest": max(windows or [0])}, [])
