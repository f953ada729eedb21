"""Named sandboxes: what their commands share, and when they end."""

import json
import signal
from pathlib import Path

import pytest

from lab.waiting import wait_for

NAME = ("--name", "shared")


def is_kept():
    return "/shared" in Path("/proc/net/unix").read_text()


@pytest.fixture(autouse=True)
def end_afterwards(bawn):
    yield
    if is_kept():
        bawn.run(*NAME, "--idle", "0", "true")
        wait_for(lambda: not is_kept(), "the sandbox to end")


def test_tmp_is_shared_by_name_only(bawn, both_users):
    bawn.sh("echo kept > /tmp/note", *NAME).check()
    assert bawn.sh("cat /tmp/note", *NAME).stdout == "kept\n"
    assert bawn.sh("cat /tmp/note; echo ran", "--name", "other", "--idle", "0").stdout == "ran\n"


def test_a_background_server_lasts_and_can_be_ended(bawn):
    bawn.write("page", "served")
    bawn.sh("python3 -m http.server 8000 > /dev/null 2>&1 & echo $! > /tmp/pid", *NAME).check()
    wait_for(lambda: bawn.run(*NAME, "curl", "-s", "localhost:8000/page").stdout == "served")
    bawn.sh("kill $(cat /tmp/pid)", *NAME).check()
    wait_for(lambda: bawn.run(*NAME, "curl", "-s", "localhost:8000").returncode == 7)


def test_the_first_workspace_and_policy_stay(bawn, workspace, outside):
    bawn.run(*NAME, "--allow-read", outside, "true").check()
    result = bawn.sh(f"pwd; touch made {workspace}/made", *NAME, "--allow-write", outside,
                     cwd=outside)
    assert result.stdout == f"{outside}\n"
    assert "were not applied" in result.stderr
    assert (workspace / "made").exists() and not (outside / "made").exists()


def test_each_command_has_its_own_streams_environment_and_status(bawn):
    bawn.run(*NAME, "true", env={"COLOUR": "red"}).check()
    result = bawn.sh('cat; echo "$COLOUR-$API_TOKEN" >&2; exit 3', *NAME, input="in",
                     env={"COLOUR": "blue", "API_TOKEN": "made-up"}).check(3)
    assert (result.stdout, result.other_stderr) == ("in", "blue-\n")
    bawn.run(*NAME, "no-such-program").check(127)


def test_each_command_hears_of_its_own_denials(bawn, outside):
    events = outside / "events"
    for _ in range(2):
        result = bawn.sh("(: > .mcp.json) 2>/dev/null", *NAME, "--events", events)
        assert ".mcp.json" in result.stderr
    assert bawn.run(*NAME, "true").stderr == ""
    assert sum(".mcp.json" in json.loads(line).get("target", "")
               for line in events.read_text().splitlines()) == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_command_ends_with_its_launcher(bawn, number):
    process = bawn.popen("run", *NAME, "--", "sh", "-c", "echo ready; exec sleep 60")
    assert process.stdout.readline() == "ready\n"
    process.send_signal(number)
    assert process.communicate(timeout=30)[0] == ""
    bawn.run(*NAME, "true").check()


def test_first_commands_at_once_start_one_sandbox(bawn):
    runs = [bawn.popen("run", *NAME, "--", "sh", "-c", "echo >> /tmp/count") for _ in range(10)]
    assert [run.wait(60) for run in runs] == [0] * 10
    assert bawn.sh("wc -l < /tmp/count", *NAME).stdout == "10\n"


def test_it_ends_when_idle(bawn):
    bawn.sh("touch /tmp/note; sleep 60 > /dev/null 2>&1 &", *NAME, "--idle", "200ms").check()
    wait_for(lambda: not is_kept(), "the sandbox to end")
    assert bawn.sh("ls /tmp", *NAME).check().stdout == ""


def test_bad_settings_are_reported_and_start_nothing(bawn, workspace):
    result = bawn.run(*NAME, "--settings", bawn.settings({"filesytem": {}}), "touch", "ran")
    assert "filesystem" in result.check(125).stderr
    assert "--name" in bawn.run("--name", "a/b", "touch", "ran").check(125).stderr
    assert not is_kept() and not (workspace / "ran").exists()


def test_a_later_command_gets_no_copy_of_a_secret(bawn):
    real, flags = "made-up-3f9c2b7e41d8a605", (*NAME, "--secret", "TOKEN=api.test")
    first = {"TOKEN": real, "EARLY": f"a:{real}"}
    stand_in = bawn.sh("echo $TOKEN", *flags, env=first).check().stdout.strip()
    later = bawn.sh("echo $TOKEN,$EARLY,$LATE,$COLOUR", *flags,
                    env={**first, "LATE": f"b:{real}", "COLOUR": "red"})
    assert stand_in != real and later.stdout == f"{stand_in},a:{stand_in},,red\n"


@pytest.mark.parametrize("given", ["variable", "flag"])
def test_a_copy_is_withheld_from_a_later_command_that_lacks_the_secret(bawn, given):
    real = "made-up-3f9c2b7e41d8a605"
    flags, env = (("--env", f"TOKEN={real}"), {}) if given == "flag" else ((), {"TOKEN": real})
    bawn.sh("true", *NAME, *flags, "--secret", "TOKEN=api.test", env=env).check()
    later = bawn.sh("echo $LATE,$COLOUR", *NAME, env={"LATE": f"b:{real}", "COLOUR": "red"})
    assert later.stdout == ",red\n"


def test_a_later_command_keeps_its_own_value_of_a_variable_that_held_a_copy(bawn):
    real = "made-up-3f9c2b7e41d8a605"
    first = bawn.sh("echo $PLACE", *NAME, "--secret", "TOKEN=api.test",
                    env={"TOKEN": real, "PLACE": f"live:{real}"}).check().stdout
    assert first.startswith("live:") and real not in first
    assert bawn.sh("echo $PLACE", *NAME, env={"PLACE": "scratch"}).stdout == "scratch\n"
    assert bawn.sh("echo ${PLACE-unset}", *NAME).stdout == "unset\n"
    assert bawn.sh("echo $PLACE", *NAME, env={"PLACE": f"live:{real}"}).stdout == first


@pytest.mark.needs_root
def test_a_broken_managed_file_stops_a_joining_run(bawn, etc):
    managed = etc.write("bawn/managed.json", "{}")
    assert bawn.sh("echo ran", *NAME).stdout == "ran\n"
    etc.write("bawn/managed.json", "{")
    result = bawn.sh("echo ran", *NAME)
    etc.write("bawn/managed.json", "{}")
    assert (result.returncode, result.stdout) == (125, "") and str(managed) in result.stderr


def test_the_time_limit_is_named_and_recorded_as_in_any_run(bawn, outside):
    events = outside / "events"
    result = bawn.sh("echo ran; sleep 60", *NAME, "--timeout", "1s", "--events", events).check(124)
    assert result.stdout == "ran\n" and result.stderr.count("(--timeout 1s)") == 1
    assert bawn.sh("true", *NAME).check().stderr == ""
    kinds = [json.loads(line)["kind"] for line in events.read_text().splitlines()]
    assert kinds.count("limit") == 1


def test_events_cannot_go_to_a_descriptor_of_the_first_command(bawn):
    result = bawn.sh("echo ran", *NAME, "--events", "/dev/stdout").check(125)
    assert result.stdout == "" and "give --events the path of a file" in result.stderr
    assert '"kind":"start"' in bawn.sh("true", "--events", "/dev/stdout").check().stdout


def test_events_never_go_to_one_of_bawns_own_descriptors(bawn, outside):
    run = f"{bawn.executable} run --events /dev/fd/3 -- echo ran"
    result = bawn.host("sh", "-c", run).check(125)
    assert result.stdout == "" and "no such descriptor was passed on" in result.stderr
    assert bawn.host_sh(f"{run} 3> {outside}/events").check().stdout == "ran\n"
    assert '"kind":"end"' in (outside / "events").read_text()
