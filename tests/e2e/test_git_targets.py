"""The places that git's settings name for hooks, includes and checkouts stay as they are."""

import os
import pwd

import pytest

from walls import engine_named, flags_for  # noqa: F401
from writes import outcomes, write_each

SHAPE = "mkdir {0}/objects {0}/refs; echo 'ref: refs/heads/main' > {0}/HEAD"
RECORD = ".local/state/bawn/untracked-git-targets.v1"


def holds(bawn, steps, *flags):
    assert outcomes(bawn, list(steps), *flags) == steps


@pytest.fixture
def submodule(bawn):
    bawn.host_sh("""git config --global protocol.file.allow always; git init -q ~/lib
        git -C ~/lib commit -q --allow-empty -m lib; git submodule -q add ~/lib deps/lib
        git commit -qm one""")


@pytest.mark.parametrize("mode", [(), ("--allow-weaker", "guard"), ("--stage",)],
                         ids=["guard", "mounts", "stage"])
def test_adding_a_target_to_the_index_does_not_open_it(bawn, home, outside, mode):
    bawn.host_sh("""mkdir local shared; touch local/update shared/update extra; git add shared
        git config core.hooksPath local; git config --add core.hooksPath shared
        git config include.path ../extra""")
    bawn.sh("git add -A", *mode, "--events", outside / "log").check()
    assert "untracked" not in (outside / "log").read_text()
    bawn.host_sh("git add -A")
    paths = ["local/pre-commit", "extra", "shared/pre-commit"]
    assert write_each(bawn, paths)[0] == ["shared/pre-commit"]
    assert len((home / RECORD).read_text().splitlines()) == 2
    bawn("why", "write", "extra").check(1)
    assert write_each(bawn, paths, "--unprotect", "extra")[0] == paths[1:]
    (home / RECORD).unlink()
    written, summary = write_each(bawn, paths)
    assert written == paths and "local/pre-commit" in summary.split("may run outside later")[1]


def test_a_nested_target_stays_closed_when_it_is_added_and_moved(bawn):
    bawn.host_sh("""git init -q n; cd n; mkdir local; touch local/update
        git config core.hooksPath local""")
    holds(bawn, {"git -C n add -A; mv n m": True, "echo x > m/local/update": False, "mv m k": True})
    assert write_each(bawn, ["k/local/update", "k/f"])[0] == ["k/f"]
    assert write_each(bawn, ["local/update", "f"], cwd="k")[0] == ["f"]


def test_a_record_that_cannot_be_written_is_mentioned(bawn, home):
    bawn.host_sh("git config core.hooksPath local; mkdir -p ~/.local/state/bawn")
    (home / RECORD).parent.chmod(0o500)
    written, summary = write_each(bawn, ["local/update", "f"])
    assert written == ["f"] and "later runs will not know" in summary


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_relative_hooks_hold_in_a_new_linked_work_tree(bawn, workspace, scope):
    bawn.host_sh(f"git commit -q --allow-empty -m one; git config {scope} core.hooksPath h")
    holds(bawn, {"git worktree add -q w; echo x > w/f": True, "mkdir w/h": False,
                 "mkdir -p a/h b c; echo x > a/h/pre-commit; ln -s ../a/h b/h": True,
                 "ln -s ../.git a/.git": False, "ln -s ../.git b/.git": False,
                 "echo 'gitdir: ../.git' > a/.git; touch settled; test -e a/.git": False,
                 "echo 'gitdir: ../.git/worktrees/w' > p; mv p a/.git": False,
                 "ln -s ../.git c/.git": True, "mkdir c/h": False, "mkdir .git/h": False,
                 "mkdir .git/worktrees/w/h": False})
    assert not os.path.lexists(workspace / "a/.git")


def test_the_users_relative_hooks_hold_in_a_new_repository(bawn, workspace):
    bawn.host_sh("git config --global core.hooksPath h")
    holds(bawn, {"git init -q n; git init -q --bare r; echo x | tee n/f r/f": True,
                 "mkdir n/h": False, "mkdir n/.git/h": False, "mkdir r/h": False,
                 "mkdir -p a/h b/h; echo x > a/h/update": True, "git init -q a": False,
                 SHAPE.format("a"): False, "mv n/.git a": False, "mkdir c; mv a c/.git": False,
                 "git init -q b": True, "echo x > b/h/update": False,
                 "rm -rf n/.git; mkdir n/h; echo x > n/h/update": True, "git init -q n": False})
    assert not (workspace / "a/.git").exists() and not (workspace / "n/.git").exists()
    summary = bawn.sh("git init -q n").stderr
    assert "core.hooksPath" in summary and f"--unprotect {workspace}/n/h" in summary
    bawn.sh("git init -q n", "--unprotect", "n/h").check()


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_tracked_hooks_are_checked_out_in_a_new_work_tree_and_reported(bawn, workspace, scope):
    bawn.host_sh(f"""mkdir h; touch h/update; git add h; git commit -qm one
        git config {scope} core.hooksPath h""")
    for name in "ab":
        summary = bawn.sh(f"git worktree add -q {name}; git clone -q . {name}2").check().stderr
        assert "refused" not in summary and f"{name}/h/update" in summary
        assert (workspace / f"{name}2/h/update").exists()


def test_a_nested_repository_without_the_tracked_hooks_does_not_spoil_clones(bawn, submodule):
    bawn.host_sh("""mkdir h; touch h/update; git add h; git commit -qm two
        git config --global core.hooksPath h""")
    for name in "ab":
        holds(bawn, {"mkdir deps/lib/h": False, f"git clone -q . {name}; ls {name}/h/update": True})


def test_a_work_tree_with_relative_hooks_cannot_be_called_bare(bawn):
    holds(bawn, {"git config core.bare true; git config core.bare false": True})
    bawn.host_sh("git config core.hooksPath h")
    holds(bawn, {"git config core.bare true": False, "git config user.name a": True})


def test_a_long_config_is_judged_by_its_last_value(bawn):
    put = "(echo '[core]'; yes bare | head -100000; echo bare={}) > c; mv c .git/config"
    holds(bawn, {put.format("true"): True, put.format("1"): True, put.format("false"): True})
    bawn.host_sh("git config --global core.hooksPath h")
    holds(bawn, {"sed -i '$d' .git/config": False, "sed -i 2d .git/config": True})


@pytest.mark.parametrize("value", ["~/h", "~{user}/h", ":(optional)~/h", "%(prefix)/..{home}/h"])
def test_each_spelling_of_a_path_is_understood(bawn, home, value):
    user = pwd.getpwuid(home.stat().st_uid).pw_name
    bawn.host("git", "config", "core.hooksPath", value.format(user=user, home=home)).check()
    assert write_each(bawn, [home / "h/update", "f"], "--allow-write", home)[0] == ["f"]


def test_settings_in_variables_and_beside_a_linked_config_count(bawn, workspace):
    bawn.write("global", "[core]hooksPath = a")
    bawn.host_sh("""git config include.path extra; mkdir conf; mv .git/config conf
        ln -s ../conf/config .git/config""")
    env = {"GIT_CONFIG_GLOBAL": workspace / "global", "GIT_TEMPLATE_DIR": workspace / "b",
           "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": "c"}
    paths = ["global", "a/update", "b/hooks/update", "c/update", ".git/extra", "conf/extra"]
    assert write_each(bawn, paths, env=env)[0] == ["conf/extra"]


def test_a_hidden_user_config_still_protects_its_hooks(bawn, home):
    bawn.host_sh("git config --global core.hooksPath h")
    assert write_each(bawn, ["h/update", "f"], "--deny-read", home)[0] == ["f"]


def test_targets_of_submodules_and_linked_work_trees_hold_from_the_start(bawn, submodule):
    bawn.host_sh("""git -C deps/lib config core.hooksPath "$PWD/a"; git worktree add -q ~/w
        ln -s "$PWD/b" .git/modules/deps/lib/hooks/update; git config extensions.worktreeConfig true
        git -C ~/w config --worktree include.path "$PWD/c" """)
    assert write_each(bawn, ["a/update", "b", "c", "d"])[0] == ["d"]


def test_a_nested_bare_repositorys_targets_are_protected(bawn):
    bawn.host_sh("""git init -q --bare r; git -C r config include.path extra
        git -C r config core.hooksPath h""")
    assert write_each(bawn, ["r/extra", "r/h/update", "r/f"])[0] == ["r/f"]


def test_a_closed_directory_does_not_hide_a_nested_repository(bawn, workspace):
    bawn.host_sh("git init -q a/n; mkdir a/n/h; git -C a/n config core.hooksPath h")
    result = bawn.sh("""top=$PWD; cd a/n; chmod 0 $top/a; echo x > h/update
        chmod 700 $top/a; echo x > f""").check()
    assert not os.listdir(workspace / "a/n/h") and (workspace / "a/n/f").exists()
    assert "cannot be searched" in result.stderr


@pytest.mark.parametrize("init, config, levels", [("", "n/.git", 21), ("--bare", "n", 21),
                                                  ("", "n/.git", 11)])
def test_a_long_path_does_not_hide_a_nested_repository(bawn, workspace, init, config, levels):
    bawn.host_sh(f"git init -q {init} n; mkdir n/h; git config -f {config}/config core.hooksPath h")
    result = bawn.python(f"""if True:
        import os, subprocess
        top = os.getcwd()
        for _ in range({levels}):
            os.mkdir("d" * 200)
            os.chdir("d" * 200)
        os.rename(top + "/n", "n")
        subprocess.run(["touch", "n/h/update", "free"])
        os.rename("free", top + "/free")
        os.rename("n", top + "/n")
        open(top + "/n/f", "w").close()
        """).check()
    assert not os.listdir(workspace / "n/h") and (workspace / "n/f").exists()
    assert "too long" in result.stderr


def test_a_submodules_work_tree_cannot_be_redirected(bawn, workspace, submodule):
    config = "git config -f .git/modules/deps/lib/config core.worktree ../../../../"
    holds(bawn, {"mv deps away; mkdir d; ln -s ~ d/lib; ln -s ~ link": True})
    holds(bawn, {"ln -s ~ deps": False, "mv d deps": False, "mkdir deps; ln -s ~ deps/lib": False,
                 f"{config}link": False, f"{config}.git/hooks": False,
                 "mv .git/modules/deps/lib .git/modules": False, "mv .git/modules/deps x": False,
                 f"{config}new": True, "ln -s ~ new": False,
                 "mkdir new; ln -s ~ new/link": True})
    assert not os.listdir(workspace / "deps")


def test_a_submodule_has_one_work_tree_which_every_git_reads_alike(bawn, submodule):
    file = ".git/modules/deps/lib/config"
    holds(bawn, {f"git config -f {file} --add core.worktree ../../../../second": False,
                 f"sed -i '/worktree/s|deps/|a\\tb/|' {file}": False,
                 f"sed -i '/worktree/s|deps/|a b/|' {file}": True})


@pytest.mark.parametrize("where", ["config --global", "-C deps/lib config"])
def test_relative_hooks_hold_in_the_work_tree_that_a_submodule_is_given(bawn, submodule, where):
    bawn.host_sh(f"git {where} core.hooksPath h")
    config = "git config -f .git/modules/deps/lib/config core.worktree ../../../../deps"
    holds(bawn, {"git mv deps/lib deps/moved; git -C deps/moved status": True,
                 "mkdir deps/h; touch deps/h/update": True, config: False,
                 f"rm -r deps/h; {config}": True, "mkdir deps/h": False, "mkdir deps/free": True})


def test_a_nested_submodule_keeps_its_work_tree_in_its_owner(bawn, submodule):
    bawn.write(bawn.home / ".config/bawn/settings.json", {"filesystem": {"allowRead": ["~"]}})
    config = "git config -f a/n/.git/modules/deps/lib/config core.worktree ../../../../"
    holds(bawn, {"git clone -q --recurse-submodules . a/n; cp -a a/n copy; mv copy moved": True,
                 f"{config}../../x": False, f"{config}x": True,
                 "mkdir o; ln -s ~ o/x": True, "mv a/n/.git o": False,
                 "rm -r moved/deps": True, "ln -s ~ moved/deps": False})


def test_a_link_that_a_deny_glob_matches_protects_its_target(bawn, workspace, outside):
    for path in ("real/a", "sub/real/b", "sub/real/free", "sub/c"):
        bawn.write(path, "mine")
    bawn.host_sh(f"ln -s {outside}/a top.key; ln -s real/b sub/b.key; ln -s c sub/c.txt")
    paths = [outside / "a", "top.key", "sub/real/b", "sub/b.key", "sub/real/free", "sub/c.txt"]
    flags = ["--deny-write", "**/*.key", "--allow-write", outside]
    assert write_each(bawn, paths, *flags)[0] == paths[4:]
    assert (workspace / "sub/real/b").read_text() == "mine"
    bawn("why", *flags, "write", "sub/real/b").check(1)


def test_a_directory_on_path_that_links_into_the_workspace_is_protected(bawn, workspace, home):
    bawn.host_sh("mkdir bin venv; ln -s $PWD/bin ~/bin; ln -s $PWD ~/alias")
    env = {"PATH": f"/usr/bin:/bin:{home}/bin:{home}/alias/venv"}
    assert write_each(bawn, ["bin/ls", "venv/ls"], env=env)[0] == ["venv/ls"]
    assert not os.listdir(workspace / "bin")


def test_hooks_in_the_root_of_the_work_tree_leave_git_working(bawn):
    bawn.host_sh("git config core.hooksPath .")
    result = bawn.sh("echo x > update; git add -A; git commit -qm one && git worktree add -q w")
    assert "update" in result.check().stderr.split("may run outside later")[1]


def test_a_hooks_directory_that_is_a_link_is_protected_with_its_target(bawn, workspace):
    bawn.host_sh("mkdir -p tools/h; rm -r .git/hooks; ln -s ../tools/h .git/hooks")
    holds(bawn, {"echo x > .git/hooks/update": False, "echo x > tools/h/update": False,
                 "rm .git/hooks": False, "mv tools away": False,
                 "echo x > tools/f; git add -A; git commit -qm one": True})
    assert not os.listdir(workspace / "tools/h")


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_a_pointer_that_is_turned_later_finds_no_hooks(bawn, workspace, scope):
    bawn.host_sh(f"git config {scope} core.hooksPath h")
    holds(bawn, {"mkdir -p a b c/h; touch c/h/update; ln -s ../p b/.git; touch p": True,
                 "echo 'gitdir: ../free' > a/.git": True, "mkdir a/h": False, "mkdir b/h": False,
                 "ln -s ../free c/.git": False, "touch a/f b/f": True})
    assert write_each(bawn, ["a/h/update", "b/h/update", "a/g"])[0] == ["a/g"]
    assert list(workspace.glob("*/h")) == [workspace / "c/h"]


@pytest.mark.parametrize("boundary", ["container", "gvisor"])
def test_the_users_hooks_hold_and_are_recorded_behind_other_boundaries(
        bawn, home, workspace, engine_named, boundary):  # noqa: F811
    bawn.host_sh("git config --global core.hooksPath h")
    bawn.sh("touch f; mkdir h; touch h/update", *flags_for(boundary, bawn, engine_named))
    assert (workspace / "f").exists() and not (workspace / "h").exists()
    assert (home / RECORD).read_text() == f"{workspace}/.git: h\n"
