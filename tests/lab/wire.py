"""HTTP as bytes, for tests of what a real client or server would never send."""

import json
import re
import socket
from typing import Sequence

from .network import Talker
from .processes import named
from .proxy import read_head
from .user import Argument, User

CLIENT = """
import json, socket, sys
host, port, conversations = json.load(sys.stdin)
answers = []
for sent in conversations:
    with socket.create_connection((host, port), timeout=20) as peer:
        peer.sendall(sent.encode("latin-1"))
        peer.shutdown(socket.SHUT_WR)
        answers.append(peer.makefile("rb").read().decode("latin-1"))
json.dump(answers, sys.stdout)
"""


def converse(user: User, host: str, conversations: Sequence[str], *flags: Argument,
             port: int = 80) -> list[str]:
    """From a sandbox, sends each text on a connection of its own, half-closes, and reads all."""
    sent = json.dumps([host, port, conversations])
    answers: list[str] = user.python(CLIENT, *flags, input=sent).check().json()
    return answers


def statuses(answer: str) -> list[int]:
    return [int(code) for code in re.findall(r"HTTP/1\.1 (\d{3}) ", answer)]


def answering(*answers: bytes) -> Talker:
    """A server that sends one of these after each head, and closes after the last."""
    def talk(peer: socket.socket) -> None:
        for answer in answers:
            if read_head(peer):
                peer.sendall(answer)
    return talk


def gateway_peak_kib(launcher: int) -> int:
    """The most memory that the gateway of a running `bawn run` has had resident."""
    [gateway] = named(launcher, "bawn-gateway")
    with open(f"/proc/{gateway}/status") as status:
        return int(dict(line.split(":", 1) for line in status)["VmHWM"].split()[0])
