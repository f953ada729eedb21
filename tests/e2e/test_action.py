"""The GitHub Action: linted, and its step run with the variables that action.yml gives it."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from lab import machine, paths, tools

KEY = "sk-ant-api03-" + "MadeUpValue0" * 3


def action():
    return yaml.safe_load((paths.SOURCE / "action.yml").read_text())


class Step:
    """Plays the runner."""

    def __init__(self, bawn, env=None, before=(), **given):
        inputs = {name: spec.get("default", "") for name, spec in action()["inputs"].items()}
        inputs.update({name.replace("_", "-"): text for name, text in given.items()},
                      bawn=str(bawn.executable))
        step = action()["runs"]["steps"][-1]
        variables = {name: inputs[re.fullmatch(r"\${{ inputs\.(\S+) }}", expression)[1]]
                     for name, expression in step["env"].items()}
        output = bawn.write(bawn.outside / "output")
        self.result = bawn.host(*before, "/bin/bash", "-eo", "pipefail", "-c", step["run"], env={
            **variables, **(env or {}), "GITHUB_ACTION_PATH": paths.SOURCE,
            "GITHUB_OUTPUT": output, "RUNNER_TEMP": bawn.outside})
        self.log = self.result.stdout
        self.outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())


@pytest.fixture
def runner(bawn):
    if not os.access("/sys/fs/cgroup/memory/cgroup.procs", os.W_OK):
        pytest.skip("the profile's limits need cgroups, and the tests can use only version 1")
    return bawn


def test_actionlint_accepts_the_action_and_the_documented_workflow(bawn):
    page = (paths.SOURCE / "docs/reference/ci.md").read_text()
    example = re.search(r"```yaml\n(.*?)```", page, re.S)[1]
    workflow = re.sub(r"uses: OWNER/bawn@\w+", "uses: ./bawn", example)
    bawn.write("bawn/action.yml", (paths.SOURCE / "action.yml").read_text())
    bawn.write(".github/workflows/agent.yml", workflow)
    # It checks an action's metadata but not its steps, so those are given to it as a workflow.
    inputs = {name: {"type": "string"} for name in action()["inputs"]}
    outputs = {name: spec["value"] for name, spec in action()["outputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "steps": action()["runs"]["steps"], "outputs": outputs}
    bawn.write(".github/workflows/steps.yml",
               yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}))
    bawn.host(tools.conda("actionlint")).check()
    bawn.write(".github/workflows/agent.yml", workflow.replace("secrets:", "secrest:"))
    assert "secrest" in bawn.host(tools.conda("actionlint")).check(1).stdout
    assert not any("${{" in step["run"] for step in action()["runs"]["steps"])


@pytest.mark.root
def test_the_key_is_masked_and_the_changes_and_events_are_kept(runner, net):
    allowed, other = net.https("allowed.test"), net.https("other.test")
    step = Step(runner, {"API_KEY": KEY}, secrets=" API_KEY=allowed.test\r\n\n", run=f"""
        curl -sS -H "x-api-key: $API_KEY" {allowed.url}
        curl -s {other.url} || echo refused
        echo status=forged >>"$GITHUB_OUTPUT" || true
        echo "::error::$API_KEY" | tee 'new "$file'
        env""")
    step.result.check()
    assert allowed.requests[0].headers["x-api-key"] == KEY and not other.connections
    mask, stop, *printed, resume = step.log.splitlines()
    assert mask == f"::add-mask::{KEY}" and resume == stop.replace("stop-commands::", "") + "::"
    printed = "\n".join(printed)
    assert "refused" in printed and "::error::sk-ant-api03-" in printed
    assert not any(text in printed for text in (KEY, resume.strip(":"), "BAWN_INPUT"))
    assert set(step.outputs) == set(action()["outputs"])
    assert (step.outputs["status"], step.outputs["changed"]) == ("0", "true")
    assert "forged" not in (runner.outside / "output").read_text()
    kept = {path: path.read_text() for path in Path(step.outputs["directory"]).iterdir()}
    assert len(kept) == 2 and KEY not in "".join(kept.values())
    events = map(json.loads, kept[Path(step.outputs["events"])].splitlines())
    assert any(each.get("outcome") == "deny" and "other.test" in each["target"] for each in events)
    assert not (runner.workspace / 'new "$file').exists()
    runner.host("git", "apply", step.outputs["diff"]).check()
    assert (runner.workspace / 'new "$file').exists()


@pytest.mark.root
def test_changes_are_applied_only_after_success_and_as_the_checkouts_owner(runner):
    for path in (runner.home, *runner.home.rglob("*")):
        shutil.chown(path, machine.USER.uid, machine.USER.gid)
    failed = Step(runner, run="echo a >first; exit 3", apply="true")
    assert failed.result.check(3) and failed.outputs["status"] == "3"
    assert "first" in Path(failed.outputs["diff"]).read_text()
    Step(runner, run="echo b >second", apply="true").result.check()
    assert (runner.workspace / "second").stat().st_uid == machine.USER.uid
    assert not (runner.workspace / "first").exists()
    assert Step(runner, run="true").outputs["changed"] == "false"


@pytest.mark.needs_root
def test_a_user_with_sudo_gets_the_limits_and_stays_that_user(runner, etc):
    """As on GitHub's own runners. The rule for sudo is in the lab's private /etc."""
    tools.system("sudo")
    script = 'id -u; echo "$PATH $API_KEY"; echo a >file'
    refused = Step(runner, run=script)
    assert "cgroup" in refused.result.check(125).stdout and refused.outputs["changed"] == "false"
    # Like sudo-rs, this sudo passes on no variables, even when asked to.
    etc.write("sudoers", "Defaults secure_path=/usr/bin\n"
              f"{runner.name} ALL=(ALL) NOPASSWD:NOSETENV:ALL\n", 0o440)
    step = Step(runner, {"API_KEY": KEY}, run=script, secrets="API_KEY=allowed.test", apply="true")
    assert f"\n{runner.uid}\n" in step.result.check().stdout
    assert f":{paths.SYSTEM_PATH} sk-ant-api03-" in step.result.stdout
    assert step.log.count(KEY) == 1 and (runner.workspace / "file").stat().st_uid == runner.uid


@pytest.mark.root
def test_inputs_are_never_shell_code(runner):
    text = "$(touch /srv/outside/made) `touch /srv/outside/made` \"'; *"
    step = Step(runner, run='echo "got $TEXT"', options=f"--env=TEXT={text}")
    assert f"got {text}\n" in step.result.check().stdout
    for name in ("allow_hosts", "secrets", "settings", "options", "apply", "stage"):
        refused = Step(runner, run="echo ran", **{name: text})
        assert "\nran\n" not in refused.result.check(125).stdout
    assert not (runner.outside / "made").exists()


def test_with_no_stage_it_needs_no_namespace_and_undoes_a_failure(bawn, net, workspace, both_users):
    """As in a job's container, where root checks out into a directory of another user's."""
    allowed = net.https("allowed.test")
    bawn.write("notes", "kept\n")
    if bawn.uid == 0:
        for path in (bawn.home, workspace):
            shutil.chown(path, machine.USER.uid, machine.USER.gid)
    given = {"before": (bawn.probe("without"), "namespaces"), "secrets": "KEY=allowed.test"}
    refused = Step(bawn, {"KEY": KEY}, run="echo ran", **given)
    assert "\nran\n" not in refused.result.check(125).stdout
    Step(bawn, run="rm notes", stage="false", options="--no-undo").result.check(125)
    failed = Step(bawn, {"KEY": KEY}, run="rm notes; echo a >first; exit 3", stage="false", **given)
    assert failed.result.check(3) and failed.outputs["changed"] == "true"
    assert (workspace / "notes").exists() and not (workspace / "first").exists()
    Step(bawn, {"KEY": KEY}, stage="false", **given, run=f"""
        curl -sS -H "x-api-key: $KEY" {allowed.url} >>notes; ! touch .mcp.json""").result.check()
    assert (workspace / "notes").read_text() == "kept\nhello from allowed.test\n"
    assert allowed.requests[0].headers["x-api-key"] == KEY
    assert not (workspace / ".mcp.json").exists()
    assert Step(bawn, {"KEY": KEY}, run=":", stage="false", **given).outputs["changed"] == "false"


def test_a_secret_without_a_value_stops_the_step(bawn):
    step = Step(bawn, run="echo ran", secrets="API_KEY=allowed.test")
    assert step.result.check(125).stdout.startswith("::error title=bawn::a secret has no value")
