"""Connections whose TLS the gateway terminates."""

from typing import Iterator

from ..figure import Figure, Target
from ..rig import HOST, Command, Rig

HOLDER = """
import http.client, os, ssl, sys
context = ssl.create_default_context()
held = [http.client.HTTPSConnection(sys.argv[1], context=context, timeout=30)
        for _ in range(int(sys.argv[2]))]
for connection in held:
    connection.request("GET", "/private", headers={"Authorization": "Bearer " + os.getenv("TOKEN")})
    response = connection.getresponse()
    assert (response.status, response.read()) == (200, b"") and connection.sock
print("holding", flush=True)
sys.stdin.read()
"""


def bench_injection(rig: Rig) -> Iterator[Figure]:
    """The server answers 200 only to the real secret, so each request proves its injection."""
    def rate(prefix: Command) -> float:
        return rig.requests_per_second(prefix, f"https://{rig.server}/private",
                                       "Authorization: Bearer $TOKEN", rig.size(15_000, 100))

    contenders = rig.bawn_and_direct("--secret", f"TOKEN={HOST}") | rig.srt(secret=True)
    yield Figure("Keep-alive requests with injection", "a second",
                 rig.compare(contenders, rate, rounds=3),
                 [Target("direct", at_least=0.6), Target("srt", at_least=3)])


def bench_held(rig: Rig) -> Iterator[Figure]:
    count = rig.size(1000, 20)
    command: Command = [*rig.bawn("--secret", f"TOKEN={HOST}"), "/usr/bin/python3", "-c", HOLDER,
                        rig.server, count]
    yield Figure(f"Memory with {count:,} terminated connections", "MiB",
                 {"bawn": rig.resident_mib(command, "python3")}, [Target(at_most=64)])
