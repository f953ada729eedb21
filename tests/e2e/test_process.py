"""Arguments, exit status, signals, descriptors, environment and privilege."""

import os
import signal
import socket
from pathlib import Path

import pytest

from lab.processes import children, family, is_running
from lab.waiting import wait_for


def started(bawn, script, *flags):
    process = bawn.popen("run", *flags, "--", "sh", "-c", script)
    assert process.stdout.readline() == "ready\n"
    return process


def test_a_quiet_run_adds_nothing(bawn, both_users):
    result = bawn.sh("echo out; echo err >&2").check()
    assert (result.stdout, result.stderr) == ("out\n", "err\n")


def test_arguments_arrive_byte_for_byte(bawn):
    words = [b"--version", b"-c", b"--", b"a b", b"", b"!x $HOME *", b"line\nbreak", b"\xff\xfe"]
    result = bawn.run("printf", r"%s\0", *words).check()
    assert os.fsencode(result.stdout).split(b"\0")[:-1] == words


def test_a_string_runs_in_a_shell(bawn):
    assert bawn.run("-c", "echo $((1 + 2)) | cat", input="").check().stdout == "3\n"


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 7", 7), ("exit 255", 255),
    ("kill -TERM $$", 143), ("kill -KILL $$", 137)])
def test_exit_status_is_the_commands(bawn, script, status):
    bawn.sh(script).check(status)


def test_a_command_that_cannot_run(bawn):
    assert "no-such-program" in bawn.run("no-such-program").check(127).stderr
    assert "Permission denied" in bawn.run(bawn.write("data", "echo")).check(126).stderr
    assert "no command" in bawn.run().check(125).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_are_passed_on(bawn, number):
    killed = started(bawn, "echo ready; exec sleep 60")
    killed.send_signal(number)
    assert killed.wait(30) == 128 + number
    handled = started(bawn, f"trap 'exit 9' {number:d}; echo ready; sleep 60 & wait")
    handled.send_signal(number)
    assert handled.wait(30) == 9


def test_ignored_signals_stay_ignored(bawn):
    show = "grep -E 'SigIgn|SigBlk' /proc/self/status"
    outside = bawn.host_sh(f"trap '' HUP PIPE; exec {show}").stdout
    assert bawn.host_sh(f"trap '' HUP PIPE; exec {bawn.executable} run {show}").stdout == outside


def test_umask_and_limits_are_inherited(bawn):
    result = bawn.host_sh(f"umask 027; ulimit -Sn 200; {bawn.executable} run -c 'umask; ulimit -n'")
    assert result.stdout == "0027\n200\n"


@pytest.mark.parametrize("victim", ["launcher", "init"])
def test_nothing_outlives_a_kill(bawn, net, victim):
    net.http("allowed.test")
    process = started(bawn, "curl -so /dev/null allowed.test; "
                      "setsid sleep 60 & echo ready; sleep 60", "--allow-host", "allowed.test")
    inside = family(process.pid)[1:]
    assert len(inside) >= 4
    os.kill(process.pid if victim == "launcher" else children(process.pid)[0], signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, inside)), "every process to end")
    if victim == "init":
        assert process.wait(30) == 125
        assert "was killed" in process.stderr.read()


def test_a_secrets_source_does_not_outlive_a_kill(bawn, outside):
    source = {"command": f"touch {outside}/asked; sleep 50"}
    process = bawn.popen("run", "--settings", bawn.settings({
        "network": {"allowedDomains": ["allowed.test"]},
        "credentials": {"envVars": [{"name": "TOKEN", "mode": "mask", "source": source}]}}), "true")
    wait_for((outside / "asked").exists, "the source to run")
    inside = family(process.pid)[1:]
    assert len(inside) >= 4
    process.kill()
    wait_for(lambda: not any(map(is_running, inside)), "every process to end")


def test_the_network_stays_closed_when_the_gateway_is_killed(bawn, net):
    server = net.http("allowed.test")
    process = started(bawn, "curl -so /dev/null allowed.test; echo ready; read line; "
                      "curl -s allowed.test || echo refused", "--allow-host", "allowed.test")
    gateway = children(process.pid)[-1]
    os.kill(gateway, signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{gateway}"), "the launcher to notice")
    out, err = process.communicate("\n", 30)
    assert out == "refused\n"
    assert "gateway was ended by signal 9" in err
    assert len(server.requests) == 1


def test_background_jobs_end_with_the_command(bawn):
    assert bawn.sh("sleep 600 & echo done", timeout=30).check().stdout == "done\n"


def test_a_closed_pipe_is_seen_at_once(bawn):
    process = bawn.popen("run", "--", "sh", "-c", "echo ready; exec >&-; read line")
    assert process.stdout.read() == "ready\n"
    assert process.poll() is None


def test_no_descriptor_leaks_in(bawn, outside):
    with open(bawn.write(outside / "secret", "x")) as leaked:
        result = bawn.sh("ls /proc/$$/fd; true", pass_fds=[leaked.fileno()])
    assert result.stdout.split() == ["0", "1", "2"]


def test_a_closed_standard_descriptor_stays_closed(bawn):
    result = bawn.host_sh(f"{bawn.executable} run -- sh -c 'ls /proc/$$/fd; true' <&-")
    assert result.stdout.split() == ["1", "2"]


def test_standard_input_that_is_a_way_out_is_refused(bawn, workspace, outside):
    directory = os.open(outside, os.O_RDONLY)
    assert "directory" in bawn.sh("touch ran", stdin=directory).check(125).stderr
    os.close(directory)
    with socket.socket() as network:
        assert "socket" in bawn.sh("touch ran", stdin=network).check(125).stderr
    assert not (workspace / "ran").exists()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        bawn.sh("touch ran", stdin=theirs).check()
    assert (workspace / "ran").exists()


def test_nothing_outside_can_be_signalled(bawn):
    script = ("sleep 60 & "
              f"{bawn.executable} run -- sh -c \"kill $!; kill -TERM -1; kill -TERM 0\"; "
              "echo $?; kill -0 $! && echo alive; kill $!")
    assert bawn.host("sh", "-c", script).stdout == "143\nalive\n"


def test_no_privilege(bawn, both_users):
    status = dict(line.split(":\t") for line in
                  bawn.run("grep", "-E", "^(Cap|NoNew|Seccomp:)", "/proc/self/status")
                  .check().stdout.splitlines())
    assert {value for key, value in status.items() if key.startswith("Cap")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert bawn.sh("id -u; whoami").stdout == f"{bawn.uid}\n{bawn.name}\n"


def test_no_nested_user_namespace(bawn):
    script = "unshare -U true && echo nested; echo ran"
    assert bawn.host_sh(script).stdout == "nested\nran\n"
    refused = bawn.sh(script)
    assert refused.stdout == "ran\n" and "  namespace /usr/bin/unshare\n" in refused.stderr
    assert bawn.sh(script, "--allow-weaker", "guard").stdout == "ran\n"


def test_environment(bawn):
    inherited = {"EDITOR": "ed", "API_TOKEN": "a", "NPM_TOKEN": "b", "SSH_AUTH_SOCK": "/run/agent",
                 "https_proxy": "http://proxy.test:1", "COLOUR": "red"}
    result = bawn.run("--pass-env", "NPM_TOKEN", "--deny-env", "COLOUR", "--env", "NEW=a=b", "env",
                      env=inherited)
    inside = dict(line.split("=", 1) for line in result.check().stdout.splitlines())
    assert {name: inside.get(name) for name in [*inherited, "NEW"]} == {
        "EDITOR": "ed", "API_TOKEN": None, "NPM_TOKEN": "b",
        "SSH_AUTH_SOCK": "/dev/.bawn/ssh-agent",
        "https_proxy": None, "COLOUR": None, "NEW": "a=b"}


def test_the_command_does_not_start_without_namespaces(bawn, workspace):
    """The limit belongs to a user namespace that this test makes."""
    script = "echo {} > /proc/sys/user/max_user_namespaces; exec " + (
        f"{bawn.executable} run --boundary native touch ran")
    result = bawn.host("unshare", "-Ur", "sh", "-c", script.format(0)).check(125)
    assert "user.max_user_namespaces" in result.stderr
    assert not (workspace / "ran").exists()
    bawn.host("unshare", "-Ur", "sh", "-c", script.format(9)).check()
    assert (workspace / "ran").exists()


def test_timeout_ends_even_a_command_that_ignores_it(bawn):
    result = bawn.sh("trap '' TERM; echo ran; sleep 60", "--timeout", "1s").check(124)
    assert result.stdout == "ran\n"
    assert "--timeout" in result.stderr
    bawn.sh("exit 3", "--timeout", "1m").check(3)


def test_timeout_ends_a_command_that_has_suspended_the_launcher(bawn):
    # A process group with no parent in its session cannot be stopped in this way.
    start = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], process_group=0))"
    result = bawn.host("/usr/bin/python3", "-c", start, bawn.executable, "run", "--timeout", "1s",
                       "-c", "sleep 60 & echo ran; kill -TTIN $$", timeout=30).check(124)
    assert result.stdout == "ran\n"


def test_parallel_runs_in_one_directory(bawn, workspace):
    runs = [bawn.popen("run", "--", "touch", f"made{number}") for number in range(20)]
    assert [(run.wait(60), run.stderr.read()) for run in runs] == [(0, "")] * 20
    assert len(list(workspace.glob("made*"))) == 20


@pytest.mark.needs_root
def test_init_and_the_guard_have_only_what_they_need(bawn, both_users):
    process = bawn.popen("run", "sh", "-c", "echo up; cat")
    assert process.stdout.readline() == "up\n"
    found = {Path(os.readlink(f"/proc/{pid}/exe")).name: Path("/proc", str(pid))
             for pid in family(process.pid)}
    assert (found["bawn"] / "environ").read_bytes()
    for name in "bawn-init", "bawn-guard":
        assert (found[name] / "environ").read_bytes() == b""
    for thread in (found["bawn-guard"] / "task").iterdir():
        status = dict(line.split(":\t") for line in (thread / "status").read_text().splitlines()
                      if ":\t" in line)
        assert int(status["CapPrm"], 16) in (0, 1 << 19) and int(status["CapBnd"], 16) == 0
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert "bawn-init" not in bawn.sh("cat /proc/[0-9]*/comm").check().stdout


@pytest.mark.parametrize("ignored", [True, False])
def test_a_signal_ends_a_slow_start_unless_the_caller_ignores_it(bawn, outside, ignored):
    source = {"command": f"touch {outside}/asked; sleep 1; echo made-up-value"}
    settings = bawn.settings({
        "network": {"allowedDomains": ["api.test"]},
        "credentials": {"envVars": [{"name": "TOKEN", "mode": "mask", "injectHosts": ["api.test"],
                                     "source": source}]}})
    process = bawn.host_popen("env", f"--{'ignore' if ignored else 'default'}-signal=INT",
                              bawn.executable, "run", "--settings", settings, "echo", "ran")
    wait_for((outside / "asked").exists)
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate(timeout=30)
    assert (process.returncode, out) == ((0, "ran\n") if ignored else (130, ""))
