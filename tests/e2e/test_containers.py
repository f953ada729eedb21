"""What only engines and gVisor have: images, the hardening, limits, and what they refuse."""

import json
import os
import socket
import tempfile
from pathlib import Path

import pytest

import walls
from lab import paths, tools
from lab.processes import family, is_running
from lab.waiting import wait_for
from walls import engine_named  # noqa: F401

CONTAINER = ("--boundary", "container")
GVISOR = ("--boundary", "gvisor")
NONROOT = 65532
AS_ROOT = {"marks": pytest.mark.root}


@pytest.fixture
def engine(request, bawn, engine_named):  # noqa: F811
    chosen = engine_named(request.param)
    bawn.env.update(chosen.env)
    yield chosen
    wait_for(lambda: chosen.leftovers() == [], "the engine to hold nothing")


@pytest.mark.parametrize("engine, wall", [
    ("podman", CONTAINER), ("docker", CONTAINER), ("rootless docker", CONTAINER),
    ("podman", GVISOR), pytest.param("docker", GVISOR, **AS_ROOT),
    pytest.param("root podman", CONTAINER, **AS_ROOT)], indirect=["engine"], ids=str)
def test_an_image_needs_nothing_in_it(bawn, engine, wall, net, workspace):
    if "libc.so" in bawn.host("ldd", paths.BUILD / "libexec/bawn/bawn-guest").stdout:
        pytest.skip("this build links bawn-guest dynamically")
    allowed, other = net.http("allowed.test"), net.http("other.test")
    bawn.write(".env", "made up")
    bawn.write(".gitignore", ".env\n")
    result = bawn.sh(
        f"echo $FROM_IMAGE $(id -u); ls /usr; grep made .env; wget -qO- {allowed.url}; "
        f"wget -qO- {other.url}; touch /bin/x && echo changed; echo new >made; echo >.mcp.json; "
        "echo x >/tmp/x; cat /tmp/x; exit 3",
        *wall, "--image", engine.image(), "--allow-host", "allowed.test").check(3)
    uid = 0 if engine.program.name == "docker" and engine.account.uid else bawn.uid or NONROOT
    assert result.stdout == f"yes {uid}\nhello from allowed.test\nx\n"
    assert not other.connections and not (workspace / ".mcp.json").exists()
    assert (workspace / "made").read_text() == "new\n"
    assert (workspace / "made").stat().st_uid == bawn.uid
    bawn("verify", *wall, "--image", engine.image()).check()


@pytest.mark.parametrize("engine", ["docker"], indirect=True)
def test_docker_is_hardened_and_a_killed_run_leaves_nothing(bawn, engine, workspace):
    process = bawn.popen("run", *CONTAINER, "-c", "id -un; grep -E '^(CapBnd|NoNewPrivs|Seccomp):' "
                         "/proc/1/status | tr -d '\\t\\n'; echo; cat")
    assert process.stdout.readline() == f"{bawn.name}\n", process.stderr.read()
    assert process.stdout.readline() == "CapBnd:0000000000000000NoNewPrivs:1Seccomp:2\n"
    processes = family(process.pid)
    [scratch] = walls.scratch_of(processes)
    shown = engine("inspect", "--format", "{{.HostConfig.NetworkMode}} {{.Config.User}} "
                   "{{.HostConfig.ReadonlyRootfs}}", scratch.name)
    assert shown == f"none {bawn.uid}:{bawn.gid} true\n"
    process.kill()
    wait_for(lambda: not any(map(is_running, processes)), "its processes to end")
    assert not scratch.exists()


@pytest.mark.parametrize("engine", ["rootless docker"], indirect=True)
def test_rootless_docker_is_found_through_its_context(bawn, engine, workspace):
    host = bawn.env.pop("DOCKER_HOST")
    bawn.host_sh(f"docker context create own --docker host={host}; docker context use own")
    bawn.sh("echo new >made; ! echo >.mcp.json", *CONTAINER, "--stage").check()
    assert not (workspace / "made").exists()
    bawn("stage", "apply").check()
    assert (workspace / "made").stat().st_uid == bawn.uid


@pytest.mark.root
@pytest.mark.parametrize("engine", ["docker", "root podman"], indirect=True)
def test_roots_container_is_not_root_yet_uses_roots_files(bawn, engine, workspace, etc, outside):
    etc.write("for-root", "made up\n", mode=0o600)
    for path in ("private", "doomed", outside / "shown"):
        bawn.write(path, "old\n", mode=0o600)
    bawn.write("secret", "made up\n")
    workspace.chmod(0o700)
    script = (f"id -un; cat /etc/for-root secret {outside}/shown; echo new >>private; rm doomed; "
              "touch ~/.xdg.new; git add private; git commit -qm inside; echo >.mcp.json")
    flags = (*CONTAINER, "--deny-read", "secret", "--allow-read", outside / "shown")
    mounts = Path("/proc/self/mounts").read_text().count(str(workspace))

    assert bawn.sh(script, *flags, "--stage").stdout == "nonroot\nold\n"
    assert (workspace / "doomed").exists()
    assert bawn.sh("cat private; touch doomed", "--stage").check().stdout == "old\nnew\n"
    bawn("stage", "discard").check()
    assert bawn.sh(script, *flags).stdout == "nonroot\nold\n"
    assert (workspace / "private").read_text() == "old\nnew\n"
    assert not (workspace / "doomed").exists() and not (workspace / ".mcp.json").exists()
    assert bawn.host_sh("git log --format=%s").stdout == "inside\n"
    assert bawn.host_sh("find ~ -name .xdg.new").stdout
    assert bawn.host_sh("find ~ ! -uid 0 -o ! -gid 0").stdout == ""
    assert Path("/proc/self/mounts").read_text().count(str(workspace)) == mounts


@pytest.mark.root
@pytest.mark.parametrize("engine", ["root podman"], indirect=True)
def test_root_must_ask_to_stay_root_where_no_mount_can_be_mapped(bawn, engine, outside):
    bawn.host_sh(f"mount -t ramfs none {outside}")
    try:
        script, flags = f"id -u >{outside}/uid", (*CONTAINER, "--allow-write", outside)
        refusal = bawn.sh(script, *flags).check(125).stderr
        assert f"non-root user: no id-mapped mount can be made of {outside}" in refusal
        assert "--user root" in refusal and not (outside / "uid").exists()
        bawn.sh(script, *flags, "--user", "root").check()
        assert (outside / "uid").read_text() == "0\n"
    finally:
        bawn.host_sh(f"umount --lazy {outside}")


@pytest.mark.parametrize("engine", ["podman", pytest.param("docker", **AS_ROOT)], indirect=True)
def test_a_container_gets_a_device_and_can_learn(bawn, engine, workspace):
    """Only root may open this device, behind any boundary or none."""
    device = "/dev/loop-control"
    if not Path(device).exists():
        pytest.skip(f"this machine has no {device}")
    script = f"test -c {device} && echo there && (exec 3<>{device}) && echo opened; echo ran"
    result = bawn.sh(script, *CONTAINER, "--allow-device", device)
    assert result.stdout == ("there\nran\n" if bawn.uid else "there\nopened\nran\n")
    result = bawn.sh(f"{script}; curl -sf a.lab.test", *CONTAINER, "--learn", "rules.json")
    assert result.stdout == "ran\n"
    rules = json.loads((workspace / "rules.json").read_text())
    assert rules["network"] == {"allowedDomains": ["a.lab.test"]}


def test_ls_and_stat_work_in_gvisor(bawn, both_users):
    tools.system("runsc")
    bawn.write("file", "four")
    result = bawn.sh("ls file; stat -c '%s %U' file; id -un", *GVISOR).check()
    name = bawn.name if bawn.uid else "nonroot"
    assert result.stdout == f"file\n4 {name}\n{name}\n"


def test_memory_barriers_work_in_gvisor(bawn):
    """bawn skips runsc's own registration, which must not reach the command's."""
    tools.system("runsc")
    number = {"x86_64": 324, "aarch64": 283}[os.uname().machine]
    barrier, register = 8, 16
    result = bawn.python(f"import ctypes; print([ctypes.CDLL(None).syscall({number}, order, 0, 0) "
                         f"for order in ({barrier}, {register}, {barrier})])", *GVISOR).check()
    assert result.stdout == "[-1, 0, 0]\n"


@pytest.mark.parametrize("engine, imaged", [("podman", False), ("podman", True)],
                         indirect=["engine"])
def test_the_home_is_kept_and_judged_in_gvisor(bawn, engine, imaged, home):
    """A link or a .git file in the workspace could lead the host's git there."""
    tools.system("runsc")
    flags = (*GVISOR, *(("--image", engine.image()) if imaged else ()))
    result = bawn.sh("mkdir -p ~/.tool/.git/hooks; cd ~/.tool; echo kept >file; "
                     "echo planted >.git/hooks/pre-commit", *flags).check()
    assert not (bawn.own_home() / ".tool/.git/hooks/pre-commit").exists()
    assert "pre-commit" in result.stderr and not (home / ".tool").exists()
    bawn.sh("echo dropped >~/.tool/file", *flags, "--ephemeral").check()
    assert bawn.sh("cat ~/.tool/file", *flags).check().stdout == "kept\n"
    assert bawn("stage", "list", "--json").check().json() == []


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_a_killed_run_of_an_image_in_gvisor_leaves_nothing(bawn, engine):
    process = bawn.popen("run", *GVISOR, "--image", engine.image(), "sh", "-c", "echo up; cat")
    assert process.stdout.readline() == "up\n", process.stderr.read()
    processes = family(process.pid)
    [scratch] = walls.scratch_of(processes)
    assert len(engine.leftovers()) > 1
    process.kill()
    wait_for(lambda: not any(map(is_running, processes)), "its processes to end")
    assert not scratch.exists() and engine.leftovers() == []


@pytest.mark.parametrize("engine", ["docker", pytest.param("root podman", **AS_ROOT)],
                         indirect=True)
def test_limits_hold_and_are_named(bawn, engine):
    result = bawn.python("print(len(b'x' * (8 << 20)), flush=True); b'x' * (256 << 20)", *CONTAINER,
                         "--memory", "64M", "--cpus", "1.5", "--pids", "64").check(137)
    assert result.stdout == f"{8 << 20}\n" and "--memory" in result.stderr


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_a_limit_that_the_engine_ignores_is_refused(bawn, engine, workspace):
    if not Path("/sys/fs/cgroup/memory").is_dir():
        pytest.skip("a rootless engine ignores limits only where they are on cgroup v1")
    result = bawn.sh("touch ran", *CONTAINER, "--memory", "64M").check(125)
    assert "--memory" in result.stderr and "ignored" in result.stderr
    assert not (workspace / "ran").exists()


@pytest.mark.root
def test_gvisor_holds_a_memory_limit(bawn):
    tools.system("runsc")
    result = bawn.python("print('ran', flush=True); b'x' * (600 << 20)", *GVISOR,
                         "--memory", "200M").check(137)
    assert result.stdout == "ran\n" and "--memory" in result.stderr


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_a_container_can_be_staged_and_timed(bawn, engine, workspace):
    bawn.sh("echo new >made", *CONTAINER, "--stage", "--timeout", "1h").check()
    bawn.sh("echo new >more", *CONTAINER, "--stage", "--image", engine.image()).check()
    assert not (workspace / "made").exists()
    bawn("stage", "apply").check()
    assert (workspace / "made").read_text() == "new\n"
    bawn.sh("trap '' TERM; sleep 100", *CONTAINER, "--timeout", "100ms").check(124)


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_a_container_gets_listed_sockets_and_odd_paths(bawn, engine, outside):
    odd = bawn.write(outside / 'a,b "c":d=e/file', "old").parent
    script = f"""
import os, socket
print(os.path.exists("{outside}/unnamed"), open({str(odd / "file")!r}, "a").write("new"))
socket.socket(socket.AF_UNIX).connect("{outside}/listed")
"""
    bawn.write(outside / "unnamed")
    with socket.create_server(str(outside / "listed"), family=socket.AF_UNIX) as listener:
        result = bawn.python(script, *CONTAINER, "--allow-socket", outside / "listed",
                             "--allow-write", odd).check()
        listener.settimeout(10)
        listener.accept()[0].close()
    assert result.stdout == "False 3\n" and (odd / "file").read_text() == "oldnew"
    assert "--name" in bawn.sh("true", *CONTAINER, "--name", "x").check(125).stderr


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_a_link_gives_the_workspace_no_unguarded_name(bawn, engine, workspace):
    bawn.write("file", "seen")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        Path(directory).chmod(0o755)
        link = Path(directory, "link")
        link.symlink_to(workspace)
        result = bawn.sh(f"cat {link}/file; echo >{link}/.mcp.json; echo >allowed", *CONTAINER,
                         "--allow-read", link).check()
    assert result.stdout == "seen" and (workspace / "allowed").exists()
    assert not (workspace / ".mcp.json").exists()


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
@pytest.mark.parametrize("name", ["a\udcff.key", "a\r\nb.key"], ids=["not UTF-8", "CR LF"])
def test_a_hidden_name_that_an_engine_would_change_is_refused(bawn, engine, name):
    bawn.write(name, "made up")
    result = bawn.sh("cat *.key", *CONTAINER, "--deny-read", "*.key").check(125)
    assert result.stdout == "" and "cannot be given the path" in result.stderr


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_an_image_that_moves_the_workspace_is_refused(bawn, engine, workspace):
    image = engine.image_with_link(workspace.parts[1], "/tmp/moved")
    result = bawn.sh("echo >.mcp.json", *CONTAINER, "--image", image)
    assert not (workspace / ".mcp.json").exists()
    assert "a symbolic link in the image" in result.check(125).stderr


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_a_container_ends_when_a_hidden_file_is_replaced(bawn, engine, workspace):
    bawn.write("secret", "made up")
    process = bawn.popen("run", *CONTAINER, "--deny-read", "secret", "-c", "echo up; cat")
    assert process.stdout.readline() == "up\n"
    bawn.write("draft", "made up again").rename(workspace / "secret")
    assert process.wait(timeout=60) == 125 and "secret" in process.stderr.read()


def test_a_signal_ends_a_run_whose_engine_hangs(bawn, outside):
    bawn.write(outside / "bin/podman", f"""#!/bin/sh
        if [ "$1" = rm ]; then kill "$(cat {outside}/pid)"; exit; fi
        echo $$ >{outside}/pid; exec sleep 100""", mode=0o755)
    process = bawn.popen("run", *CONTAINER, "true", env={"PATH": f"{outside}/bin:/usr/bin:/bin"})
    wait_for((outside / "pid").exists)
    processes = family(process.pid)
    process.terminate()
    assert process.wait(timeout=20) == 143
    wait_for(lambda: not any(map(is_running, processes)), "its processes to end")


def test_gvisor_hides_a_replaced_file_and_keeps_a_conflict(bawn, workspace, outside):
    tools.system("runsc")
    secret = bawn.write(outside / "secret", "made up")
    bawn.write("both", "old")
    process = bawn.popen("run", *GVISOR, "--allow-read", outside, "--deny-read", secret, "-c",
                         f"echo inside >both; echo >other; echo up; read _; cat {secret}")
    assert process.stdout.readline() == "up\n"
    bawn.write("both", "outside")
    bawn.write(outside / "draft", "made up again").rename(secret)
    supervisor = family(process.pid)[1]
    wait_for(lambda: f" {secret} " in Path(f"/proc/{supervisor}/mountinfo").read_text(),
             "the new cover")
    out, err = process.communicate("\n", timeout=60)
    assert (process.returncode, out) == (125, "") and "bawn stage diff" in err
    assert (workspace / "both").read_text() == "outside" and (workspace / "other").exists()
    assert "already holds changes" in bawn.sh("true", *GVISOR).check(125).stderr
    bawn("stage", "apply", "--force", "both").check()
    assert (workspace / "both").read_text() == "inside\n"


@pytest.mark.parametrize("flags", [
    ("--image", "x"), (*CONTAINER, "--allow-weaker", "guard"), (*GVISOR, "--pids", "99"),
    (*GVISOR, "--allow-socket", "/run/x.sock"), (*GVISOR, "--allow-device", "/dev/fuse"),
    (*GVISOR, "--allow-write", "~/.notes")], ids=" ".join)
def test_what_a_boundary_cannot_hold_is_refused_by_name(bawn, workspace, flags):
    result = bawn.sh("touch ran", *flags).check(125)
    assert f"cannot hold {flags[-2]}" in result.stderr and not (workspace / "ran").exists()
