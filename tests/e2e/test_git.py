"""git works inside, and nothing that it would run outside can be planted."""

import json
import os
import shutil
import tempfile

import pytest

from lab import tools
from writes import outcomes, write_each

SHAPE = "mkdir {0}/objects {0}/refs; echo 'ref: refs/heads/main' > {0}/HEAD"


@pytest.fixture
def committed(bawn):
    bawn.host_sh("mkdir src; echo 1 > src/a; git add -A; git commit -qm one")


def works(bawn, script, *flags, **options):
    """Every command succeeds, and nothing is refused on the way."""
    result = bawn.run(*flags, "--", "sh", "-ec", script, **options).check()
    assert "refused by the sandbox" not in result.stderr, result
    return result


def config(bawn, key, cwd="."):
    return bawn.host("git", "config", "--local", key, cwd=cwd).stdout.strip()


def test_everyday_commands(bawn, workspace, both_users):
    result = works(bawn, """
        echo u > untracked; git add -A; git commit -qm first; echo v > other; git stash -uq
        git stash pop -q; git config user.name 'A B'; git init -q --bare remote.git
        git remote add origin remote.git; git push -qu origin main; git checkout -qb topic
        for n in 1 2; do echo $n > f$n; git add f$n; git commit -qm $n; done
        GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi main; git rebase -x true main
        git branch -m renamed; git remote rename origin up; git gc -q
        git clone -q remote.git clone; git -C clone pull -q; git -C clone sparse-checkout set a
        cp -a clone copy; git -C copy log --oneline; mv copy moved; git init -q --shared fresh
        git init -q; rm -rf clone moved fresh""")
    assert "bawn:" not in result.stderr
    assert config(bawn, "branch.main.remote") == "up"
    assert config(bawn, "user.name") == "A B"
    bawn.host("git", "fsck").check()
    assert not [name for name in os.listdir(workspace / ".git") if "bawn" in name]


def test_commit_from_a_subdirectory_and_a_linked_worktree(bawn, committed, outside):
    bawn.host("git", "worktree", "add", "-q", outside / "tree").check()
    script = "echo 2 > new; git add new; git commit -qm two"
    works(bawn, script, cwd="src")
    works(bawn, script, cwd=outside / "tree")
    for branch in ("main", "tree"):
        assert bawn.host("git", "rev-list", "--count", branch).stdout == "2\n"
    hook = bawn.workspace / ".git/hooks/pre-commit"
    assert write_each(bawn, [hook, "f"], cwd=outside / "tree")[0] == ["f"]


def test_worktrees(bawn, committed):
    works(bawn, """git worktree add -q one; git -C one commit -q --allow-empty -m two
        git worktree move one two; git worktree add -q gone; git worktree remove gone
        git worktree add -q /tmp/scratch; git worktree repair""")
    assert bawn.host("git", "log", "-1", "--format=%s", cwd="two").stdout == "two\n"


def test_submodules(bawn, workspace):
    bawn.write(bawn.home / ".config/bawn/settings.json", {"filesystem": {"allowRead": ["~/lib"]}})
    bawn.host_sh("""git config --global protocol.file.allow always; git init -q ~/lib
        cd ~/lib; echo 1 > f; git add f; git commit -qm lib""")
    works(bawn, """git submodule -q add ~/lib deps/lib; git commit -qm sub
        git clone -q --recurse-submodules . again; test -f again/deps/lib/f; rm -rf again
        git submodule -q deinit deps/lib; git submodule -q update --init; git mv deps/lib lib
        git clone -q ~/lib plain; git submodule -q add ~/lib plain; git submodule absorbgitdirs""")
    works(bawn, "echo 2 > f; git commit -qam two", cwd="lib")
    assert bawn.host("git", "log", "-1", "--format=%s", cwd="lib").stdout == "two\n"
    assert (workspace / "plain/.git").is_file()
    assert write_each(bawn, [".git/modules/deps/lib/hooks/pre-commit", "f"])[0] == ["f"]


def test_git_lfs(bawn, workspace):
    tools.system("git-lfs")
    works(bawn, """git lfs install --local; git lfs track '*.bin'; echo data > a.bin; git add -A
        git commit -qm big; git init -q --bare .git/r.git; git remote add o "file://$PWD/.git/r.git"
        git push -q o main; rm a.bin; git checkout -q a.bin; git lfs update
        mkdir copy; cp -a .git copy""")
    hook = workspace / ".git/hooks/pre-push"
    assert "git lfs pre-push" in hook.read_text() and os.access(hook, os.X_OK)
    copy = workspace / "copy/.git/hooks/pre-push"
    assert (copy.read_text(), copy.stat().st_mode) == (hook.read_text(), hook.stat().st_mode)
    assert bawn.host("git", "show", "HEAD:a.bin").stdout.startswith("version ")
    bawn.sh("echo 'touch planted' >> .git/hooks/pre-push").check(2)
    result = bawn.sh("echo 'touch planted' > x; cp x .git/hooks/pre-push")
    assert "planted" not in hook.read_text() and "pre-push" in result.stderr


def test_hooks_and_programs_cannot_be_planted(bawn, workspace):
    before = (workspace / ".git/config").read_text()
    steps = {"git init -q a/b; git init -q --bare bare; echo x > f": True}
    for repository in (".git", "a/b/.git", "bare"):
        steps |= {step.format(repository): False for step in (
            "echo x > {}/hooks/pre-commit", "echo x > {}/hooks/post-merge",
            "cd {}/hooks; mv pre-commit.sample pre-commit", "ln f {}/hooks/pre-push",
            "ln -s ../../f {}/hooks/update", "echo '[core]fsmonitor=x' >> {}/config",
            "git --git-dir={} config core.fsmonitor x", "git --git-dir={} config include.path x",
            "git --git-dir={} remote add e 'ext::sh -c x'", "ln {}/config second",
            "git config -f {}/config.worktree core.pager x", "ln -sf ../f {}/config")}
        steps[f"echo x > {repository}/hooks/new.sample"] = True
    steps |= {"mv .git away": False, "mv .git/hooks away": False, "rm .git/config": False,
              "mkdir h; echo x > h/pre-commit; rm -r bare/hooks": True,
              "mv h bare/hooks": False, "ln -s ../h bare/hooks": False}
    assert outcomes(bawn, list(steps)) == steps
    assert (workspace / ".git/config").read_text() == before
    assert all(p.suffix == ".sample" for p in workspace.glob("**/hooks/*"))


@pytest.mark.parametrize("content, allowed", [
    ("mkdir d/hooks; echo x > d/hooks/pre-commit", False),
    ("echo '[core]fsmonitor=x' > d/config", False),
    ("ln -s ../f d/config", False),
    ("mkdir d/hooks; echo x > d/hooks/a.sample; echo '[user]name=a' > d/config", True)])
def test_a_directory_that_becomes_a_repository_is_judged_whole(bawn, workspace, content, allowed):
    steps = {f"mkdir d sub; {content}; cp -a d e; cp -a d g": True, SHAPE.format("d"): allowed,
             "mv e sub/.git": allowed, "mkdir g/objects g/refs g/worktrees": allowed}
    assert outcomes(bawn, list(steps)) == steps
    assert (workspace / "d/HEAD").exists() == (workspace / "sub/.git").exists() == allowed


def test_pointers_must_name_a_guarded_directory(bawn, committed, workspace):
    result = bawn.sh("""git init -q --bare good.git; git init -q --bare /tmp/r
        mkdir a b c d e plain; git worktree add -q tree
        echo 'gitdir: ../good.git' > a/.git; echo 'gitdir: /tmp/r' > b/.git
        echo 'gitdir: ../plain' > c/.git; ln -s /tmp/r d/.git
        echo 'gitdir: /tmp/r' > p; mv p e/.git
        echo ../plain > .git/commondir; echo ../../../plain > .git/worktrees/tree/commondir
        mv .git/worktrees/tree plain/w; mv .git/worktrees plain/x
        echo 'gitdir: /tmp/r' > tree/.git""")
    assert [d for d in "abcde" if os.path.lexists(workspace / d / ".git")] == ["a"], result
    assert (workspace / "a/.git").read_text() == "gitdir: ../good.git\n"
    assert not (workspace / ".git/commondir").exists() and not os.listdir(workspace / "plain")
    assert bawn.host("git", "log", "--format=%s", cwd="tree").stdout == "one\n"
    assert f"{workspace}/b/.git" in result.stderr


def test_kept_descriptors_and_mappings_reach_only_the_old_file(bawn, workspace):
    bawn.python("""if True:
        import mmap, os
        def keep(path):
            fd = os.open(path, os.O_RDWR | os.O_CREAT)
            os.write(fd, b"[user]\\nname = kept-for-a-while\\n")
            return fd, mmap.mmap(fd, 0)
        for directory in "shaped/objects", "shaped/refs", "moved", "sub":
            os.makedirs(directory)
        kept = [keep(".git/config.lock"), keep("shaped/config"), keep("moved/config")]
        os.link("shaped/config", "second")
        os.rename(".git/config.lock", ".git/config")
        open("shaped/HEAD", "w").close()
        os.rename("moved", "sub/.git")
        open("second", "a").write("[core]fsmonitor=x")
        for fd, mapping in kept:
            mapping[:17] = b"[core]fsmonitor=x"
            os.write(fd, b"[core]fsmonitor=x")""").check()
    for path in (".git/config", "shaped/config", "sub/.git/config"):
        assert (workspace / path).read_text() == "[user]\nname = kept-for-a-while\n"


def test_a_repository_cannot_be_completed_while_a_hook_is_written(bawn, workspace):
    bawn.python("""if True:
        import os, threading
        def make(path):
            barrier.wait()
            try:
                open(path, "w").close()
            except PermissionError:
                pass
        barrier = threading.Barrier(2)
        for n in range(100):
            for name in "objects", "refs", "hooks":
                os.makedirs(f"r{n}/{name}")
            threads = [threading.Thread(target=make, args=[f"r{n}/{name}"])
                       for name in ("HEAD", "hooks/update")]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]""").check()
    for n in range(100):
        assert (workspace / f"r{n}/HEAD").exists() != (workspace / f"r{n}/hooks/update").exists()


def test_the_users_own_settings_stay_and_their_targets_are_protected(bawn, outside):
    bawn.write("shared.inc", "[include]\npath = deeper.inc\n")
    bawn.host_sh(f"""git add shared.inc; git config include.path ../shared.inc
        git config core.hooksPath {outside}/hooks; git config core.pager less
        git config includeIf.onbranch:never.path extra.inc""")
    written, summary = write_each(
        bawn, [outside / "hooks/pre-commit", ".git/extra.inc", "deeper.inc", "shared.inc",
               outside / "free"], "--allow-write", outside)
    assert written == ["shared.inc", str(outside / "free")]
    assert "shared.inc" in summary.split("may run outside later")[1]
    steps = {"git config user.name new": True, "git config --unset core.pager": False}
    assert outcomes(bawn, list(steps)) == steps
    assert (config(bawn, "core.pager"), config(bawn, "user.name")) == ("less", "new")


def test_allow_git_config_opens_the_config_but_not_the_hooks(bawn):
    steps = {"git config core.pager less": True, "echo x > .git/hooks/pre-commit": False}
    settings = bawn.settings({"filesystem": {"allowGitConfig": True}})
    assert outcomes(bawn, list(steps), "--settings", settings) == steps
    assert config(bawn, "core.pager") == "less"


def test_a_nested_clone_with_the_users_hooks_can_be_deleted(bawn, workspace):
    bawn.host_sh("git init -q n; echo x > n/.git/hooks/pre-commit; git -C n config core.pager x")
    works(bawn, "mv n m; rm -rf m")
    assert os.listdir(workspace) == [".git"]


def test_a_stale_tracked_file_is_named_with_a_fix_that_works(bawn, workspace):
    summary = bawn.sh("""git commit -q --allow-empty -m one; git checkout -qb two
        git update-index --add --cacheinfo 100644,$(echo 2 | git hash-object -w --stdin),.mcp.json
        git commit -qm two; git checkout -q main; git checkout -q two""").stderr
    assert "stale" in summary and not (workspace / ".mcp.json").exists()
    bawn.host_sh(summary.split("and run: ")[1].split(" (or ")[0])
    assert (workspace / ".mcp.json").read_text() == "2\n"


def test_a_rebase_left_with_commands_is_reported(bawn, committed):
    bawn.host_sh("git commit -q --allow-empty -m two")
    start = "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~"
    assert "bawn:" not in works(bawn, start).stderr
    summary = works(bawn, "echo 'exec true' >> .git/rebase-merge/git-rebase-todo").stderr
    assert "git-rebase-todo" in summary.split("may run outside later")[1]


@pytest.mark.parametrize("name, line", [("rebase-merge/strategy", "{}"),
                                        ("sequencer/opts", "[options] strategy = {}")])
def test_a_merge_strategy_that_is_a_path_is_reported(bawn, name, line):
    script = f"mkdir -p .git/{os.path.dirname(name)}; echo '{line}' > .git/{name}"
    assert "bawn:" not in works(bawn, script.format("ort")).stderr
    assert name in works(bawn, script.format("x/y")).stderr.split("may run outside later")[1]


@pytest.mark.parametrize("installed, folder",
                         [(False, ".husky"), (True, ".husky"), (True, "web/.husky")])
def test_npm_install_with_husky_succeeds(bawn, workspace, installed, folder):
    tools.system("npm")
    shutil.copytree(tools.npm("husky"), workspace / "husky")
    prepare = f"node husky/bin.js {folder}"
    bawn.write("package.json", json.dumps({"scripts": {"prepare": prepare}}))
    if installed:
        bawn.host_sh(prepare)
    result = bawn.sh("npm install --offline --no-audit --no-update-notifier").check()
    assert ("run this once outside" in result.stderr) != installed
    assert config(bawn, "core.hooksPath") == (f"{folder}/_" if installed else "")


def test_pre_commit_gets_the_hint(bawn, workspace):
    result = bawn.run("--", tools.system("pre-commit"), "install",
                      env={"PRE_COMMIT_HOME": "/tmp/pre-commit"})
    assert "run this once outside" in result.stderr
    assert not (workspace / ".git/hooks/pre-commit").exists()


def test_a_nested_repositorys_targets_are_protected_until_it_is_deleted(bawn, workspace):
    bawn.host_sh("""git init -q a/n; cd a/n; mkdir local; echo mine | tee local/update > script
        git config core.hooksPath local; git config include.path ../extra
        ln -s ../../script .git/hooks/pre-commit""")
    steps = {"mkdir -p b/n/local; echo x > b/n/local/f; rm -r b": True}
    for top in "ab":
        steps |= {f"echo x > {top}/n/{name}": False for name in ("local/update", "extra", "script")}
        steps |= {f"grep mine {top}/n/script; echo x > {top}/n/free": True}
        steps.setdefault("mv a b", True)
    steps |= {"rm -r b; mkdir -p b/n; echo new > b/n/script": True}
    assert outcomes(bawn, list(steps)) == steps
    assert os.listdir(workspace / "b/n") == ["script"]


def test_hooks_are_not_copied_from_a_template_and_the_hint_works(bawn, home):
    bawn.write(home / "template/hooks/pre-commit", "x")
    bawn.host_sh("git config --global init.templateDir ~/template")
    assert "--template=" in bawn.sh("git init -q a").stderr
    works(bawn, "git init -q --template= b")
    assert write_each(bawn, [home / "template/hooks/update", "f"],
                      "--allow-write", home)[0] == ["f"]


def test_a_workspace_beneath_tmp_is_guarded(bawn):
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        bawn.host("git", "init", "-q", top).check()
        written, _ = write_each(bawn, [".git/hooks/pre-commit", ".mcp.json", "f"], cwd=top)
        assert written == ["f"] and sorted(os.listdir(top)) == [".git", "f"]


def test_a_separate_git_directory_works_and_is_guarded(bawn, committed):
    works(bawn, """git init -q --separate-git-dir=one.git one
        git clone -q --separate-git-dir=two.git . two; git -C two commit -q --allow-empty -m two""")
    assert bawn.host("git", "log", "-1", "--format=%s", cwd="two").stdout == "two\n"
    steps = {"echo x > one.git/hooks/pre-commit": False,
             "mkdir -p a b/hooks; echo 'gitdir: ../later' > a/.git": True,
             "echo x > b/hooks/pre-commit; mv b later; mkdir later/objects later/refs": True,
             "echo 'ref: refs/heads/x' > later/HEAD": False}
    assert outcomes(bawn, list(steps)) == steps


def test_a_program_can_be_turned_off_but_not_named(bawn):
    steps = {"git config core.editor true": True, "git config core.editor ./x": False,
             "git config core.pager cat": True, "git config core.pager 'cat; ./x'": False,
             "git config merge.ours.driver true": True, "git config merge.ours.driver ./x": False,
             "git config --add safe.directory '*'; git config diff.submodule log": True}
    assert outcomes(bawn, list(steps)) == steps
    assert "./x" not in bawn.host("git", "config", "--list").stdout


def test_a_remote_cannot_name_a_program_by_its_name_or_in_a_file(bawn, committed, workspace):
    steps = {"git clone -q --bare . r.git; git remote add origin r.git; git fetch --all": True,
             "git config 'remote.--upload-pack=touch planted;.url' r.git": False,
             "git config remote.helper::x.fetch a:b": False,
             "mkdir -p .git/remotes .git/branches d/remotes; echo x > d/remotes/up": True,
             "echo 'URL: helper::x' > .git/remotes/up": False,
             "echo helper::x > .git/branches/up": False,
             "rmdir .git/remotes; mv d/remotes .git": False, SHAPE.format("d"): False}
    assert outcomes(bawn, list(steps)) == steps
    bawn.host("git", "fetch", "--all").check()
    assert not (workspace / "planted").exists() and not list(workspace.glob(".git/*/up"))


@pytest.mark.parametrize("key", ["http.proxy", "remote.origin.proxy"])
def test_the_login_of_a_proxy_is_withheld_without_a_scheme(bawn, key):
    bawn.host("git", "config", key, "me:made-up@proxy.test:8080").check()
    bawn.host("git", "config", "remote.fix-token.proxy", "open.test:8080").check()
    shown = works(bawn, "git config user.name Me; cat .git/config").stdout
    assert "open.test:8080" in shown and "made-up" not in shown
    assert config(bawn, key) == "me:made-up@proxy.test:8080" and config(bawn, "user.name") == "Me"
