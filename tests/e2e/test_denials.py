"""The closing summary, the event file, and `bawn why`."""

import json
import os
import random
import shlex

import pytest

from writes import write_each


def suggested(text):
    return [word for line in text.splitlines() if "allow with: " in line
            for word in shlex.split(line.split("allow with: ")[1])]


def events_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_nothing_is_said_when_nothing_is_refused(bawn):
    bawn.write(".vscode/a")
    result = bawn.sh("echo x > a; mkdir -p .vscode /usr/bin; rm -f .mcp.json").check()
    assert (result.stdout, result.stderr) == ("", "")


@pytest.mark.parametrize("script", [
    "echo x > /srv/outside/\"it's [a] *file\"", "mkdir -p /srv/outside/a/b", "echo x > ~/.bashrc",
    "rm /srv/outside/old", "mv /srv/outside/old /srv/outside/new",
    "python3 -c \"__import__('os').chmod('/srv/outside/old', 0o600)\"",
    "mkdir -p .vscode && echo x > .vscode/a", "git config core.pager less",
    "echo x > .git/hooks/pre-commit", "echo x > ~/notes", "mkdir ~/new",
    "git config -f /srv/outside/old a.b c", "rmdir /srv/outside/empty", "echo >> ~/.bashrc"])
def test_the_suggested_flags_are_enough(bawn, outside, home, script):
    bawn.write(outside / "old")
    (outside / "empty").mkdir()
    refused = bawn.sh(script)
    assert refused.returncode != 0 and suggested(refused.stderr), refused
    assert "refused by" not in bawn.sh(script, *suggested(refused.stderr)).check().stderr


def test_pythons_cache_is_no_news(bawn, outside):
    bawn.write(outside / "module.py")
    assert bawn.python("import module", "--allow-read", outside,
                       env={"PYTHONPATH": outside}).check().stderr == ""
    assert os.listdir(outside) == ["module.py"]


def test_a_host_is_named_with_a_flag_that_is_enough(bawn, net):
    server = net.http("a.test")
    refused = bawn.run("--", "curl", "-s", server.url)
    assert not server.connections
    bawn.run(*suggested(refused.stderr), "--", "curl", "-sf", server.url).check()


def test_a_deny_names_its_file_and_key_and_offers_no_flag(bawn):
    settings = bawn.settings({"filesystem": {"denyWrite": [f"{bawn.workspace}/*.json"]}})
    _, summary = write_each(bawn, ["a.json", "a.json"], "--settings", settings)
    assert "filesystem.denyWrite" in summary and str(settings) in summary
    assert summary.count("  write ") == 1 and not suggested(summary)


@pytest.mark.needs_root
def test_a_flag_that_a_lock_would_ignore_is_not_suggested(bawn, etc):
    etc.write("bawn/managed.json", '{"filesystem": {"allowManagedUnprotectOnly": true}}')
    _, summary = write_each(bawn, [".mcp.json", "/etc/new"])
    assert suggested(summary) == ["--allow-write", "/etc/new"]
    assert "allowManagedUnprotectOnly" in summary
    assert not suggested(bawn("why", "write", ".mcp.json").check(1).stdout)


def test_quiet_and_ignored_violations_still_reach_the_event_file(bawn, outside):
    log = outside / "events"
    settings = bawn.settings({"ignoreViolations": {"*": ["/etc/noise"]}})
    _, summary = write_each(bawn, ["/etc/noise", "/etc/heard"], "--settings", settings,
                            "--events", log)
    assert "write /etc/heard" in summary and "write /etc/noise" not in summary
    assert "bawn:" not in write_each(bawn, ["/etc/quiet"], "--quiet", "--events", log)[1]
    assert [event["target"] for event in events_in(log) if event["kind"] == "write"] == [
        "/etc/noise", "/etc/heard", "/etc/quiet"]


def test_the_event_file_records_a_run_and_cannot_be_changed_by_it(bawn, workspace, net):
    script = f"curl -s {net.http('a.test').url}; echo forged >> log; exit 3"
    bawn.sh(script, "--events", "log", "--allow-host", "a.test").check(3)
    start, *middle, end = events = events_in(workspace / "log")
    assert {(event["version"], event["run"]) for event in events} == {(1, start["run"])}
    assert (start["kind"], start["command"]) == ("start", ["sh", "-c", script])
    assert (end["kind"], end["status"]) == ("end", 3)
    assert {(event["kind"], event["target"], event["outcome"]) for event in middle} >= {
        ("connect", "a.test:80", "allow"), ("write", str(workspace / "log"), "deny")}


def test_runs_can_share_an_event_file(bawn, outside):
    script = "for n in $(seq 100); do true > /etc/$n; done 2>/dev/null; true"
    runs = [bawn.popen("run", "--events", outside / "log", "--", "sh", "-c", script)
            for _ in range(4)]
    for run in runs:
        run.communicate(timeout=60)
    ids = [event["run"] for event in events_in(outside / "log")]
    assert [ids.count(run) for run in set(ids)] == [102] * 4


@pytest.mark.parametrize("plant, path", [
    ("ln -s ~/victim log", "log"), ("ln -s ~ logs", "logs/victim"), ("mkfifo log", "log")])
def test_the_event_file_is_not_opened_through_what_a_run_planted(bawn, home, plant, path):
    victim = bawn.write(home / "victim", "mine")
    bawn.sh(plant).check()
    result = bawn.sh("echo ran", "--events", path).check(125)
    assert "events" in result.stderr and not result.stdout
    assert victim.read_text() == "mine"


def test_why_answers_each_kind_of_question(bawn, home):
    bawn.write(home / ".ssh/id")
    for question, flags in [(["read", home / ".ssh/id"], ["--allow-read", f"{home}/.ssh/id"]),
                            (["write", "/etc/new"], ["--allow-write", "/etc/new"]),
                            (["write", "/dev/kvm"], ["--allow-device", "/dev/kvm"]),
                            (["connect", "A.test"], ["--allow-host", "a.test:443"]),
                            (["connect", "localhost:5432"], ["--allow-host-port", "5432"]),
                            (["connect", "/run/a.sock"], ["--allow-socket", "/run/a.sock"]),
                            (["request", "GET", "http://a.test/x"], ["--allow-host", "a.test"])]:
        denied = bawn("why", *question).check(1)
        assert denied.stdout.startswith("denied") and suggested(denied.stdout) == flags
        answer = bawn("why", "--json", *flags, *question).check().json()
        assert answer["allowed"] and answer["outcome"] == "allow"
    bawn("why", "write", "/dev/null").check()


@pytest.mark.parametrize("words", [[], ["eat", "x"], ["write"], ["write", ""], ["connect", "a b"],
                                   ["request", "GET"], ["request", "GET", "ftp://a.test"]])
def test_why_refuses_a_bad_question(bawn, words):
    result = bawn("why", *words).check(125)
    assert result.stderr.startswith("bawn: ") and not result.stdout


@pytest.mark.parametrize("seed", range(4))
def test_why_agrees_with_enforcement(bawn, workspace, outside, seed):
    chance = random.Random(seed)
    directories = [workspace / name for name in (
        ".", "a", "a/b", ".claude", ".vscode", "a/.vscode", ".git", ".git/hooks", "n/.git/hooks")]
    directories += [outside, outside / "a", bawn.home]
    for directory in directories:
        directory.mkdir(parents=True, exist_ok=True)
    (workspace / "link").symlink_to(outside / "a")
    names = ["f", "f.key", ".mcp.json", "settings.json", "pre-commit", "x.sample", ".envrc"]
    paths = [d / name for d in [*directories, workspace / "link"] for name in names]
    paths = chance.sample(paths, 40)
    for path in paths[:15]:
        path.touch()
    flags = []
    for flag in ["--allow-write"] * 2 + ["--deny-write", "--unprotect"] * 2 + ["--deny-read"]:
        pattern = chance.choice(["*.key", "**/f", ".*.json", *names])
        whole = flag in ("--allow-write", "--unprotect") and chance.random() < 0.5
        flags += [flag, chance.choice(directories) / ("" if whole else pattern)]
    paths = [path for path in paths if path.parent != bawn.home or path.name[0] != "."]
    allowed = [str(path) for path in paths if bawn("why", *flags, "write", path).returncode == 0]
    assert 0 < len(allowed) < len(paths)
    assert write_each(bawn, paths, *flags)[0] == allowed, flags
    changed = {os.path.realpath(path) for path in paths if path.exists() and path.read_text()}
    assert changed == {os.path.realpath(path) for path in allowed}


def test_why_inside_takes_no_method_for_a_path(bawn):
    result = bawn.run(bawn.executable, "why", "request", "./x", "https://a.test/")
    assert result.returncode == 1 and "denied: request ./x https://a.test/" in result.stdout


def test_why_knows_what_a_hidden_directory_takes_with_it(bawn, outside):
    bawn.write(outside / "open", "x")
    (outside / "d").mkdir()
    (outside / "d/link").symlink_to("../open")
    flags = ["--allow-read", outside, "--deny-read", outside / "d",
             "--allow-socket", outside / "d/s"]
    for question in (["read", outside / "d/link"], ["connect", outside / "d/s"]):
        fix = suggested(bawn("why", *flags, *question).check(1).stdout)
        assert fix == ["--allow-read", str(question[1])]
        bawn("why", *flags, *fix, *question).check()
    flags += ["--allow-write", outside / "d/new"]
    assert "exists at the start" in bawn("why", *flags, "write", outside / "d/new").check(1).stdout
    assert write_each(bawn, [outside / "d/new", "f"], *flags)[0] == ["f"]
