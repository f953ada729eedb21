"""Leaving the machine: the outer shell of namespaces, in which each test process makes its own.

    supervisor (on the machine; removes the scratch directory at the end)
      keeper (makes the namespaces)
        init (PID 1; when it ends, the kernel ends whatever a test left running)
          the command
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, NoReturn

from . import linux, paths

_SCRATCH_VARIABLE = "BAWN_LAB_SCRATCH"


def entered() -> bool:
    return _SCRATCH_VARIABLE in os.environ


def scratch() -> Path:
    """A directory on disk that lasts as long as the lab."""
    return Path(os.environ[_SCRATCH_VARIABLE])


def _fork_and_wait(body: Callable[[], int]) -> int:
    """Runs `body` in a child, reaping orphans meanwhile. Returns its status as a shell would."""
    child = os.fork()
    if child == 0:
        status = 125
        try:
            linux.die_with_parent()
            status = body()
        except OSError as error:
            print(f"lab: {error}", file=sys.stderr, flush=True)
        finally:
            os._exit(status)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    signal.signal(signal.SIGHUP, lambda number, _: os.kill(child, number))
    # The terminal sends this one to the command too, which decides what it means.
    signal.signal(signal.SIGINT, lambda number, _: None)
    while True:
        pid, raw = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(raw)
            return code if code >= 0 else 128 - code


def _enter_user_namespace() -> None:
    uid, gid = os.getuid(), os.getgid()
    try:
        linux.unshare(linux.CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    except OSError as error:
        raise OSError(f"no user namespace for an ordinary user ({error}); use sudo") from error
    linux.pass_capabilities(True)


def _run_in_namespaces(argv: list[str], env: dict[str, str]) -> int:
    def command() -> NoReturn:
        # nohup and a shell's `&` leave these ignored, and every program in a test would inherit it.
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        os.execve(argv[0], argv, env)

    def init() -> int:
        linux.mount("proc", "/proc", "proc")
        return _fork_and_wait(command)

    if os.getuid() != 0:
        _enter_user_namespace()
    linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWNET | linux.CLONE_NEWPID | linux.CLONE_NEWIPC)
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    return _fork_and_wait(init)


def restart_inside(python_arguments: list[str]) -> NoReturn:
    """Runs Python with these arguments in new namespaces and an empty environment, then exits."""
    directory = tempfile.mkdtemp(prefix="bawn-lab-", dir="/var/tmp")
    env = {
        name: value for name, value in os.environ.items()
        if name in ("TERM", "COLUMNS", "NO_COLOR") or name.startswith("BAWN_")
    }
    env.update({
        _SCRATCH_VARIABLE: directory,
        "BAWN_BUILD": str(paths.REAL_BUILD),
        "BAWN_TOOLS": str(paths.TOOLS),
        "HOME": str(paths.HOME),
        "LANG": "C.UTF-8",
        "PATH": paths.SYSTEM_PATH,
        "PYTEST_DEBUG_TEMPROOT": directory,  # the lab covers /tmp after pytest has used it
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPATH": str(paths.REAL_SOURCE / "tests"),
    })
    sys.stdout.flush()
    status = _fork_and_wait(lambda: _run_in_namespaces([sys.executable, *python_arguments], env))
    # Mounts made inside are not visible here, so these cannot reach the checkout.
    if os.getuid() != 0:
        subprocess.run(["chmod", "-R", "u+rwX", directory], check=False)
    subprocess.run(["rm", "-rf", "--one-file-system", directory], check=False)
    os._exit(status)
