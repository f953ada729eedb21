"""File work under the guard. Each time is the whole command's, with bawn's start."""

import io
import shutil
import tarfile
import tempfile
from typing import Iterator

from lab import paths, tools

from ..figure import Figure, Target
from ..rig import Command, Rig

MAKEFILE = """
CFLAGS = -O2 -I. -D_GNU_SOURCE
SOURCES = $(or $(wildcard {sources}),$(error nothing to build))
all.a: $(SOURCES:.c=.o)
\t$(AR) rcs $@ $^
"""


def bench_build(rig: Rig) -> Iterator[Figure]:
    directory = shutil.copytree(paths.SOURCE / "src", rig.user.workspace / "src")
    sources = "lib/base/buf.c" if rig.quick else "lib/base/*.c lib/checks/*.c"
    rig.user.write(directory / "Makefile", MAKEFILE.format(sources=sources))
    make: Command = ["make", "--always-make", "--silent", "-j2", "-C", directory]
    rig.run(make)
    values = rig.compare(rig.bawn_and_direct(), lambda prefix: rig.milliseconds(prefix + make),
                         rounds=7)
    yield Figure("C build", "ms", values, [Target("direct", at_most=1.05)])


def bench_search(rig: Rig) -> Iterator[Figure]:
    search: Command = [tools.system("grep"), "-rliE", "value_42.*input", rig.repository]
    rig.run(search)
    values = rig.compare(rig.bawn_and_direct(), lambda prefix: rig.milliseconds(prefix + search),
                         rounds=15)
    yield Figure("Search of the repository", "ms", values, [Target("direct", at_most=1.05)])


def bench_unpack(rig: Rig) -> Iterator[Figure]:
    count = rig.size(8000, 200)
    archive = rig.user.workspace / "files.tar"
    with tarfile.open(archive, "w") as tar:
        for number in range(count):
            entry = tarfile.TarInfo(f"package{number // 200}/lib{number // 20}/file{number}.js")
            entry.size = 1500
            tar.addfile(entry, io.BytesIO(b"x" * entry.size))

    def unpack(prefix: Command) -> float:
        # Nothing is deleted between turns: ext4 is slow to create files where many were just
        # removed, which would pad both times and flatter the ratio.
        directory = tempfile.mkdtemp(dir=rig.user.workspace)
        rig.run(["sync", "-f", directory])
        return rig.milliseconds([*prefix, "tar", "-xf", archive, "-C", directory])

    floor = rig.user.outside / "trap_floor"
    rig.run([tools.system("cc"), "-O2", "-D_GNU_SOURCE", "-pthread", "-o", floor,
             paths.SOURCE / "tests/probes/trap_floor.c"])
    contenders: dict[str, Command] = {**rig.bawn_and_direct(), "bare trap": [floor]}
    yield Figure(f"Unpacking {count:,} small files", "ms",
                 rig.compare(contenders, unpack, rounds=7),
                 [Target("direct", at_most=1.5), Target("bare trap")])
