"""The machine as one test process sees it: its own network, /etc, /run and lab directory."""

import os
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import linux, namespace, paths
from .authority import Authority

# Assigned to an interface, so bawn counts them as the machine's own.
OWN_IPV4 = "192.0.2.1"
OWN_IPV6 = "2001:db8:ffff::1"
# Delivered locally but assigned to no interface, so bawn counts them as other hosts.
REMOTE_IPV4 = "203.0.113.0/24"
REMOTE_IPV6 = "2001:db8::/64"
NAMESERVER = "198.51.100.53"

HOSTS = "127.0.0.1 localhost\n::1 localhost ip6-localhost\n"
POLICY_DIRECTORIES = ("bawn", "claude-code", "codex")
CA_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
HAS_OWN_TMP = not any(path.is_relative_to("/tmp")
                      for path in (paths.REAL_SOURCE, paths.REAL_BUILD, paths.TOOLS))


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int


STARTED_BY_ROOT = os.getuid() == 0
ROOT = Account("root", 0, 0)
USER = Account("lab", 1500, 1500) if STARTED_BY_ROOT else Account("lab", os.getuid(), os.getgid())


def _make_network() -> None:
    commands = f"""
        link set lo up
        address add {OWN_IPV4}/32 dev lo
        address add {OWN_IPV6}/128 dev lo
        route add local {REMOTE_IPV4} dev lo
        route add local {REMOTE_IPV6} dev lo
        route add local {NAMESERVER} dev lo
    """
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True, timeout=30)
    # These belong to the network namespace that was just made.
    for name, value in (("ipv6/ip_nonlocal_bind", 1), ("ipv4/ip_unprivileged_port_start", 0),
                        ("ipv4/tcp_tw_reuse", 1)):
        Path("/proc/sys/net", name).write_text(str(value))


def _check_closed() -> None:
    """Connecting a datagram socket looks for a route and sends nothing."""
    for family, address in ((socket.AF_INET, "192.0.2.99"), (socket.AF_INET6, "2001:db8:1::1")):
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            if probe.connect_ex((address, 9)) == 0:
                raise RuntimeError("the lab has a route out; refusing to run")


def _scratch_directory(mode: int) -> Path:
    directory = Path(tempfile.mkdtemp(dir=namespace.scratch()))
    directory.chmod(mode)
    return directory


def _make_root() -> None:
    linux.mount(_scratch_directory(0o755), paths.ROOT, flags=linux.MS_BIND)
    for real, shown in ((paths.REAL_SOURCE, paths.SOURCE), (paths.REAL_BUILD, paths.BUILD)):
        shown.mkdir()
        linux.mount(real, shown, flags=linux.MS_BIND | linux.MS_REC)


def _link_from_opt() -> None:
    """Every sandbox shows what links in /opt lead to, so tests need no rule for these."""
    layer = Path("/run/.opt")
    for name in ("upper", "work"):
        (layer / name).mkdir(parents=True)
    for target in (paths.SOURCE, paths.BUILD, paths.PKI, paths.TOOLS):
        (layer / "upper" / f"lab-{target.name}").symlink_to(target)
    _lay_over("/opt", layer)


def _lay_over(directory: str, layer: Path) -> None:
    options = f"lowerdir={directory},upperdir={layer}/upper,workdir={layer}/work"
    linux.mount("overlay", directory, "overlay",
                options=options if STARTED_BY_ROOT else options + ",userxattr")


def _with_entries(database: str, entries: list[str]) -> str:
    """The machine's passwd or group file, less the lines that clash with `entries`, plus those."""
    taken = {entry.split(":")[field] for entry in entries for field in (0, 2)}
    kept = [line for line in Path("/etc", database).read_text().splitlines()
            if taken.isdisjoint(line.split(":")[0:3:2])]
    return "\n".join(entries + kept) + "\n"


def _etc_files(authority: Authority) -> dict[str, str]:
    # Programs such as ssh and Java take the home directory from passwd and not from $HOME.
    accounts = (ROOT, USER)
    return {
        "hosts": HOSTS + f"127.0.1.1 {socket.gethostname()}\n",
        "resolv.conf": f"nameserver {NAMESERVER}\noptions timeout:5 attempts:1\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\nservices: files\n",
        "passwd": _with_entries(
            "passwd", [f"{a.name}:*:{a.uid}:{a.gid}::{paths.HOME}:/bin/bash" for a in accounts]),
        "group": _with_entries("group", [f"{a.name}:x:{a.gid}:" for a in accounts]),
        "gitconfig": "",
        "ssl/certs/ca-certificates.crt": CA_BUNDLE.read_text() + authority.path.read_text(),
        f"ssl/certs/{authority.subject_hash()}.0": authority.path.read_text(),
    }


def _make_etc(authority: Authority) -> None:
    """Lays a private layer over /etc. It is filled first: only root could copy a file up."""
    layer = Path("/run/.etc")
    (layer / "work").mkdir(parents=True)
    for name, text in _etc_files(authority).items():
        path = layer / "upper" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for name in POLICY_DIRECTORIES:
        os.mknod(layer / "upper" / name, 0o20000, 0)  # a whiteout hides the machine's own
    _lay_over("/etc", layer)


def build() -> Authority:
    """Moves the calling thread into a new machine. Returns the authority that it trusts."""
    if not namespace.entered():
        raise RuntimeError("not inside the lab's namespaces; refusing to run")
    if not (paths.REAL_BUILD / "bin/bawn").exists():
        raise RuntimeError(f"{paths.REAL_BUILD}/bin/bawn is missing: run ./dev build")
    os.umask(0o022)
    linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWNET)
    _make_network()
    _check_closed()
    _make_root()
    linux.mount("tmpfs", "/run", "tmpfs", options="mode=755")  # hides the machine's daemons
    linux.mount("tmpfs", "/dev/shm", "tmpfs", options="mode=1777")
    if HAS_OWN_TMP:
        linux.mount(_scratch_directory(0o1777), "/tmp", flags=linux.MS_BIND)
    authority = Authority(paths.PKI)
    _make_etc(authority)
    _link_from_opt()
    linux.pass_capabilities(False)
    return authority


class Etc:
    """Writes files under the lab's /etc, and takes them back."""

    def __init__(self) -> None:
        self._originals: dict[Path, bytes | None] = {}

    def write(self, name: str, content: str | bytes, mode: int = 0o644) -> Path:
        """`name` is relative to /etc. The file belongs to whoever started the lab."""
        path = Path("/etc", name)
        self._originals.setdefault(path, path.read_bytes() if path.exists() else None)
        with linux.creating_files_as(os.getuid(), os.getgid()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def restore(self) -> None:
        for path, original in self._originals.items():
            if original is None:
                path.unlink(missing_ok=True)
            else:
                path.write_bytes(original)
        for name in POLICY_DIRECTORIES:
            shutil.rmtree(Path("/etc", name), ignore_errors=True)
