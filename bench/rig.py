"""What benchmarks share: the contenders, a web server, a large repository and ways to measure."""

import json
import shlex
import statistics
import time
from functools import cached_property
from pathlib import Path
from typing import Any, Callable, TypeVar

from lab import paths, tools
from lab.network import Network
from lab.processes import family, name_of
from lab.user import Argument, Result, User

HOST = "bench.test"
SECRET = "made_up_0123456789abcdefghijklmnopqrstuvwxyz"
Command = list[Argument]
T = TypeVar("T")

# A developer's secrets, settings, toolchains and caches.
HOME_PATH = [".cargo/bin", ".local/bin", ".nvm/versions/node/v22.0.0/bin"]
HOME_FILES = {
    **dict.fromkeys([".ssh/id_ed25519", ".aws/credentials", ".netrc", "Documents/notes",
                     *(f"{directory}/tool" for directory in HOME_PATH),
                     ".rustup/toolchains/stable/bin/rustc", ".npm/_cacache/index-v5/entry",
                     ".cargo/registry/cache/entry", ".cache/uv/entry"], "made up\n"),
    ".bashrc": "alias l=ls\n",
    ".ssh/config": "Host work\n  HostName git.example.test\n",
    ".npmrc": f"min-release-age=3\n//registry.example.test/:_authToken={SECRET}\n",
    ".config/gh/hosts.yml": f"github.com:\n  user: u\n  oauth_token: {SECRET}\n",
    ".cargo/config.toml": "[build]\njobs = 2\n",
}

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 8192; }}
http {{
    access_log off;
    keepalive_requests 10000000;
    keepalive_timeout 300;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    ssl_certificate {identity.certificate};
    ssl_certificate_key {identity.key};
    ssl_protocols TLSv1.2 TLSv1.3;
    SITE
}}
"""
SERVER = """
server {{
    listen {address}:80 backlog=4096;
    listen {address}:443 ssl backlog=4096;
    listen {address}:8443 ssl http2 backlog=4096;
    root .;
    location = /protocol {{
        if ($http_authorization != "Bearer {secret}") {{ return 401; }}
        return 200 $server_protocol;
    }}
    location = /small {{ return 200 ""; }}
    location = /private {{
        if ($http_authorization != "Bearer {secret}") {{ return 401; }}
        return 200 "";
    }}
}}
"""
RELAY = """
upstream kept {{ server {address}:443; keepalive 16; keepalive_requests 10000000; }}
proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k; proxy_http_version 1.1;
server {{
    listen {address}:8080 backlog=4096;
    location / {{ proxy_pass http://{address}; }}
}}
server {{
    listen {address}:8444 ssl backlog=4096;
    location / {{ proxy_pass https://kept; proxy_set_header Connection ""; }}
}}
"""


class Rig:
    """Everything runs as the lab's unprivileged user. $TOKEN holds `SECRET`."""

    def __init__(self, user: User, network: Network, quick: bool) -> None:
        self.user = user
        self.network = network
        self.quick = quick
        user.env.update(TOKEN=SECRET, NODE_EXTRA_CA_CERTS=str(network.authority.path))

    def size(self, full: int, quick: int = 1) -> int:
        return quick if self.quick else full

    def run(self, command: Command, **options: Any) -> Result:
        return self.user.host(*command, timeout=120, **options).check()

    def _settings(self, secret: bool) -> Path:
        """One policy that bawn and srt both read."""
        settings: dict[str, Any] = {
            "network": {"allowedDomains": [HOST, "*.example.test"],
                        "deniedDomains": ["private.example.test"]},
            "filesystem": {"allowWrite": [str(self.user.workspace)],
                           "denyWrite": [str(self.user.workspace / "release")],
                           "denyRead": ["~/.ssh", "~/.aws", "~/.netrc"]},
        }
        if secret:
            settings["network"]["tlsTerminate"] = {}
            settings["credentials"] = {
                "envVars": [{"name": "TOKEN", "mode": "mask", "injectHosts": [HOST]}]}
        return self.user.settings(settings)

    def bawn(self, *flags: Argument) -> Command:
        """The words that go before a command."""
        return [paths.BAWN, "run", "--settings", self._settings(secret=False), *flags, "--"]

    def bawn_and_direct(self, *flags: Argument) -> dict[str, Command]:
        return {"bawn": self.bawn(*flags), "direct": []}

    def srt(self, secret: bool = False) -> dict[str, Command]:
        """The words for srt, under its name. It is empty if srt is not installed."""
        try:
            program = tools.npm("@anthropic-ai/sandbox-runtime") / "dist/cli.js"
            node = tools.conda("nodejs", "node")
        except tools.Missing as missing:
            print(f"  without srt: {missing}")
            return {}
        return {"srt": [node, program, "--settings", self._settings(secret), "--"]}

    @cached_property
    def _trap_floor(self) -> Path:
        program = self.user.outside / "trap_floor"
        self.run([tools.system("cc"), "-O2", "-D_GNU_SOURCE", "-pthread", "-o", program,
                  paths.SOURCE / "tests/probes/trap_floor.c"])
        return program

    def trap(self, mode: str) -> Command:
        """The words for a guard that checks nothing. trap_floor.c has the modes."""
        return [self._trap_floor, mode]

    def _nginx(self, name: str, site: str, port: int) -> Path:
        directory = self.user.outside / name
        config = self.user.write(directory / "nginx.conf", NGINX.replace("SITE", site).format(
            address=self.network.host(HOST)[0], identity=self.network.authority.issue(HOST),
            secret=SECRET))
        self.user.host_popen(tools.system("nginx"), "-p", directory, "-c", config, stderr=None)
        self.network.wait_for_port(HOST, port)
        return directory

    @cached_property
    def relay(self) -> str:
        """Starts a second nginx, which passes port 8080 on to the server's 80, and 8444 to 443."""
        self._nginx("relay", RELAY, 8080)
        return self.server

    @cached_property
    def server(self) -> str:
        """Starts nginx. /small is empty, /private wants the secret, /large is `large_size`.

        /protocol wants the secret and names the version of HTTP. Only port 8443 offers HTTP/2.
        """
        with (self._nginx("nginx", SERVER, 80) / "large").open("wb") as large:
            large.truncate(self.large_size)
        return HOST

    @property
    def large_size(self) -> int:
        return self.size(1024, 16) << 20

    @cached_property
    def repository(self) -> Path:
        """Commits 30,000 files of 4 KiB in 1,000 directories, and furnishes the home."""
        for number in range(self.size(30_000, 300)):
            self.user.write(f"tree/{number // 1500}/{number // 30}/file{number}.c",
                            f"int value_{number % 100:02} = compute(input);\n" * 132)
        self.user.write(".gitignore", ".env\n")
        for name in (".env", "tree/0/.env", "tree/0/5/.env"):
            self.user.write(name, f"PORT=3000\nAPI_KEY={SECRET}\n")
        for name, text in HOME_FILES.items():
            self.user.write(self.user.home / name, text)
        self.user.env["PATH"] = ":".join([*(f"{self.user.home}/{name}" for name in HOME_PATH),
                                          self.user.env["PATH"]])
        self.user.host_sh("git add tree .gitignore; git -c gc.auto=0 commit -qm tree; sync -f .")
        return self.user.workspace / "tree"

    def compare(self, contenders: dict[str, T], measure: Callable[[T], float],
                rounds: int) -> dict[str, float]:
        """Each contender's median. They take turns, so that drift falls on all alike."""
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        for turn in range(self.size(rounds)):
            for name in reversed(contenders) if turn % 2 else contenders:
                samples[name].append(measure(contenders[name]))
        return {name: statistics.median(values) for name, values in samples.items()}

    def milliseconds(self, command: Command) -> float:
        start = time.perf_counter()
        self.run(command)
        return (time.perf_counter() - start) * 1000

    def start_up(self, contenders: dict[str, Command]) -> dict[str, float]:
        """Milliseconds to run `true`. hyperfine times it, because Python's own fork is too slow."""
        report = self.user.outside / "hyperfine.json"

        def measure(name: str) -> float:
            runs = self.size(1 if name == "srt" else 20, 2)
            self.run([tools.system("hyperfine"), "--shell=none", "--warmup=1", f"--runs={runs}",
                      f"--export-json={report}", shlex.join(map(str, [*contenders[name], "true"]))])
            return float(json.loads(report.read_text())["results"][0]["median"]) * 1000

        return self.compare({name: name for name in contenders}, measure, rounds=15)

    def requests_per_second(self, prefix: Command, url: str, header: str, count: int,
                            at_once: int = 8) -> float:
        """By curl, timed from inside. The shell there expands `header`."""
        parallel = f"--parallel --parallel-max {at_once} --parallel-immediate" * (at_once > 1)
        script = (f'date +%s.%N; curl --no-progress-meter --http1.1 {parallel} '
                  f'-H "{header}" -w "%{{http_code}}\\n" "{url}?[1-{count}]"'
                  '; date +%s.%N')
        result = self.run([*prefix, "sh", "-c", script])
        start, *statuses, end = result.stdout.split()
        if statuses != ["200"] * count:
            raise AssertionError(f"{statuses.count('200')} of {count} requests succeeded: {result}")
        return count / (float(end) - float(start))

    def resident_mib(self, command: Command, program: str, field: str = "Pss") -> float:
        """Of all that `command` started but `program`, which prints a line and waits."""
        process = self.user.host_popen(*command, stderr=None)
        assert process.stdout
        if not process.stdout.readline():
            raise AssertionError(f"{command} ended early")
        time.sleep(0.3)
        total = sum(memory_kib(pid, field) for pid in family(process.pid)
                    if name_of(pid) != program)
        process.communicate(timeout=60)
        return total / 1024


def memory_kib(pid: int, field: str) -> int:
    try:
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split(f"{field}:")[1].split()[0])
    except ProcessLookupError:  # a zombie
        return 0
