"""bawn doctor, on a machine that has everything and on ones that really lack something."""

import os
import pty

import pytest

from findings import having, problems, tree


def in_namespace(bawn, setup):
    """Runs a script first, in user and mount namespaces of its own."""
    return ["unshare", "-Urm", "sh", "-ec", f'{setup}; exec "$@"', "sh", bawn.executable]


def kernel_settings(**values):
    files = "; ".join(f"echo {value} >/proc/sys/kernel/{name}" for name, value in values.items())
    return f"mount -t tmpfs none /proc/sys/kernel; {files}"


def test_a_sound_machine_is_clean_and_unchanged(bawn, home, net):
    own = bawn.write(home / ".config/bawn/settings.json", {})
    other = bawn.write(home / ".claude/settings.json", {})
    before = tree(home)
    result = bawn("doctor", "--json").check()
    good = having(result, "ok")
    assert {"namespaces", "landlock", "seccomp"} <= set(good)
    assert "native" in result.json()["boundaries"]
    assert str(own) in good["settings"][0]["text"]
    assert str(other) in having(result, "note")["settings.other"][0]["text"]
    assert tree(home) == before and not net.dns.queries


NATIVE = ["--boundary", "native"]
LACKS = {
    "namespace limit": ("namespaces", "max_user_namespaces", NATIVE, lambda bawn: in_namespace(
        bawn, "echo 0 >/proc/sys/user/max_user_namespaces")),
    "network limit": ("namespaces", "sysctl", NATIVE, lambda bawn: in_namespace(
        bawn, "echo 0 >/proc/sys/user/max_net_namespaces")),
    "landlock": ("landlock", "lsm=", [], lambda bawn: [
        bawn.probe("without"), "landlock", bawn.executable]),
    "seccomp": ("seccomp", "CONFIG_SECCOMP", [], lambda bawn: [
        bawn.probe("without"), "seccomp", bawn.executable]),
    "overlay": ("overlay", "XDG_STATE_HOME", ["--stage"], lambda bawn: in_namespace(
        bawn, "mount -t ramfs none /srv/outside; export XDG_STATE_HOME=/srv/outside")),
    "cgroups": ("cgroups", "", ["--pids", "99"], lambda bawn: in_namespace(
        bawn, "mount -t tmpfs -o ro none /sys/fs/cgroup")),
}


@pytest.mark.parametrize("lack", LACKS)
def test_a_lack_gets_the_fix_that_a_run_gives(bawn, lack):
    name, words, flags, start = LACKS[lack]
    item, = problems(bawn.host(*start(bawn), "doctor", "--json", *flags).check(1))[name]
    run = bawn.host(*start(bawn), "run", *flags, "true").check(125)
    assert words in item["fix"]
    assert f"fix: {item['fix']}\n" in run.stderr


def test_a_lack_that_the_policy_accepts_is_a_warning(bawn):
    result = bawn.host(bawn.probe("without"), "landlock", bawn.executable, "doctor", "--json",
                       "--allow-weaker", "guard").check()
    assert "landlock" in having(result, "warning") and "seccomp" in having(result, "ok")


@pytest.mark.parametrize("name, words, setup", [
    ("wsl", "WSL 1", kernel_settings(osrelease="4.4.0-19041-Microsoft")),
    ("wsl", "WSL 2", kernel_settings(osrelease="6.6.87.2-microsoft-standard-WSL2")),
    ("apparmor", "restricts", kernel_settings(apparmor_restrict_unprivileged_userns=1)),
    ("container", "Podman", "mount -t tmpfs none /run; touch /run/.containerenv"),
])
def test_the_kind_of_machine_is_recognised(bawn, name, words, setup):
    result = bawn.host(*in_namespace(bawn, setup), "doctor", "--json")
    assert words in having(result, "note")[name][0]["text"]


def test_broken_settings_are_a_problem(bawn):
    bawn.write(".bawn.json", {"filesystem": {"denyReads": []}})
    result = bawn("doctor", "--json").check(1)
    assert "denyRead" in problems(result)["settings"][0]["fix"]
    assert "namespaces" in having(result, "ok")


def test_recommendations(bawn):
    everyday = bawn("doctor", "--for", "everyday").check().stdout
    assert "Command: bawn run -- COMMAND" in everyday and "kernel is shared" in everyday
    for use, words in (("unattended", "--profile unattended"), ("team", "managed.json")):
        assert words in bawn("doctor", "--for", use).stdout
    answer = bawn("doctor", "--for", "untrusted", "--json").json()
    advice = answer["recommendation"]
    assert advice["boundary"] in ("vm", "gvisor") and advice["boundary"] in advice["command"]
    assert advice["canRun"] == (advice["boundary"] in answer["boundaries"]) == answer["ok"]
    assert "everyday" in bawn("doctor", "--for", "everday").check(125).stderr


@pytest.mark.parametrize("no_color", [None, "1"])
def test_colour_only_on_a_terminal(bawn, no_color):
    assert "\033" not in bawn("doctor").stdout
    master, slave = pty.openpty()
    try:
        bawn("doctor", stdout=slave, env={"NO_COLOR": no_color}).check()
        assert (b"\033[32m" in os.read(master, 4096)) == (no_color is None)
    finally:
        os.close(master)
        os.close(slave)
