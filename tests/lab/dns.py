"""The lab's only name server. It answers from a table and records every question."""

import contextlib
import ipaddress
import socket
import struct
import threading
from dataclasses import dataclass

TYPE_A = 1
TYPE_AAAA = 28
_NO_SUCH_NAME = 3


@dataclass(frozen=True)
class Query:
    name: str
    type: int


class NameServer:
    """`records` maps a lower-case name to its addresses, and can be changed at any time."""

    def __init__(self, address: str) -> None:
        self.records: dict[str, list[str]] = {}
        self.others: dict[Query, list[bytes]] = {}  # the data of records that are no addresses
        self.queries: list[Query] = []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((address, 53))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def names(self) -> set[str]:
        """Every name that was asked for."""
        return {query.name for query in self.queries}

    def close(self) -> None:
        # This wakes the thread, although it reports that the socket is not connected.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join(timeout=10)
        self._socket.close()

    def _serve(self) -> None:
        while True:
            packet, sender = self._socket.recvfrom(4096)
            if sender is None:
                return
            try:
                self._socket.sendto(self._answer(packet), sender)
            except (IndexError, struct.error):
                self.queries.append(Query(f"malformed: {packet!r}", 0))
            except OSError:
                return

    def _answer(self, packet: bytes) -> bytes:
        labels, offset = [], 12
        while length := packet[offset]:
            labels.append(packet[offset + 1:offset + 1 + length].decode("latin-1"))
            offset += 1 + length
        query = Query(".".join(labels).lower(), struct.unpack_from("!H", packet, offset + 1)[0])
        self.queries.append(query)

        known = self.records.get(query.name)
        size = {TYPE_A: 4, TYPE_AAAA: 16}.get(query.type)
        packed = [ipaddress.ip_address(address).packed for address in known or []]
        answers = [struct.pack("!HHHIH", 0xC00C, query.type, 1, 0, len(data)) + data
                   for data in packed if len(data) == size]
        answers += [struct.pack("!HHHIH", 0xC00C, query.type, 1, 0, len(data)) + data
                    for data in self.others.get(query, [])]
        flags = 0x8180 | (_NO_SUCH_NAME if known is None and not answers else 0)
        header = packet[:2] + struct.pack("!HHHHH", flags, 1, len(answers), 0, 0)
        return header + packet[12:offset + 5] + b"".join(answers)
