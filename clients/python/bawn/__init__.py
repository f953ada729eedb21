"""Runs commands in a bawn sandbox, in the manner of `subprocess`."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import socket
import subprocess
import threading
from pathlib import Path
from typing import Any, Callable, Iterator, Literal, Mapping, Sequence, TypedDict, Union, get_args

__all__ = ["PROGRAM", "CompletedProcess", "Event", "Popen", "Question", "SandboxError", "run"]

PROGRAM = str(Path(__file__).with_name("prefix") / "bin/bawn")
_MOST_EVENTS = 10000


class Event(TypedDict, total=False):
    """The command chose the target, so escape it before you show it."""

    kind: str
    target: str
    outcome: str
    reason: str
    hint: str
    fix: str
    allow: str


class Question(TypedDict, total=False):
    id: int
    host: str
    port: int
    request: str


Answer = Literal["once", "run", "always", "no"]
Allowable = Literal["read", "write", "connect", "host-port", "publish", "ssh", "sign-commits"]
Word = Union[str, "os.PathLike[str]"]


class SandboxError(subprocess.SubprocessError):
    """bawn refused settings or a rule, or could not start the command."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(f"{message}; fix: {fix}" if fix else message)
        self.message, self.fix = message, fix


def _checked(answer: Answer) -> Answer:
    if answer not in get_args(Answer):
        raise SandboxError(f"{answer!r} is no answer", f"return one of {get_args(Answer)}")
    return answer


class _Base(subprocess.Popen):  # type: ignore[type-arg]
    """Python 3.8 cannot subscript this class."""


class Popen(_Base):
    """A command in a sandbox. It takes the keywords of `subprocess.Popen` too, but for
    `executable` and `pass_fds`.

    `settings` are as in bawn-settings(5), and `flags` are options of `bawn run`. The callbacks run
    one at a time on a thread of their own, and may call `allow` and `update`. If `on_question` is
    given, a host that no rule lists is asked about. `events` has the first 10,000.
    """

    def __init__(self, args: Word | Sequence[Word], *, settings: Mapping[str, Any] | None = None,
                 flags: Sequence[Word] = (), on_event: Callable[[Event], object] | None = None,
                 on_question: Callable[[Question], Answer] | None = None, shell: bool = False,
                 program: Word = PROGRAM, **options: Any) -> None:
        for name in ("executable", "pass_fds"):  # they would apply to bawn, and not to the command
            if options.pop(name, None):
                raise SandboxError(f"{name} is not supported")
        self.events: list[Event] = []
        self._on_event, self._on_question = on_event, on_question
        self._failure: BaseException | None = None
        self._replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._calls: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._requesting = threading.Lock()
        self._threads: list[threading.Thread] = []
        words = [args] if isinstance(args, (str, os.PathLike)) else list(args)
        self._control, theirs = socket.socketpair()
        with contextlib.ExitStack() as undo, theirs, open(os.memfd_create("settings"), "w") as file:
            undo.callback(self._control.close)
            json.dump(settings or {}, file, default=os.fspath)
            file.seek(0)
            super().__init__(
                [program, "run", "--quiet", f"--control-fd={theirs.fileno()}",
                 f"--settings-fd={file.fileno()}", *(["--ask"] if on_question else []), *flags,
                 "-c" if shell else "--", *words],
                pass_fds=(theirs.fileno(), file.fileno()), **options)
            undo.pop_all()
        self.args = args
        messages = self._receive()
        first: dict[str, Any] = next(messages, {})
        if first.get("type") != "hello":
            messages.close()  # type: ignore[attr-defined]
            complaint = self.communicate()[1] or "its standard error says why"
            raise SandboxError(**first.get("error", {
                "message": f"bawn did not take these flags: {os.fsdecode(complaint).strip()}"}))
        self._threads.append(threading.Thread(target=self._read, args=(messages,), daemon=True))
        if on_event or on_question:
            self._threads.append(threading.Thread(target=self._call_back, daemon=True))
        for thread in self._threads:
            thread.start()

    def allow(self, what: Allowable, value: Word | int = "true") -> None:
        """As `bawn allow WHAT VALUE`. A path is absolute."""
        self._request(type="allow", what=what, value=str(value))

    def update(self, network: Mapping[str, Any]) -> None:
        """Lays network rules over those that the run began with, in place of the last update."""
        self._request(type="update", network=network)

    def wait(self, timeout: float | None = None) -> int:
        """Raises what kept the command from starting, or what a callback raised."""
        status: int = super().wait(timeout)
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()
        failure, self._failure = self._failure, None
        if failure:
            raise failure
        return status

    def _receive(self) -> Iterator[dict[str, Any]]:
        with self._control, self._control.makefile("rb") as lines:
            with contextlib.suppress(ConnectionError):
                yield from map(json.loads, lines)

    def _read(self, messages: Iterator[dict[str, Any]]) -> None:
        for message in messages:
            if message["type"] in ("ok", "error"):
                self._replies.put(message)
            elif message["type"] == "exit" and "error" in message:
                self._failure = SandboxError(**message["error"])
            elif message["type"] == "event" and len(self.events) < _MOST_EVENTS:
                self.events.append(message["event"])
            if self._on_event or self._on_question:
                self._calls.put(message)
        self._replies.put({"type": "error", "message": "the run has ended", "fix": ""})
        self._calls.put(None)

    def _call_back(self) -> None:
        for message in iter(self._calls.get, None):
            answer: Answer = "no"
            try:
                if message["type"] == "event" and self._on_event:
                    self._on_event(message["event"])
                if message["type"] == "question" and self._on_question:
                    answer = _checked(self._on_question(message))  # type: ignore[arg-type]
            except Exception as failure:
                self._failure = self._failure or failure
            if message["type"] == "question" and self._on_question:
                with contextlib.suppress(SandboxError):  # it may have been settled meanwhile
                    self._request(type="answer", id=message["id"], answer=answer)

    def _request(self, **message: Any) -> None:
        with self._requesting:
            try:
                self._control.sendall(json.dumps(message).encode() + b"\n")
            except OSError:
                raise SandboxError("the run has ended") from None
            reply = self._replies.get()
        if reply["type"] == "error":
            raise SandboxError(reply["message"], reply["fix"])


class CompletedProcess(subprocess.CompletedProcess):  # type: ignore[type-arg]
    events: list[Event]


def run(args: Word | Sequence[Word], *, input: str | bytes | None = None,
        capture_output: bool = False, timeout: float | None = None, check: bool = False,
        **options: Any) -> CompletedProcess:
    """As `subprocess.run`, with the keywords of `Popen`."""
    if input is not None:
        options["stdin"] = subprocess.PIPE
    if capture_output:
        options.update(stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with Popen(args, **options) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except BaseException:
            process.kill()
            raise
    result = CompletedProcess(args, process.returncode, stdout, stderr)
    result.events = process.events
    if check:
        result.check_returncode()
    return result
