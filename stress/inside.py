"""The command in the sandbox. Each line of input is JSON, [METHOD, ARGUMENT...], and gets one."""

import contextlib
import errno
import functools
import hashlib
import http.client
import json
import os
import resource
import select
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

PATIENCE = 60


@functools.cache
def tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def outcome(action: Callable[[], object]) -> str:
    """"ok", or the name of the error."""
    try:
        action()
    except OSError as error:
        return errno.errorcode.get(error.errno or 0, type(error).__name__)
    return "ok"


def connect(host: str, port: int) -> socket.socket:
    """With TLS on port 443."""
    plain = socket.create_connection((host, port), PATIENCE)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tls().wrap_socket(plain, server_hostname=host) if port == 443 else plain


def request(stream: socket.socket, host: str, path: str) -> http.client.HTTPResponse:
    stream.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}\r\n"
                   f"Authorization: Bearer {os.getenv('TOKEN')}\r\n\r\n".encode())
    response = http.client.HTTPResponse(stream)
    response.begin()
    assert response.status == 200, response.status
    return response


class Work:
    def __init__(self) -> None:
        self.held: list[socket.socket] = []
        self.nothing = os.open(os.devnull, os.O_RDONLY)
        self.responses: list[http.client.HTTPResponse] = []
        self.waiters: list["subprocess.Popen[bytes]"] = []

    def write(self, path: str, size: int = 1) -> str:
        def action() -> None:
            with open(path, "wb") as file:
                file.write(b"x" * size)
        return outcome(action)

    def write_each(self, pattern: str, count: int) -> dict[str, int]:
        """How often each outcome came."""
        outcomes = [self.write(pattern.format(number)) for number in range(count)]
        return {name: outcomes.count(name) for name in set(outcomes)}

    def read_each(self, pattern: str, count: int) -> dict[str, int]:
        outcomes = [outcome(lambda: open(pattern.format(number), "rb").close())
                    for number in range(count)]
        return {name: outcomes.count(name) for name in set(outcomes)}

    def shell(self, script: str) -> int:
        return subprocess.call(script, shell=True, stdin=self.nothing, stdout=sys.stderr)

    def get(self, host: str, port: int = 80, path: str = "/small", times: int = 1) -> str:
        def action() -> None:
            with connect(host, port) as stream:
                for _ in range(times):
                    request(stream, host, path).read()
        return outcome(action)

    def get_each(self, pattern: str, count: int) -> int:
        return [self.get(pattern.format(number)) for number in range(count)].count("ok")

    def hold(self, host: str, port: int, count: int) -> int:
        """Opens connections, with a request on each, and returns how many are now held."""
        def action() -> None:
            with contextlib.ExitStack() as cleanup:
                stream = cleanup.enter_context(connect(host, port))
                request(stream, host, "/small").read()
                cleanup.pop_all()
            self.held.append(stream)
        for _ in range(count):
            outcome(action)
        return len(self.held)

    def use_held(self, host: str) -> int:
        return [outcome(lambda: request(stream, host, "/small").read())
                for stream in self.held].count("ok")

    def release(self) -> None:
        while self.held:
            self.held.pop().close()

    def half_close(self, host: str, port: int, sizes: list[int]) -> int:
        """How many replies were the digest of what was sent, 4,096 times."""
        def arrives(size: int) -> bool:
            data = os.urandom(size)
            with connect(host, port) as stream, stream.makefile("rb") as reply:
                stream.sendall(b"\0" + data)
                stream.shutdown(socket.SHUT_WR)
                return reply.read() == hashlib.sha256(b"\0" + data).digest() * 4096
        with ThreadPoolExecutor(20) as pool:
            return sum(pool.map(arrives, sizes))

    def begin_downloads(self, host: str, port: int, count: int) -> None:
        for _ in range(count):
            self.held.append(connect(host, port))
            self.responses.append(request(self.held[-1], host, "/"))

    def finish_download(self) -> str:
        return hashlib.sha256(self.responses.pop().read()).hexdigest()

    def upload_until_stuck(self, host: str, port: int, count: int, size: int) -> int:
        """Returns the bytes sent, once no connection has taken any for a while."""
        left = {connect(host, port): size for _ in range(count)}
        self.held += left
        poller = select.poll()
        for stream in left:
            stream.sendall(f"PUT / HTTP/1.1\r\nHost: {host}\r\n"
                           f"Content-Length: {size}\r\n\r\n".encode())
            stream.setblocking(False)
            poller.register(stream, select.POLLOUT)
        while any(left.values()) and poller.poll(300):
            for stream in left:
                with contextlib.suppress(BlockingIOError, ssl.SSLWantWriteError):
                    while left[stream]:
                        left[stream] -= stream.send(bytes(min(left[stream], 16384)))
        return size * count - sum(left.values())

    def wait_on(self, fifo: str) -> bool:
        """Starts a process that opens the FIFO for writing. Returns whether it is waiting."""
        waiter = subprocess.Popen(["sh", "-c", 'echo; exec 2>&-; echo line > "$0"', fifo],
                                  stdout=subprocess.PIPE)
        assert waiter.stdout
        with waiter.stdout:
            waiter.stdout.readline()
        time.sleep(0.01)
        self.waiters.append(waiter)
        return waiter.poll() is None

    def end_waiting(self, fifo: str) -> list[int]:
        """How many of those processes succeeded, and how many lines came."""
        with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            statuses = [waiter.wait(PATIENCE) for waiter in self.waiters]
            return [statuses.count(0), reader.read().count(b"line\n")]


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    work = Work()
    print(json.dumps("ready"), flush=True)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(work, method)(*arguments)), flush=True)


if __name__ == "__main__":
    main()
