"""A sandbox that stays up, with a shell that takes one line at a time."""

from typing import Any

from .user import Argument, User


class Running:
    def __init__(self, user: User, *flags: Argument, **options: Any) -> None:
        self.process = user.popen("run", *flags, "--", "sh", **options)
        self("true")

    def __call__(self, line: str) -> str:
        """What the line prints, on either stream."""
        assert self.process.stdin and self.process.stdout
        print(f"{{ {line}\n}} 2>&1 </dev/null; printf '\\n@\\n'", file=self.process.stdin,
              flush=True)
        printed = ""
        while (text := self.process.stdout.readline()) != "@\n":
            assert text, f"the sandbox ended after {printed!r}: {self.end()}"
            printed += text
        return printed[:-1]

    def end(self) -> str:
        """Returns the summary."""
        return str(self.process.communicate(timeout=60)[1])
