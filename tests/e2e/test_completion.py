"""Each shell's completion offers what `--help` lists, and the manuals describe all of it."""

import re

import pytest

from lab import paths, tools

SCRIPTS = paths.SOURCE / "packaging/completion"
OFFER = "offer:"

BASH = f"""
source /usr/share/bash-completion/bash_completion
source {SCRIPTS}/bawn.bash
COMP_LINE=$1 COMP_POINT=${{#1}}
read -ra COMP_WORDS <<<"${{1//=/ = }}"
[[ $1 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
_bawn bawn
printf '{OFFER}%s\\n' "${{COMPREPLY[@]}}"
"""

FISH = f"""
source {SCRIPTS}/bawn.fish
printf '{OFFER}%s\\n' (complete -C $argv[1] | string split -f1 \\t)
"""

# zsh completes only in its line editor, so a second zsh is typed at. It reports each line's buffer
# after Tab, which is enough when there is one match.
ZSH = f"""
mkdir -p ~/functions && cp {SCRIPTS}/bawn.zsh ~/functions/_bawn
cat >~/.zshrc <<'END'
fpath=(~/functions /usr/share/zsh/functions/**/*(/))
autoload -U compinit && compinit -u -C
report() {{ print -rl -- '' "{OFFER}${{${{(z)BUFFER}}[-1]}}" "the end"; }}
zle -N report && bindkey '^T' report
PS1='ready> '
END
zmodload zsh/zpty
zpty inner zsh -d -i
zpty -r inner output '*ready> *'
zpty -w -n inner "$1"$'\\t\\C-t'
zpty -r inner output '*the end*'
print -r -- $output
zpty -d inner
"""

COMMANDS = {"bash": ["-c", BASH, "bash"], "fish": ["--no-config", "-c", FISH],
            "zsh": ["-fc", ZSH, "zsh"]}

CASES = {
    "bawn ru": "run",
    "bawn run --allow-wr": "--allow-write",
    "bawn run --read-only --settings not": "notes.json",
    "bawn run --settings=not": "notes.json",
    "bawn run --workspace no": "nook",
    "bawn run --from cl": "claude",
    "bawn run --profile unatt": "unattended",
    "bawn run --allow-host a.test -- whoam": "whoami",
    "bawn run --env A=b cat note": "notes.json",
    "bawn stage dis": "discard",
    "bawn stage diff --js": "--json",
}


@pytest.mark.parametrize("shell", COMMANDS)
def test_completion(bawn, shell):
    bawn.write("notes.json")
    bawn.write("nook/file")
    for line, expected in CASES.items():
        result = bawn.host(tools.system(shell), *COMMANDS[shell], line,
                           env={"PATH": f"{paths.BAWN.parent}:/usr/bin", "TERM": "dumb"})
        offers = re.findall(rf"^{OFFER}(?:--\w+=)?(\S+?)/?\s*$", result.stdout, re.MULTILINE)
        assert set(offers) == {expected}, f"{line}: {result.stdout!r} {result.stderr!r}"


def manual(name):
    return "".join(page.read_text() for page in paths.SOURCE.glob(f"man/{name}.?.scd"))


def offered(bawn, *words):
    answer = bawn.host(paths.BUILD / "libexec/bawn/complete", bawn.executable, *words).check()
    return {line.split("\t")[0] for line in answer.stdout.splitlines()[1:]}


def test_every_command_and_option_is_in_a_manual(bawn):
    commands = offered(bawn, "")
    assert {"run", "why"} <= commands
    # The options that every policy command shares are described once.
    shared = manual("bawn-settings") + manual("bawn-policy")
    missing = [command for command in commands if f"*bawn-{command}*(1)" not in manual("bawn")]
    for command in commands:
        options = offered(bawn, command, "-")
        assert options, f"bawn {command} --help lists no options"
        text = manual(f"bawn-{command}") + shared
        missing += [f"{command} {option}" for option in options - {"-h", "--help"}
                    if not re.search(rf"(?<![\w-]){option}(?![\w-])", text)]
    assert not missing, ", ".join(missing)
