"""--memory, --cpus, --pids and --user. Every cgroup made here is beneath the tests' own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from lab import machine
from lab.waiting import wait_for
from staging import start_waiting, statuses

# Each is bounded in itself.
HOG = "print('ran', flush=True); hog = b'x' * (160 << 20); print('survived')"
FORKS = """if True:
    import os, time
    made = 0
    try:
        while made < 60:
            if os.fork() == 0:
                time.sleep(20)
                os._exit(0)
            made += 1
    except BlockingIOError:
        pass
    print(made)
"""
CONTROLLERS = {"memory", "pids", "cpu"}
UNIFIED = Path("/sys/fs/cgroup")
ALL = ["--memory", "256M", "--pids", "100", "--cpus", "1.5"]


@pytest.fixture
def parents():
    """The cgroups that the tests run in. With version 2, that must pass its controllers down."""
    found = {}
    passed_down = UNIFIED / "cgroup.subtree_control"
    if passed_down.exists() and Path("/proc/self/cgroup").read_text() == "0::/\n":
        found = dict.fromkeys(CONTROLLERS & set(passed_down.read_text().split()), UNIFIED)
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        for name in CONTROLLERS & set(names.split(",")):
            found[name] = Path("/sys/fs/cgroup", name, path.lstrip("/"))
    if len(found) < 3 or not all(os.access(path, os.W_OK) for path in found.values()):
        pytest.skip("needs writable version 1 cgroups, or the root of version 2")
    return found


@pytest.fixture
def delegated(parents):
    """An empty version 2 cgroup that belongs to the unprivileged user."""
    if parents["pids"] != UNIFIED:
        pytest.skip("needs cgroup version 2, which the old-kernel tests have")
    group = UNIFIED / f"delegated-{os.urandom(4).hex()}"
    group.mkdir()
    hand_over(group, str(machine.USER.uid))
    yield group
    wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
    group.rmdir()


def start_in(group, bawn, script):
    """Runs a script in `group`, outside the sandbox."""
    shell = bawn.host_popen("sh", "-c", f"read go; {script}")
    (group / "cgroup.procs").write_text(str(shell.pid))
    shell.stdin.write("\n")
    shell.stdin.flush()
    return shell


def groups_of(parents, pid):
    return [group for parent in set(parents.values()) for group in parent.glob(f"bawn-run-{pid}-*")]


@pytest.mark.root
def test_memory(bawn, parents):
    killed = bawn.python(HOG, "--memory", "64M", "--quiet").check(137)
    assert killed.stdout == "ran\n"
    assert "memory limit" in killed.stderr and "--memory 64M" in killed.stderr
    roomy = bawn.python(HOG, "--memory", "0.5GiB").check()
    assert (roomy.stdout, roomy.stderr) == ("ran\nsurvived\n", "")


@pytest.mark.root
def test_memory_counts_what_is_written_to_tmp(bawn, parents):
    result = bawn.sh("echo ran; head -c 160M /dev/zero > /tmp/hog && echo survived",
                     "--memory", "32M").check(137)
    assert result.stdout == "ran\n" and "memory limit" in result.stderr


@pytest.mark.root
def test_pids(bawn, parents):
    limited = bawn.python(FORKS, "--pids", "20").check()
    assert 5 < int(limited.stdout) < 20
    assert "process limit" in limited.stderr and "--pids 20" in limited.stderr
    roomy = bawn.python(FORKS, "--pids", "100").check()
    assert (roomy.stdout, roomy.stderr) == ("60\n", "")


@pytest.mark.root
def test_a_named_sandbox_names_the_limit_that_was_just_reached(bawn, parents):
    flags = ("--name", "limited", "--pids", "30", "--memory", "100M")
    brief = FORKS.replace("sleep(20)", "sleep(1)") + "    for _ in range(made): os.wait()"
    first = bawn.python(brief, *flags)
    second = bawn.sh(f'python3 -c "{HOG}"; true', *flags)
    third = bawn.sh("echo ran", *flags, "--idle", "0")
    assert "process limit" in first.stderr and "memory limit" not in first.stderr
    assert "memory limit" in second.stderr and "process limit" not in second.stderr
    assert (third.stdout, third.stderr) == ("ran\n", "")


@pytest.mark.root
def test_cpus(bawn, parents):
    running = start_waiting(bawn, "timeout 0.5 sh -c 'while :; do :; done' || true",
                            "--cpus", "0.05")
    [group] = groups_of(parents, running.pid)
    quota = "cpu.max" if parents["cpu"] == UNIFIED else "cpu.cfs_quota_us"
    assert (group / quota).read_text().split()[0] == "5000"
    counters = dict(line.split() for line in (group / "cpu.stat").read_text().splitlines())
    assert int(counters["nr_throttled"]) > 0


@pytest.mark.root
def test_the_command_cannot_lift_a_limit(bawn, parents):
    running = start_waiting(bawn, f"""for file in {parents["pids"]}/bawn-run-$(
        sed -n 's/.*bawn-run-//p' /proc/self/cgroup)/pids.max
        do echo max > $file || true; done; echo 0 > {parents["pids"]}/cgroup.procs || true""",
                            "--pids", "50")
    [group] = groups_of(parents, running.pid)
    assert (group / "pids.max").read_text() == "50\n"
    inside = (group / "cgroup.procs").read_text().split()
    assert "sh\n" in [Path("/proc", pid, "comm").read_text() for pid in inside]
    nested = bawn.settings({"allowNestedUserNamespaces": True})
    refused = bawn.sh("true", "--pids", "50", "--settings", nested).check(125)
    assert "cannot enforce --pids 50" in refused.stderr


@pytest.mark.root
@pytest.mark.parametrize("ending", ["exit", "SIGKILL"])
@pytest.mark.parametrize("flags", [[], ["--user", machine.USER.name]])
def test_the_cgroups_are_removed(bawn, parents, ending, flags):
    running = start_waiting(bawn, "true", *ALL, *flags)
    groups = groups_of(parents, running.pid)
    assert len(groups) == len(set(map(os.path.realpath, parents.values())))
    if ending == "SIGKILL":
        running.kill()
        wait_for(lambda: not any(group.exists() for group in groups))
    running.communicate()
    assert not any(group.exists() for group in groups)


@pytest.mark.root
def test_an_abandoned_cgroup_is_removed_and_a_live_one_is_not(bawn, parents):
    running = start_waiting(bawn, "true", "--pids", "50")
    abandoned = parents["pids"] / f"bawn-run-0-{os.urandom(4).hex()}"
    abandoned.mkdir()
    bawn.sh("true", "--pids", "50").check()
    assert not abandoned.exists() and groups_of(parents, running.pid)


@pytest.mark.needs_root
@pytest.mark.parametrize("limit", [ALL[0:2], ALL[2:4], ALL[4:6]])
def test_a_limit_that_cannot_be_enforced_refuses_the_run(bawn, parents, limit):
    result = bawn.sh("echo ran", *limit).check(125)
    assert result.stdout == "" and f"cannot enforce {' '.join(limit)}" in result.stderr
    assert "fix:" in result.stderr


@pytest.mark.needs_root
@pytest.mark.parametrize("ending", ["exit", "SIGKILL"])
def test_a_delegated_cgroup_serves_and_is_left_as_it_was(bawn, delegated, ending):
    running = start_in(delegated, bawn,
                       f"exec {bawn.executable} run {' '.join(ALL)} -c 'echo ready; cat'")
    assert running.stdout.readline() == "ready\n", running.stderr.read()
    [group] = delegated.glob("bawn-run-*")
    limits = [(group / name).read_text() for name in ("memory.max", "pids.max", "cpu.max")]
    assert limits == [f"{256 << 20}\n", "100\n", "150000 100000\n"]
    assert len((group / "cgroup.procs").read_text().split()) >= 2
    if ending == "SIGKILL":
        running.kill()
    running.communicate()
    wait_for(lambda: not list(delegated.glob("bawn-*")))
    assert (delegated / "cgroup.subtree_control").read_text().strip() == ""


@pytest.mark.needs_root
def test_a_delegated_cgroup_with_other_processes_is_refused(bawn, delegated):
    running = start_in(delegated, bawn, f"{bawn.executable} run --pids 50 echo ran; echo $?")
    out, err = running.communicate()
    assert out == "125\n" and "holds other processes" in err


def hand_over(path, owner):
    subprocess.run(["chown", "-R", owner, path], check=True)


@pytest.mark.root
def test_user_owner_runs_as_the_workspaces_owner(bawn, home, workspace):
    user = machine.USER
    hand_over(home, f"{user.uid}:{user.gid}")
    assert "--user owner" in bawn.sh("true", "--stage").check(125).stderr
    result = bawn.sh("id -u; id -G; echo $USER $HOME; touch plain", "--user", "owner",
                     env={"XDG_STATE_HOME": "/nonexistent/root"}).check()
    assert result.stdout == f"{user.uid}\n{user.gid}\n{user.name} {home}\n"
    bawn.sh("touch staged", "--user", user.name, "--stage").check()
    bawn("stage", "apply", "--user", "owner").check()
    for name in ("plain", "staged"):
        info = (workspace / name).stat()
        assert (info.st_uid, info.st_gid) == (user.uid, user.gid)


@pytest.mark.root
def test_a_stage_needs_the_group_of_the_workspaces_files(bawn, home):
    bawn.write("file", "one\n")
    hand_over(home, f"{machine.USER.uid}:0")
    script = "echo two >> file; cat file"
    assert "--user owner:0" in bawn.sh(script, "--stage", "--user", "owner").check(125).stderr
    assert bawn.sh(script, "--stage", "--user", "owner:0").check().stdout == "one\ntwo\n"


@pytest.mark.root
def test_user_gives_up_roots_access(bawn, outside):
    private = bawn.write(outside / "private", "made-up\n", mode=0o600)
    script = f"cat {private}; echo ran"
    shown = ("--allow-read", outside)
    assert bawn.sh(script, *shown).stdout == "made-up\nran\n"
    assert bawn.sh(script, *shown, "--user", machine.USER.name, "--read-only").stdout == "ran\n"


@pytest.mark.root
def test_a_user_without_an_account_gets_a_private_home(bawn, workspace):
    hand_over(workspace, "54321:54322")
    result = bawn.host("unshare", "-m", "sh", "-ec", f"""mount -t tmpfs homes /var/tmp
        {bawn.executable} run --user 54321 -c 'id -u; id -G; echo $HOME'
        stat -c '%u %a' /var/tmp/*; chmod 777 /var/tmp/*
        {bawn.executable} run --user 54321 echo ran""").check(125)
    assert result.stdout == "54321\n54322\n/var/tmp/bawn-home-54321\n54321 700\n"
    assert "not a private directory" in result.stderr


@pytest.mark.root
def test_a_limit_is_not_lost_when_user_changes_the_boundary(bawn, parents, home, outside):
    """Only root trusts the file, so the machine that was to hold the limit never starts."""
    bawn.write(".bawn.json", {"boundary": "vm"})
    roots = {"XDG_STATE_HOME": outside / "state"}
    bawn("trust", env=roots).check()
    hand_over(home, str(machine.USER.uid))
    result = bawn.python(HOG, "--user", "owner", "--memory", "64M", env=roots).check(125)
    assert result.stdout == "" and "--memory" in result.stderr
    assert bawn.python(HOG, "--user", "owner", env=roots).check().stdout == "ran\nsurvived\n"


@pytest.mark.root
def test_user_does_not_drop_roots_settings_silently(bawn, home, outside):
    hand_over(home, str(machine.USER.uid))
    settings = bawn.write(outside / "config/bawn/settings.json", {"quiet": True})
    result = bawn.sh("echo ran", "--user", "owner", env={"XDG_CONFIG_HOME": outside / "config"})
    assert str(settings) in result.check(125).stderr and result.stdout == ""


@pytest.mark.parametrize("user, message", [
    ("root", "only root"), ("no-such-user", "no user"), ("owner:no-such-group", "no group")])
def test_a_user_that_cannot_be_taken_is_refused(bawn, user, message):
    result = bawn.sh("echo ran", "--user", user).check(125)
    assert message in result.stderr and result.stdout == ""
    assert bawn.sh("echo ran", "--user", "owner").check().stdout == "ran\n"


@pytest.mark.root
def test_the_unattended_profile(bawn, parents, net, home, workspace):
    server = net.https("allowed.test")
    result = bawn.sh(f"""curl -sv {server.url} 2>&1 > page | grep issuer; curl -sf other.test
        grep -c bawn-run /proc/self/cgroup""", "--profile", "unattended",
                     "--allow-host", "allowed.test").check()
    issuer, groups = result.stdout.splitlines()
    assert "bawn" in issuer and int(groups) >= (1 if parents["pids"] == UNIFIED else 2)
    assert not (workspace / "page").exists() and statuses(bawn) == {"page": "added"}
    [record] = (home / ".local/state/bawn/events").glob("*/*.jsonl")
    assert any("other.test" in str(json.loads(line)) for line in record.read_text().splitlines())


@pytest.mark.needs_root
def test_the_unattended_profile_runs_without_cgroups_as_its_refusal_says(bawn, parents):
    refused = bawn.sh("touch made", "--profile", "unattended").check(125)
    lifts = refused.stderr.rpartition("pass ")[2].split()
    assert lifts == ["--memory", "none", "--pids", "none"]
    bawn.sh("touch made", "--profile", "unattended", *lifts).check()
    assert statuses(bawn) == {"made": "added"}


def test_none_lifts_a_limit_but_not_from_an_untrusted_file(bawn, home):
    bawn.write(home / ".config/bawn/settings.json", {"limits": {"tmpSize": "1M"}})
    lifting = {"limits": {"tmpSize": "none", "pids": "none"}}
    bawn.write(".bawn.json", lifting)
    fill = "head -c 2M /dev/zero > /tmp/file; echo $?"
    assert bawn.sh(fill).stdout == "1\n"
    assert bawn.sh(fill, "--tmp-size", "none").stdout == "0\n"
    assert bawn.sh(fill, "--settings", bawn.settings(lifting)).stdout == "0\n"


@pytest.mark.needs_root
def test_none_does_not_lift_a_managed_limit(bawn, etc):
    etc.write("bawn/managed.json", json.dumps({"limits": {"timeout": "200ms"}}))
    bawn.run("--timeout", "none", "--", "sleep", "20").check(124)
