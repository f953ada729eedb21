"""Finds the examples in the README, the docs and the manuals."""

import re
from dataclasses import dataclass

from lab import paths

PAGES = sorted(str(path.relative_to(paths.REAL_SOURCE))
               for pattern in ("*.md", "docs/**/*.md", "man/*.scd")
               for path in paths.REAL_SOURCE.glob(pattern))

FENCED = r"^[ \t]*```(?P<language>\w*)\n(?P<fenced>(?:.*\n)*?)[ \t]*```"
# In a manual, the indented text that follows a term has no empty line before it.
INDENTED = r"(?<=\n\n)(?P<indented>(?:%s.*\n)+)"


@dataclass(frozen=True)
class Example:
    page: str
    kind: str  # "command", "output", "diagram", or the language of a fenced block
    text: str

    def __str__(self):
        return f"{self.page}: {self.text.splitlines()[0]}"


def read(page):
    return (paths.REAL_SOURCE / page).read_text()


def _commands(block):
    """One for each line, but a line goes on after a backslash or within single quotes."""
    command = ""
    for line in block.splitlines(keepends=True):
        command += line
        bare = re.sub(r"('[^']*')|\s#.*", r"\1", command)
        if not line.endswith("\\\n") and bare.count("'") % 2 == 0:
            if bare.strip():
                yield bare.strip()
            command = ""
    assert not command, f"unfinished command: {command}"


def _in_block(page, language, block):
    if language not in ("", "sh"):
        return [Example(page, language, block)]
    if block.startswith("bawn: "):
        return [Example(page, "output", block)]
    if "──" in block:
        return [Example(page, "diagram", block)]
    if block.startswith(("{", '"')):
        return [Example(page, "json", block)]
    return [Example(page, "command", command) for command in _commands(block)]


def on(page):
    indent = "    " if page.endswith(".md") else "\t"
    found = []
    for match in re.finditer(f"{FENCED}|{INDENTED % indent}", read(page), re.M):
        block = match["fenced"] or re.sub(f"(?m)^{indent}", "", match["indented"] or "")
        found += _in_block(page, match["language"] or "", block)
    return found


def inline(page):
    """The code within a Markdown page's sentences and tables."""
    prose = re.sub(FENCED, "", read(page), flags=re.M)
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)]


ALL = [example for page in PAGES for example in on(page)]
