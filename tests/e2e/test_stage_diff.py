"""bawn stage diff."""

import os
import pty
import random
import shutil

import pytest

from staging import changes, commit_files, snapshot, staged, unguarded


def test_git_apply_accepts_the_diff(bawn, workspace, outside):
    bawn.write(bawn.home / ".config/bawn/settings.json",
               {"filesystem": {"allowRead": [str(outside)]}})
    rng = random.Random(7)
    files = {"gone": "x\n", "mode": "x\n", "no newline": "a\nb", "crlf": "a\r\nb\r\n",
             "emptied": "x\n", "to-link": "x\n", "dir/inner": "x\n", "to-dir": "x\n"}
    for number in range(20):
        lines = [f"\t{rng.randrange(8)}\n" for _ in range(rng.randrange(60))]
        files[f"random{number}"] = "".join(lines)
        for _ in range(rng.randrange(8)):
            at = rng.randrange(len(lines) + 1)
            lines[at:at + rng.randrange(3)] = [f"-- {rng.randrange(8)}\n"] * rng.randrange(3)
        bawn.write(outside / f"edits/random{number}", "".join(lines))
    (workspace / "link").symlink_to("mode")
    commit_files(bawn, files)
    copy = shutil.copytree(workspace, outside / "copy", symlinks=True)
    staged(bawn, f"""cp {outside}/edits/* .; rm -r gone dir to-dir; chmod +x mode; : > emptied
        printf 'a\\nc' > 'no newline'; printf 'a\\r\\nc\\r\\n' > crlf; ln -sf mode to-link
        ln -sf crlf link; echo x > dir; mkdir to-dir; echo y > to-dir/y; : > empty
        echo x > 'quo"te'; echo x > "$(printf 'new\\nline')"; echo x > café
        git add -A; git commit -qm second; git remote add origin https://example.test/x""")
    patch = bawn("stage", "diff").check()
    assert patch.stderr == ""
    bawn.host("git", "apply", input=patch.stdout, cwd=copy).check()
    bawn("stage", "apply").check()
    assert snapshot(copy, skip=[".git"]) == snapshot(workspace, skip=[".git"])


def test_every_kind_of_change_is_shown(bawn):
    commit_files(bawn, {"gone": "x\n", "mode": "x\n", "text": "a\nb\n", "touched": "x\n"})
    staged(bawn, """rm gone; chmod 600 mode; ln -s text link; printf 'a\\0b' > binary
        printf 'a\\nc\\nd\\n' > text; touch touched; mkdir hollow; mkfifo pipe""")
    diff = bawn("stage", "diff").check().stdout
    for expected in ("deleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
                     "old mode 100644\nnew mode 100600\n", "new file mode 120000\n",
                     "Binary files /dev/null and b/binary differ\n", "# new directory hollow\n",
                     "@@ -1,2 +1,3 @@\n a\n-b\n+c\n+d\n"):
        assert expected in diff
    assert "touched" not in diff and "pipe" not in diff
    stat = bawn("stage", "diff", "--stat").check().stdout
    assert " text   |    3 ++-\n" in stat
    assert stat.endswith(" 6 files changed, 3 insertions(+), 2 deletions(-)\n")
    listed = changes(bawn)
    assert (listed["text"]["insertions"], listed["text"]["deletions"]) == (2, 1)
    assert listed["binary"]["binary"] and listed["link"]["new"]["type"] == "symlink"
    assert list(changes(bawn, "text")) == ["text"]


def test_what_may_run_outside_comes_first(bawn):
    commit_files(bawn, {"package.json": {"version": "1"}, "a/package.json": {"version": "1"}})
    staged(bawn, """echo x > aaa; echo x > z.sh; chmod +x z.sh; echo x > .envrc
        mkdir -p .github/workflows node_modules/.bin; echo x > .github/workflows/ci.yml
        cp z.sh node_modules/.bin; ln -s /etc/passwd out; ln -s aaa within
        echo '{"scripts": {"postinstall": "x"}}' > package.json
        echo '{"version": "2"}' > a/package.json""")
    assert list(changes(bawn)) == [
        ".envrc", ".github/workflows/ci.yml", "out", "package.json", "z.sh",
        "a/package.json", "aaa", "within", "node_modules/.bin/z.sh"]
    diff = bawn("stage", "diff").check().stdout
    assert diff.startswith("# .envrc may run outside later")
    assert "# z.sh may run outside later: new executable\n" in diff


@pytest.mark.parametrize("flags", [[], ["--stat"], ["--json"]])
def test_control_characters_are_escaped(bawn, flags):
    staged(bawn, r"""name=$(printf 'a\033[2J\nb')
        printf 'x\033]0;t\007 \r \302\233 \342\200\256\n' > "$name"; chmod +x "$name"
        git add -A; git -c user.name="$(printf 'e\033[8mvil')" commit -qm "$(printf 's\033[2J')"
        """)
    shown = bawn("stage", "diff", *flags).check().stdout
    assert "[2J" in shown and "vil" in shown
    assert not set(shown) & set("\x1b\x07\r\x9b\u202e")
    assert "x\x1b]0;t\x07" in bawn("stage", "diff", "--raw").stdout


@pytest.mark.parametrize("afterwards", ["true", "git gc -q"])
def test_commits_are_listed(bawn, afterwards):
    commit_files(bawn, {"file": "one\n"})
    bawn.host_sh("git checkout -qb old; git commit -q --allow-empty -m lost; git checkout -q main")
    staged(bawn, f"""git commit -q --allow-empty -m second; echo x > only-in-history
        git add -A; git commit -qm third; rm only-in-history; git branch -qD old; {afterwards}""")
    [repository] = bawn("stage", "diff", "--json").check().json()["repositories"]
    assert [(commit["subject"], commit["files"]) for commit in repository["commits"]] == [
        ("third", ["only-in-history"]), ("second", [])]
    assert [commit["subject"] for commit in repository["dropped"]] == ["lost"]
    assert {ref["name"]: ref["new"] for ref in repository["refs"]} == {
        "refs/heads/main": repository["commits"][0]["id"], "refs/heads/old": None}
    assert "third (lab)\n#       only-in-history\n" in bawn("stage", "diff").stdout


def test_nothing_from_the_stage_is_run(bawn, outside):
    commit_files(bawn, {"file": "one\n"})
    trap = bawn.write(outside / "trap", f"#!/bin/sh\ntouch {outside}/ran\n", mode=0o755)
    unguarded(bawn, f"""echo two > file; echo '* diff=x filter=x' > .gitattributes
        git add -A; git commit -qm second; cp {trap} git; cp {trap} .git/hooks/post-index-change
        for key in core.pager core.fsmonitor diff.external diff.x.textconv filter.x.clean
        do git config $key {trap}; done
        git status > /dev/null; rm {outside}/ran""")
    diff = bawn("stage", "diff", env={"PATH": ".:" + bawn.env["PATH"]}).check().stdout
    assert "second (lab)" in diff and f"# +\tfsmonitor = {trap}\n" in diff
    assert diff.startswith("# .git/config will not be applied")
    bawn("stage", "apply").check(1)
    bawn.host_sh("git status; git log -p")
    assert not (outside / "ran").exists()


def test_a_terminal_gets_a_pager_and_colour(bawn, outside):
    staged(bawn, "echo x > file")
    paged = outside / "paged"
    environment = {"PAGER": f"cat > {paged}", "TERM": "xterm"}
    bawn("stage", "diff", env=environment).check()
    assert not paged.exists()
    master, terminal = pty.openpty()
    try:
        bawn("stage", "diff", "--no-pager", env=environment, stdout=terminal).check()
        assert not paged.exists()
        bawn("stage", "diff", env=environment, stdout=terminal).check()
        assert "\x1b[32m+x\x1b[0m\n" in paged.read_text()
        bawn("stage", "diff", env={**environment, "NO_COLOR": "1"}, stdout=terminal).check()
        assert paged.read_text().endswith("\n+x\n")
    finally:
        os.close(master)
        os.close(terminal)
