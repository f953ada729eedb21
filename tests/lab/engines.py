"""podman and docker in the lab, with all their state in scratch directories."""

import io
import json
import os
import signal
import subprocess
import tarfile
import tempfile
from pathlib import Path

from . import linux, machine, paths, tools
from .waiting import wait_for

IMAGE = "localhost/lab-busybox:1"


def _image_archive(links: dict[str, str]) -> bytes:
    """busybox and its links, and nothing else: no C library, no /etc and no /tmp."""
    busybox = tools.system("busybox")
    names = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add("/usr/bin", "bin", recursive=False)
        tar.add(busybox.resolve(), "bin/busybox")
        tools_links = {f"bin/{name}": "busybox" for name in set(names.split()) - {"busybox"}}
        for name, target in {**tools_links, **links}.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)
    return archive.getvalue()


class Engine:
    """`env` makes bawn, or the engine's own client, use it as `account`."""

    def __init__(self, name: str, account: machine.Account) -> None:
        if not machine.STARTED_BY_ROOT:
            raise tools.Missing("container engines need a lab that root started")
        self.program, self.account = tools.system(name), account
        self.directory = Path(tempfile.mkdtemp(prefix=name, dir=paths.ROOT))
        os.chown(self.directory, account.uid, account.gid)
        self.env = {"BAWN_ENGINE": name}
        self._has_image = False
        self._runtime = Path(tempfile.mkdtemp(dir="/run"))
        os.chown(self._runtime, account.uid, account.gid)
        for table in ("subuid", "subgid"):
            Path("/etc", table).write_text(f"{machine.USER.name}:200000:65536\n")

    def __call__(self, *args: str, input: bytes = b"") -> str:
        result = subprocess.run(
            [self.program, *args], input=input, capture_output=True, timeout=120, cwd="/",
            env={"PATH": paths.SYSTEM_PATH, "HOME": str(self.directory), **self.env},
            user=self.account.uid, group=self.account.gid, extra_groups=[], check=False)
        if result.returncode != 0:
            raise AssertionError(f"{self.program} {args}: {result.stderr.decode()}")
        return result.stdout.decode()

    def image(self) -> str:
        if not self._has_image:
            self("import", "--change=ENV PATH=/bin", "--change=ENV FROM_IMAGE=yes", "-", IMAGE,
                 input=_image_archive({}))
            self._has_image = True
        return IMAGE

    def image_with_link(self, name: str, target: str) -> str:
        self("import", "--change=ENV PATH=/bin", "-", f"{IMAGE}-linked",
             input=_image_archive({name: target}))
        return f"{IMAGE}-linked"

    def leftovers(self) -> list[str]:
        return self("ps", "--all", "--quiet").split() + self("volume", "ls", "--quiet").split()


class Podman(Engine):
    """Rootless, unless the account is root."""

    def __init__(self, account: machine.Account) -> None:
        super().__init__("podman", account)
        runtime = self._runtime
        self._pause = runtime / "libpod/tmp/pause.pid"
        if account.uid == 0:  # root's podman keeps a cache there whatever it is told
            linux.mount("tmpfs", "/var/lib", "tmpfs", options="mode=755")
        (self.directory / "containers.conf").write_text(
            f'[engine]\nruntime = "{tools.system("runc")}"\ncgroup_manager = "cgroupfs"\n'
            f'events_logger = "none"\nlock_type = "file"\ntmp_dir = "{self._pause.parent}"\n'
            f'[network]\nnetwork_config_dir = "{self.directory}/networks"\n')
        (self.directory / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{self.directory}/graph"\n'
            f'rootless_storage_path = "{self.directory}/graph"\n'
            f'runroot = "{runtime}/storage"\n')
        self.env.update(XDG_RUNTIME_DIR=str(runtime),
                        CONTAINERS_CONF=str(self.directory / "containers.conf"),
                        CONTAINERS_STORAGE_CONF=str(self.directory / "storage.conf"))
        self("ps")  # starts the process that keeps the user namespace

    def close(self) -> None:
        if self.account.uid == 0:
            subprocess.run(["umount", "--lazy", "/var/lib"], check=True)
        elif self._pause.exists():
            os.kill(int(self._pause.read_text()), signal.SIGKILL)


class Docker(Engine):
    """A daemon whose socket is open to the lab's user. It has runsc for a runtime.

    It is rootless unless the account is root, and in either case stays in the lab's network.
    """

    def __init__(self, storage: str = "vfs", account: machine.Account = machine.ROOT) -> None:
        super().__init__("docker", account)
        rootless: list[str | Path] = [] if account.uid == 0 else [
            tools.system("rootlesskit"), "--net=host", "--copy-up=/run", "--propagation=rslave",
            "sh", "-c", 'rm -f /run/docker /run/containerd; exec "$@"', "sh"]  # links to root's
        self.directory.chmod(0o755)
        socket = self.directory / "socket"
        config = self.directory / "daemon.json"
        config.write_text(json.dumps({
            "data-root": f"{self.directory}/data", "exec-root": f"{self._runtime}/x",
            "pidfile": f"{self.directory}/pid", "deprecated-key-path": f"{self.directory}/key",
            "hosts": [f"unix://{socket}"], "storage-driver": storage,
            "group": "root" if rootless else machine.USER.name,
            "iptables": False, "bridge": "none", "ip-forward": False, "ip-masq": False,
            "runtimes": {"runsc": {"path": str(tools.system("runsc")),
                                   "runtimeArgs": ["--net-raw", "--network=none"]}}}))
        with (self.directory / "log").open("w") as log:
            self._daemon = subprocess.Popen(
                [*rootless, tools.system("dockerd"), "--config-file", config], stdout=log,
                stderr=log, user=account.uid, group=account.gid, extra_groups=[], cwd="/",
                env={"PATH": paths.SYSTEM_PATH, "DOCKER_TMPDIR": f"{self.directory}/tmp",
                     "HOME": str(self.directory), "XDG_RUNTIME_DIR": str(self._runtime)})
        self.env["DOCKER_HOST"] = f"unix://{socket}"
        said = (self.directory / "log").read_text
        wait_for(lambda: "API listen" in said() or self._daemon.poll() is not None, "dockerd")
        assert self._daemon.poll() is None, said()[-2000:]

    def close(self) -> None:
        self._daemon.terminate()
        self._daemon.wait(timeout=60)
