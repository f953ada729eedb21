"""File work under the guard. Each time is the whole command's, with bawn's start."""

import shutil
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
    contenders = {**rig.bawn_and_direct(), "no undo": rig.bawn("--no-undo"),
                  "landlock": rig.bawn("--boundary", "landlock"), "empty trap": rig.trap("opens")}
    values = rig.compare(contenders, lambda prefix: rig.milliseconds(prefix + make), rounds=7)
    trapped = values.pop("empty trap")
    yield Figure("C build", "ms", values,
                 [Target("direct", at_most=1.05), Target("no undo", at_most=1.03)])
    yield Figure("C build on the landlock boundary", "ms",
                 {"bawn": values["landlock"], "direct": values["direct"], "empty trap": trapped},
                 [Target("direct", at_most=1.15), Target("empty trap")])


def bench_search(rig: Rig) -> Iterator[Figure]:
    search: Command = [tools.system("grep"), "-rliE", "value_42.*input", rig.repository]
    rig.run(search)
    contenders = {**rig.bawn_and_direct(), "landlock": rig.bawn("--boundary", "landlock"),
                  "empty trap": rig.trap("writes")}
    values = rig.compare(contenders, lambda prefix: rig.milliseconds(prefix + search), rounds=15)
    yield Figure("Search of the repository", "ms", values, [Target("direct", at_most=1.05)])
