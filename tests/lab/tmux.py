"""A terminal that the test types at and reads, by tmux."""

import contextlib
import re
import shlex
import time

from . import tools
from .user import User
from .waiting import wait_for


class Terminal:
    """A window with an interactive shell in the workspace. The server ends with the user."""

    def __init__(self, user: User, name: str) -> None:
        self._user = user
        self._tmux = [str(tools.system("tmux")), "-u", "-S", str(user.outside / f"tmux-{name}")]
        user.host_popen(*self._tmux, "-D")
        start = [*self._tmux, "-N", "new", "-d", "-x", "200", "-y", "100", "PS1='$ ' sh"]
        wait_for(lambda: user.host(*start).returncode == 0)

    def close(self) -> None:
        self._user.host(*self._tmux, "kill-server").check()

    def screen(self) -> str:
        return self._user.host(*self._tmux, "capture-pane", "-pJ", "-S", "-500").check().stdout

    def press(self, *keys: str) -> None:
        self._user.host(*self._tmux, "send-keys", *keys).check()

    def type(self, text: str) -> None:
        """Enter follows after a pause, or programs take it for part of a paste."""
        self.press("-l", text)
        self.expect(re.escape(text[-20:]))
        time.sleep(0.3)
        self.press("Enter")

    def confirm(self, question: str) -> None:
        """Codex drops a key that comes just after it has drawn a screen, so this presses again."""
        self.expect(question)
        for _ in range(10):
            time.sleep(0.3)
            self.press("Enter")
            with contextlib.suppress(TimeoutError):
                wait_for(lambda: not re.search(question, self.screen()), timeout=3)
                return
        raise AssertionError(f"{question!r} stays in:\n{self.screen().strip()}")

    def start(self, *words: object) -> None:
        self.type(shlex.join(map(str, words)))

    def expect(self, pattern: str) -> "re.Match[str]":
        try:
            found = wait_for(lambda: re.search(pattern, self.screen()), timeout=60)
        except TimeoutError:
            raise AssertionError(f"no {pattern!r} in:\n{self.screen().strip()}") from None
        assert found
        return found
