"""Python's package managers, for a user with settings and a token, with no path flags."""

import pytest

import registries
from lab import machine, tools
from registries import ALLOW, TOKEN, URL, downloads, sandboxed

INDEX = f"https://me:{TOKEN}@registry.test/simple"
PROJECT = """[project]
name = "project"
version = "1.0"
requires-python = ">=3.9"
dependencies = ["one"]
"""
USE = "python -c 'import one, two; one.main(); two.main()'"


@pytest.fixture
def index(bawn, net):
    bawn.env.update(SSL_CERT_FILE=str(machine.CA_BUNDLE), REQUESTS_CA_BUNDLE=str(machine.CA_BUNDLE),
                    PYTHONDONTWRITEBYTECODE="1")
    return registries.pypi(net)


def test_pip(bawn, index, home):
    bawn.write(home / ".config/pip/pip.conf",
               f"[global]\nindex-url = {INDEX}\ndisable-pip-version-check = true\n")
    install = "/usr/bin/python3 -m pip install -q --target"
    bawn.host_sh(f"{install} first one")
    with sandboxed(bawn):
        result = bawn.sh(f"{install} vendor one two && cd vendor && /usr/bin/python3{USE[6:]}",
                         *ALLOW).check()
    assert (result.stdout, result.stderr) == ("one\ntwo\n", "")


@pytest.fixture
def uv(bawn, index, home):
    bawn.env.update(PATH=registries.search_path(tools.conda("uv").parent),
                    UV_PYTHON="/usr/bin/python3")
    bawn.write(home / ".config/uv/uv.toml", f'[[index]]\nurl = "{INDEX}"\ndefault = true\n')


def test_uv(bawn, index, uv):
    bawn.write("pyproject.toml", PROJECT)
    bawn.host_sh("uv sync; rm -r .venv")
    assert index.requests[-1].headers["Authorization"]
    index.requests.clear()
    with sandboxed(bawn):
        result = bawn.sh(f"uv add two && uv run {USE}", *ALLOW).check()
    assert result.stdout == "one\ntwo\n" and "warning" not in result.stderr
    assert "refused" not in result.stderr
    assert set(downloads(index, ".whl")) == {"two-1.0-py3-none-any.whl"}


def test_uvx(bawn, index, uv, home):
    bawn.host_sh("uv tool install one")
    env = {"PATH": f"{home}/.local/bin:{bawn.env['PATH']}"}
    with sandboxed(bawn, env):
        result = bawn.sh("one && uvx two", *ALLOW, env=env).check()
    assert result.stdout == "one\ntwo\n" and "bawn:" not in result.stderr


def test_poetry(bawn, index, home):
    bawn.env.update(PATH=registries.search_path(tools.conda("poetry").parent))
    bawn.write(home / ".config/pypoetry/config.toml",
               "[keyring]\nenabled = false\n[virtualenvs.options]\nno-pip = true\n")
    bawn.write(home / ".config/pypoetry/auth.toml",
               f'[http-basic.lab]\nusername = "me"\npassword = "{TOKEN}"\n')
    bawn.write("pyproject.toml", PROJECT + "[tool.poetry]\npackage-mode = false\n"
               f'[[tool.poetry.source]]\nname = "lab"\nurl = "{URL}/simple/"\n')
    bawn.host_sh("poetry install")
    index.requests.clear()
    with sandboxed(bawn):
        bawn.sh("poetry install", *ALLOW).check()
        assert not downloads(index, ".whl")
        result = bawn.sh(f"poetry add two >&2 && poetry run {USE}", *ALLOW).check()
    assert result.stdout == "one\ntwo\n" and "refused" not in result.stderr
