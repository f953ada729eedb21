"""`./dev lab [--root] [COMMAND...]`: a shell or one command in the lab, for trials by hand."""

import os
import signal
import sys

from . import linux, machine, namespace, paths
from .network import Network
from .user import User

HOSTS = ("allowed.test", "other.test")


def main(arguments: list[str]) -> int:
    if not namespace.entered():
        namespace.restart_inside(["-m", "lab", *arguments])
    as_root = arguments[:1] == ["--root"]
    if as_root and not machine.STARTED_BY_ROOT:
        sys.exit("lab: only root can use --root")
    account = machine.ROOT if as_root else machine.USER
    command = arguments[as_root:] or ["bash", "--norc"]
    network = Network(machine.build())
    for name in HOSTS:
        network.host(name, ipv6=True)
        network.http(name)
        network.https(name)
        network.tcp(name, 7)
    with linux.creating_files_as(account.uid, account.gid):
        user = User(account)
    env = {"PATH": f"{paths.BAWN.parent}:{paths.SYSTEM_PATH}", "TERM": os.environ.get("TERM"),
           "PS1": r"lab \w \$ "}
    signal.signal(signal.SIGINT, lambda number, _: None)
    status = user.host_popen(*command, env=env, stdin=None, stdout=None, stderr=None,
                             start_new_session=False).wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
