"""Real git, ssh and database servers on the lab's hosts. They run as the user, outside."""

import os
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Callable

from . import tools
from .http import Handler, Request, Response
from .network import Network, Server
from .user import User
from .waiting import wait_for

SSHD_CONFIG = """
ListenAddress {address}
HostKey {directory}/host_key
AuthorizedKeysFile {directory}/authorized_keys
PidFile none
StrictModes no
UsePAM no
"""


def bare_repository(user: User, name: str, files: dict[str, str]) -> Path:
    """OUTSIDE/git/NAME.git, with one commit of these files on main."""
    source = user.outside / "sources" / name
    for path, content in files.items():
        user.write(source / path, content)
    bare = user.outside / "git" / f"{name}.git"
    user.host_sh(f"git init -q; git add .; git commit -qm first; git clone -q --bare . {bare}",
                 cwd=source)
    return bare


def git_handler(user: User) -> Handler:
    """Serves every `bare_repository` at /NAME.git, for fetch and push."""
    def handle(request: Request) -> Response:
        path, _, query = request.path.partition("?")
        result = user.host("git", "http-backend", input=request.body, env={
            "GIT_PROJECT_ROOT": user.outside / "git", "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": user.name, "REQUEST_METHOD": request.method, "PATH_INFO": path,
            "QUERY_STRING": query, "CONTENT_TYPE": request.headers["Content-Type"],
            "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"]})
        head, _, body = os.fsencode(result.stdout).partition(b"\r\n\r\n")
        headers = dict(BytesHeaderParser().parsebytes(head))
        return Response(body, int(headers.pop("Status", "200")[:3]), headers)

    return handle


def git_over_https(user: User, network: Network, name: str) -> Server:
    return network.https(name, git_handler(user))


def ssh_server(user: User, network: Network, name: str) -> None:
    """Starts sshd on port 22, and fills ~/.ssh with a key that it accepts and with its own."""
    directory = user.outside / "sshd"
    config = user.write(directory / "config",
                        SSHD_CONFIG.format(address=network.host(name)[0], directory=directory))
    user.host_sh(f"""
        mkdir -m 700 ~/.ssh
        ssh-keygen -q -t ed25519 -N '' -f host_key
        ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
        cp ~/.ssh/id_ed25519.pub authorized_keys
        echo "{name} $(cat host_key.pub)" >~/.ssh/known_hosts
        printf 'BatchMode yes\\nKexAlgorithms curve25519-sha256\\n' >~/.ssh/config
    """, cwd=directory)
    user.host_popen(tools.system("sshd"), "-D", "-e", "-f", config, stderr=None)
    network.wait_for_port(name, 22)


def ssh_agent(user: User) -> None:
    """Starts one that holds the key of `ssh_server`, and names it in the user's variables."""
    socket = user.outside / "agent"
    user.host_popen(tools.system("ssh-agent"), "-D", "-a", socket)
    user.env["SSH_AUTH_SOCK"] = str(socket)
    wait_for(lambda: user.host("ssh-add").returncode == 0)


def browser(user: User) -> Callable[[], list[str]]:
    """Gives the user a browser. The result lists the URLs that it was opened with."""
    urls = user.write(user.outside / "opened")
    program = user.write(user.outside / "browser", f'#!/bin/sh\necho "$1" >>{urls}\n', 0o755)
    user.env["BROWSER"] = str(program)
    return lambda: urls.read_text().splitlines()


def postgres_server(user: User, network: Network, *names: str) -> None:
    """Starts PostgreSQL on port 5432 of each name. The user needs no password for `postgres`."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        raise tools.Missing("PostgreSQL is missing: run ./dev deps")
    data = user.outside / "postgres"
    user.host(initdb, "--no-sync", "--auth=trust", "--no-locale", data).check()
    user.write(data / "pg_hba.conf", "host all all all trust\n")
    addresses = ",".join(network.host(name)[0] for name in names)
    # With mmap it leaves nothing in /dev/shm when it is killed.
    user.host_popen(initdb.with_name("postgres"), "-D", data, "-h", addresses, "-k", "", "-F",
                    "-c", "dynamic_shared_memory_type=mmap", stderr=None)
    user.host_sh(f"for try in $(seq 300); do pg_isready -h {names[0]} && exit; sleep 0.1; done; "
                 "exit 1")
