"""Connections that the gateway relays without opening them."""

import re
from typing import Iterator

from lab import tools

from ..figure import Figure, Target
from ..rig import Command, Rig


def _landlock(rig: Rig) -> dict[str, Command]:
    return {"landlock": rig.bawn("--boundary", "landlock")}


def bench_download(rig: Rig) -> Iterator[Figure]:
    def speed(prefix: Command, port: int = 443) -> float:
        size, seconds = rig.run([
            *prefix, "curl", "-fsS", "-o", "/dev/null", "-w", "%{size_download} %{time_total}",
            f"https://{rig.relay}:{port}/large"]).stdout.split()
        assert int(size) == rig.large_size
        return rig.large_size / float(seconds) / 2**20

    values = rig.compare(rig.bawn_and_direct() | {"not inspected": rig.bawn(
        "--no-inspect", rig.server)} |
                         _landlock(rig), speed, rounds=5)
    values |= rig.compare(rig.srt(), speed, rounds=1)
    values |= rig.compare({"nginx as a relay": 8444}, lambda port: speed([], port), rounds=5)
    tunnel = values.pop("not inspected")
    yield Figure("HTTPS download, inspected", "MiB/s", values,
                 [Target("direct", at_least=0.6), Target("srt", at_least=3),
                  Target("landlock", at_most=1.1)])
    yield Figure("HTTPS download, not inspected", "MiB/s",
                 {"bawn": tunnel, "direct": values["direct"]}, [Target("direct", at_least=0.9)])


def bench_connections(rig: Rig) -> Iterator[Figure]:
    url, header = f"http://{rig.server}/small", "Connection: close"
    ours = rig.bawn_and_direct()

    def by_curl(contenders: dict[str, Command], count: int, rounds: int) -> dict[str, float]:
        return rig.compare(contenders, lambda prefix: rig.requests_per_second(
            prefix, url, header, rig.size(count, 50)), rounds)

    yield Figure("New connections, by curl", "a second",
                 by_curl(ours | _landlock(rig), 5000, 11) | by_curl(rig.srt(), 600, 3),
                 [Target("srt", at_least=8), Target("direct"), Target("landlock", at_most=1.1)])

    def in_turn(contenders: dict[str, Command], count: int) -> dict[str, float]:
        return rig.compare(contenders, lambda prefix: rig.requests_per_second(
            prefix, url, header, rig.size(count, 50), at_once=1), rounds=3)

    def in_turn_by_relay(port: int) -> float:
        return rig.requests_per_second([], f"http://{rig.relay}:{port}/small", header,
                                       rig.size(2000, 50), at_once=1)

    yield Figure("New connections, one after another", "a second",
                 in_turn(rig.bawn_and_direct(), 2000) | in_turn(rig.srt(), 300)
                 | rig.compare({"nginx as a relay": 8080}, in_turn_by_relay, rounds=3),
                 [Target("direct", at_least=0.5), Target("srt", at_least=10)])

    def by_wrk(prefix: Command) -> float:
        result = rig.run([*prefix, tools.system("wrk"), "-t1", "-c8", "-d1s", "-H", header, url])
        assert "Non-2xx" not in result.stdout and "Socket errors" not in result.stdout, result
        return float(re.findall(r"Requests/sec:\s*(\S+)", result.stdout)[0])

    # wrk cannot use a proxy, so it cannot leave srt.
    yield Figure("New connections, by wrk", "a second", rig.compare(ours, by_wrk, rounds=3),
                 [Target("direct")])


def bench_memory(rig: Rig) -> Iterator[Figure]:
    script = f"curl -fsS https://{rig.server}/small && echo done && exec cat"
    values = rig.compare({"bawn": rig.bawn(), **rig.srt()},
                         lambda prefix: rig.resident_mib([*prefix, "sh", "-c", script], "cat"),
                         rounds=1)
    yield Figure("Idle memory after one request", "MiB", values, [Target(at_most=4)])
    yield Figure("Of that, what no other sandbox shares", "MiB",
                 {"bawn": rig.resident_mib([*rig.bawn(), "sh", "-c", script], "cat", "Pss_Anon")},
                 [])
