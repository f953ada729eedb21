"""Connections whose TLS the gateway terminates."""

from typing import Iterator

from ..figure import Figure, Target
from ..rig import HOST, Command, Rig

HTTP1_HOLDER = """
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

HTTP2_HOLDER = """
import h2.connection, h2.events, os, socket, ssl, sys
context = ssl.create_default_context()
context.set_alpn_protocols(["h2"])
held = []
for _ in range(int(sys.argv[2])):
    tls = context.wrap_socket(socket.create_connection((sys.argv[1], 8443), timeout=30),
                              server_hostname=sys.argv[1])
    tls.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    held.append(tls)
    connection = h2.connection.H2Connection()
    connection.initiate_connection()
    connection.send_headers(1, [(":method", "GET"), (":scheme", "https"), (":path", "/protocol"),
                                (":authority", sys.argv[1] + ":8443"),
                                ("authorization", "Bearer " + os.getenv("TOKEN"))], end_stream=True)
    events = {}
    while h2.events.StreamEnded not in events:
        tls.sendall(connection.data_to_send())
        data = tls.recv(65536)
        assert data
        for event in connection.receive_data(data):
            events.setdefault(type(event), []).append(event)
    assert b"".join(event.data for event in events[h2.events.DataReceived]) == b"HTTP/2.0"
print("holding", flush=True)
sys.stdin.read()
"""


def bench_injection(rig: Rig) -> Iterator[Figure]:
    """The server answers 200 only to the real secret, so each request proves its injection."""
    def rate(prefix: Command, port: int = 443) -> float:
        return rig.requests_per_second(prefix, f"https://{rig.relay}:{port}/private",
                                       "Authorization: Bearer $TOKEN", rig.size(15_000, 100))

    contenders = rig.bawn_and_direct("--secret", f"TOKEN={HOST}") | rig.srt(secret=True)
    yield Figure("Keep-alive requests with injection", "a second",
                 rig.compare(contenders, rate, rounds=3)
                 | rig.compare({"nginx as a relay": 8444}, lambda port: rate([], port), rounds=3),
                 [Target("direct", at_least=0.75), Target("srt", at_least=3)])


def bench_held(rig: Rig) -> Iterator[Figure]:
    count = rig.size(1000, 20)
    for version, holder in ("HTTP/1.1", HTTP1_HOLDER), ("HTTP/2", HTTP2_HOLDER):
        command: Command = [*rig.bawn("--secret", f"TOKEN={HOST}"), "/usr/bin/python3", "-c",
                            holder, rig.server, count]
        yield Figure(f"Memory with {count:,} terminated {version} connections", "MiB",
                     {"bawn": rig.resident_mib(command, "python3")}, [Target(at_most=64)])
