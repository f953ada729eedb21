"""Following the summary's advice makes a real program succeed."""

import shlex

import pytest

from lab import tools

REPLACE_FROM_PYTHON = """import os, tempfile
fd, name = tempfile.mkstemp(dir='/srv/outside'); os.replace(name, '/srv/outside/old')"""
REPLACE_FROM_NODE = """const fs = require('fs'), to = '/srv/outside/old';
const name = to + '.' + require('crypto').randomInt(1e9);
fs.writeFileSync(name, 'x'); fs.renameSync(name, to)"""


def advised(result):
    return [word for line in result.stderr.splitlines() if "allow with: " in line
            for word in shlex.split(line.split("allow with: ")[1])]


@pytest.mark.parametrize("script", [
    f'python3 -c "{REPLACE_FROM_PYTHON}"', f'node -e "{REPLACE_FROM_NODE}"',
    "mktemp -p /srv/outside", "mktemp -d -p /srv/outside", "sed -i s/a/b/ /srv/outside/old",
    "perl -i -pe s/a/b/ /srv/outside/old || exit; grep b /srv/outside/old",
    "ln -sf target /srv/outside/old", "echo x >/srv/outside/old.$$ && mv /srv/outside/old.$$ new",
    "echo x >new && install new /srv/outside/old",
    "git init -q /srv/outside/repository",
    "mkdir -p d && echo x >d/f && tar c d | tar x -C /srv/outside",
    "echo 'int main(){}' | gcc -xc - -o /srv/outside/program",
    "python3 -m venv --without-pip /srv/outside/venv"], ids=lambda script: script[:24])
def test_one_round_of_advice_is_enough_and_names_nothing_temporary(bawn, outside, script):
    tools.system("node")
    bawn.write(outside / "old", "a\n")
    readable = "--allow-read", outside
    refused = bawn.sh(script, *readable)
    flags = advised(refused)
    assert refused.returncode != 0 and flags, refused
    assert "refused by" not in bawn.sh(script, *readable, *flags).check().stderr
    for path in flags[1::2]:
        assert path == str(outside) or path in script or (outside / path).exists(), flags


def test_advice_leads_on_when_a_program_stops_before_its_temporary_file(bawn, outside):
    script = "echo x >new && ar rc /srv/outside/a.a new"
    first = advised(bawn.sh(script, "--allow-read", outside))
    second = advised(bawn.sh(script, "--allow-read", outside, *first))
    assert first + second == ["--allow-write", f"{outside}/a.a", "--allow-write", str(outside)]
    bawn.sh(script, *second).check()


def test_a_name_that_the_user_typed_is_advised_alone(bawn, outside):
    refused = bawn.run("--allow-read", outside, "--", "touch", outside / "tmp-2027.log")
    assert advised(refused) == ["--allow-write", f"{outside}/tmp-2027.log"]


def test_a_probe_is_not_advised_and_the_real_refusal_is(bawn, outside):
    script = "for d in / ~ /srv; do touch $d/_tmp_$$_a1; mktemp -p $d; done; mkdir /srv/outside/d"
    refused = bawn.sh(script, "--allow-read", outside)
    assert advised(refused) == ["--allow-write", f"{outside}/d"]
    assert "_tmp_" not in refused.stderr.split("bawn: ", 1)[1]
