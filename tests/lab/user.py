"""Someone at a terminal: a fake home, a git workspace, and ways to run programs."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from . import machine, paths
from .waiting import SLOWDOWN

TIMEOUT = 60 * SLOWDOWN
Argument = str | bytes | int | Path
Changes = Mapping[str, str | Path | None]

GIT_CONFIG = """[user]
\tname = lab
\temail = lab@example.test
[init]
\tdefaultBranch = main
"""


@dataclass(frozen=True, repr=False)
class Result:
    """Text is UTF-8; other bytes survive as surrogates, and `os.fsencode` gives them back."""

    args: list[str]
    returncode: int
    stdout: str
    stderr: str

    def __repr__(self) -> str:
        return (f"<{shlex.join(self.args)[:500]}: status {self.returncode}, "
                f"stdout {self.stdout[-2000:]!r}, stderr {self.stderr[-4000:]!r}>")

    def check(self, status: int = 0) -> "Result":
        if self.returncode != status:
            raise AssertionError(f"expected status {status}: {self}")
        return self

    @property
    def other_stderr(self) -> str:
        """Without the line that follows any failure."""
        return re.sub(r"(?m)^bawn: the command failed; the sandbox had .*\n", "", self.stderr)

    def json(self) -> Any:
        return json.loads(self.stdout)


class User:
    """Runs programs as one account, in the workspace, with nothing but `env` for environment.

    Every method that starts a program takes `env` (changes to it; None removes a variable), `cwd`
    (relative to the workspace) and the other keywords of `subprocess.Popen`. Those that wait also
    take `input` and `timeout`.
    """

    home = paths.HOME
    workspace = paths.WORKSPACE
    outside = paths.OUTSIDE  # the account can write here; a sandbox does not see it by default
    executable = paths.BAWN
    lacks = os.environ.get("BAWN_WITHOUT")  # what bawn's machine lacks; see tests/probes/without.c

    def __init__(self, account: machine.Account) -> None:
        self.name, self.uid, self.gid = account.name, account.uid, account.gid
        self.env = {"HOME": str(self.home), "LANG": "C.UTF-8", "PATH": paths.SYSTEM_PATH,
                    "USER": self.name, "LOGNAME": self.name}
        self._started: list["subprocess.Popen[Any]"] = []
        for directory in (self.home, self.workspace, self.outside):
            directory.mkdir()
        self.write(self.home / ".gitconfig", GIT_CONFIG)
        self.host("git", "init", "-q").check()

    def __call__(self, *args: Argument, **options: Any) -> Result:
        """`bawn ARGS`."""
        return self.host(self.executable, *args, **options)

    def run(self, *args: Argument, **options: Any) -> Result:
        """`bawn run ARGS`."""
        return self("run", *args, **options)

    def sh(self, script: str, *flags: Argument, **options: Any) -> Result:
        """`bawn run FLAGS -- sh -c SCRIPT`."""
        return self.run(*flags, "--", "sh", "-c", script, **options)

    def python(self, code: str, *flags: Argument, **options: Any) -> Result:
        """`bawn run FLAGS -- python3 -c CODE`."""
        return self.run(*flags, "--", "/usr/bin/python3", "-c", code, **options)

    def popen(self, *args: Argument, **options: Any) -> "subprocess.Popen[Any]":
        """Starts `bawn ARGS`, as `host_popen` does."""
        return self.host_popen(self.executable, *args, **options)

    def host(self, *args: Argument, input: str | bytes | None = None, timeout: float = TIMEOUT,
             **options: Any) -> Result:
        """Runs any program outside the sandbox."""
        options.setdefault("stdin", subprocess.DEVNULL if input is None else subprocess.PIPE)
        process = self.host_popen(*args, text=False, **options)
        try:
            out, err = process.communicate(None if input is None else os.fsencode(input), timeout)
        except subprocess.TimeoutExpired as late:
            _end(process)
            raise TimeoutError(f"{late}: stdout {late.stdout!r}, stderr {late.stderr!r}") from None
        self._started.remove(process)
        return Result(_words(args), process.returncode, os.fsdecode(out or b""),
                      os.fsdecode(err or b""))

    def host_sh(self, script: str, **options: Any) -> Result:
        """Runs a script outside the sandbox. Every command in it must succeed."""
        return self.host("sh", "-ec", script, **options).check()

    def host_popen(self, *args: Argument, env: Changes | None = None, cwd: str | Path = ".",
                   **options: Any) -> "subprocess.Popen[Any]":
        """Starts a program in a new session, with three text pipes. `close` ends it."""
        settings: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE,
                                    "stderr": subprocess.PIPE, "text": True,
                                    "start_new_session": True}
        if machine.STARTED_BY_ROOT:
            settings.update(user=self.uid, group=self.gid, extra_groups=[])
        changed = dict([*self.env.items(), *(env or {}).items()])
        if self.lacks and args[0] == self.executable:
            args = (self.probe("without"), self.lacks, *args)
        process = subprocess.Popen(
            _words(args), cwd=self.workspace / cwd, **{**settings, **options},
            env={name: str(value) for name, value in changed.items() if value is not None})
        self._started.append(process)
        return process

    def write(self, path: str | Path, content: Any = "", mode: int | None = None) -> Path:
        """Writes text, bytes or JSON, making parents. A relative path starts at the workspace."""
        target = self.workspace / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(
            os.fsencode(content if isinstance(content, (str, bytes)) else json.dumps(content)))
        if mode is not None:
            target.chmod(mode)
        return target

    def settings(self, content: Any) -> Path:
        """A new file outside the workspace, for `--settings`."""
        return self.write(Path(tempfile.mkdtemp(dir=self.outside), "settings.json"), content)

    def own_home(self) -> Path:
        """Where bawn keeps the home of the one workspace that has had a run."""
        [found] = (self.home / ".local/state/bawn/homes").glob("*/home")
        return found

    @staticmethod
    def probe(name: str) -> Path:
        """The program built from tests/probes/NAME.c."""
        return paths.PROBES / name

    def close(self) -> None:
        for process in self._started:
            _end(process)
        # Moved first, so that the next user starts clean even if a file cannot be removed.
        trash = Path(tempfile.mkdtemp(prefix=".trash-", dir=paths.ROOT))
        for directory in (self.home, self.outside):
            directory.rename(trash / directory.name)
        with contextlib.suppress(RecursionError):
            shutil.rmtree(trash, ignore_errors=True)


def _words(args: tuple[Argument, ...]) -> list[str]:
    return [str(arg) if isinstance(arg, int) else os.fsdecode(arg) for arg in args]


def _end(process: "subprocess.Popen[Any]") -> None:
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait(timeout=TIMEOUT)
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe:
            with contextlib.suppress(OSError):
                pipe.close()
