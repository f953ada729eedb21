"""What a firewall sees of a container: namespaces of its own, and a cable to the lab's network."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from . import machine, paths
from .user import Argument, Result, User

IPV4, IPV6 = "10.9.0.2", "2001:db8:9::2"
_PEER_IPV4, _PEER_IPV6 = "10.9.0.1", "2001:db8:9::1"


class Container:
    """`root` is the lab's `bawn` fixture as root. The default routes end in the lab."""

    def __init__(self, root: User) -> None:
        self._root = root
        self._holder = root.host_popen(
            "unshare", "--net", "--mount", "sh", "-ec",
            "mount -t tmpfs -o mode=755 tmpfs /run; echo ready; exec cat")
        assert self._holder.stdout and self._holder.stdout.readline() == "ready\n"
        self._cable = f"cable{self._holder.pid}"
        root.host("ip", "-batch", "-", input=f"""
            link add {self._cable} type veth peer name eth0 netns {self._holder.pid}
            address add {_PEER_IPV4}/24 dev {self._cable}
            address add {_PEER_IPV6}/64 dev {self._cable} nodad
            address add fe80::1/64 dev {self._cable} nodad
            link set {self._cable} up
        """).check()
        self.root("ip", "-batch", "-", input=f"""
            link set lo up
            address add {IPV4}/24 dev eth0
            address add {IPV6}/64 dev eth0 nodad
            address add fe80::2/64 dev eth0 nodad
            link set eth0 up
            route add default via {_PEER_IPV4}
            route add default via {_PEER_IPV6}
        """).check()

    def _enter(self, uid: int) -> list[Argument]:
        return ["nsenter", "--target", self._holder.pid, "--net", "--mount", "--setuid", uid,
                "--setgid", uid]

    def root(self, *args: Argument, **options: Any) -> Result:
        return self._root.host(*self._enter(0), *args, **options)

    def agent(self, *args: Argument, **options: Any) -> Result:
        """Runs a program as the unprivileged user."""
        return self._root.host(*self._enter(machine.USER.uid), *args, **options)

    def popen(self, *args: Argument, uid: int = machine.USER.uid) -> "subprocess.Popen[Any]":
        return self._root.host_popen(*self._enter(uid), *args)

    def firewall(self, *args: Argument, **options: Any) -> Result:
        """`bawn firewall ARGS`, as root."""
        return self.root(paths.BAWN, "firewall", *args, **options)

    def read(self, path: str) -> str:
        return Path(f"/proc/{self._holder.pid}/root{path}").read_text()

    def cover(self, path: str, text: str) -> None:
        """Mounts a file over another, as an engine does with /etc/hosts."""
        self.root("sh", "-ec", 'f=$(mktemp -p /run); cat >$f; chmod 644 $f; mount --bind $f "$0"',
                  path, input=text).check()

    def processes(self) -> dict[int, str]:
        """The name of each live process inside."""
        own = os.readlink(f"/proc/{self._holder.pid}/ns/net")
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns/net") == own:
                    found[int(entry.name)] = (entry / "comm").read_text().strip()
        return found

    def close(self) -> None:
        self._root.host("ip", "link", "delete", self._cable)
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
