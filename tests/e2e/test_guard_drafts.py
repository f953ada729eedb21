"""A file that is judged by content reads back at once, and refused content is never lost."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.guarded import words

ALIAS = "st = status"
COPY_TREE = "python3 -c 'import shutil; shutil.copytree(\"sub\", \"new\")'"


def holders(workspace):
    return sorted(str(path.relative_to(workspace)) for path in workspace.rglob("config*")
                  if ALIAS in path.read_text())


@pytest.mark.parametrize("script, kept", [
    ("mv sub /tmp/s && mv /tmp/s sub", ["sub/.git/config.refused"]),
    ("cp -a sub new && rm -rf sub", ["sub/.git/config"]),
    (f"{COPY_TREE} && rm -rf sub", ["sub/.git/config"]),
    ("mkdir new; tar -C sub -c . | tar -C new -x && rm -rf sub",
     ["new/.git/config.refused", "sub/.git/config"])])
def test_a_refused_copy_fails_and_keeps_the_content(bawn, workspace, script, kept):
    bawn.host_sh("git init -q sub; git -C sub config user.name Someone")
    bawn.sh(script).check()
    bawn.host_sh("if test -d new; then mv new sub; fi; git -C sub config user.name; "
                 "git -C sub config alias.st status")
    result = bawn.sh(script)
    assert result.returncode in (1, 2) and "alias.st" in result.stderr
    assert holders(workspace) == kept


def test_content_that_is_refused_after_the_close_is_kept(bawn, workspace):
    write = f"printf '[alias]\\n{ALIAS}\\n' > new/.git/config"
    result = bawn.sh(f"mkdir -p new/.git; {write}; {write}")
    assert holders(workspace) == ["new/.git/config.refused", "new/.git/config.refused-2"]
    assert "config.refused" in result.stderr and not (workspace / "new/.git/config").exists()


def test_an_allowed_file_reads_back_at_once(bawn):
    assert words(bawn, """
        good = 0
        for number in range(200):
            os.makedirs(f"{number}/.git")
            with open(f"{number}/.git/config", "w") as file:
                file.write(f"[user]\\nname = {number}\\n")
            good += open(f"{number}/.git/config").read() == f"[user]\\nname = {number}\\n"
        print(good)
        """) == ["200"]


def test_an_open_draft_is_read_and_shared_like_a_file(bawn, workspace):
    result = bawn.sh("""mkdir -p new/.git; cd new/.git; exec 3>>config 4>>config
        echo '[user]' >&3; echo 'name = a' >&4; exec 4>&-
        echo 'email = b' >>config; exec 3>&-; cat config
        mkdir -p ../../open/.git; cd ../../open/.git; exec 3>config; echo '[core]' >&3; cat config
        """).check()
    assert result.stdout == "[user]\nname = a\nemail = b\n[core]\n" and result.stderr == ""


@pytest.mark.parametrize("sandboxes", [1, 4])
def test_a_draft_that_was_opened_again_reads_back_at_once(bawn, sandboxes):
    def count_lines(name):
        return bawn.sh(f"""for i in $(seq 150); do (mkdir -p {name}-$i/.git; cd {name}-$i/.git
            exec 3>>config; echo '[user]' >&3; echo 'name = a' >>config; exec 3>&-
            wc -l <config); done""").check().stdout

    with ThreadPoolExecutor(sandboxes) as pool:
        assert list(pool.map(count_lines, range(sandboxes))) == ["2\n" * 150] * sandboxes


def test_a_copy_keeps_its_times(bawn, workspace):
    bawn.sh("git init -q sub; touch -d @5 sub/.git/config; cp -a sub new").check()
    assert (workspace / "new/.git/config").stat().st_mtime == 5
