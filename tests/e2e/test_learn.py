"""--learn writes the rules that a job lacked."""

import json
import socket

import pytest


def test_the_file_allows_what_was_refused_and_no_more(bawn, net, home, outside, workspace):
    wanted, other = net.http("a.lab.test"), net.http("b.lab.test")
    bawn.write(home / ".config/bawn/settings.json", {"filesystem": {"denyRead": ["~/notes"]}})
    for name in ("notes/wanted", "notes/other"):
        bawn.write(home / name, f"{name}\n")
    job = (f"cat ~/notes/wanted ~/notes/absent; echo >'{outside}/a[1]'; echo >made; "
           f"curl -sf {wanted.url}")
    first = bawn.sh(job, "--learn", "rules.json")
    assert not first.stdout and not wanted.connections and not (outside / "a[1]").exists()
    assert "wrote 3 rules" in first.stderr
    rules = json.loads((workspace / "rules.json").read_text())
    assert rules["network"] == {"allowedDomains": ["a.lab.test"]}
    assert rules["filesystem"] == {"allowWrite": [".", f"{outside}/a[[]1]"],
                                   "allowRead": [f"{home}/notes/wanted"]}

    (workspace / "made").unlink()
    second = bawn.sh(f"{job}; cat ~/notes/other; echo >{outside}/a1; curl -s {other.url}",
                     "--settings", "rules.json")
    assert second.stdout.startswith("notes/wanted\nhello from") and "other" not in second.stdout
    assert (outside / "a[1]").exists() and (workspace / "made").exists()
    assert not other.connections and not (outside / "a1").exists()


def test_credentials_and_protected_names_are_only_listed(bawn, home, workspace):
    bawn.write(home / ".ssh/id_ed25519", "made-up")
    bawn.write(home / ".aws/credentials", "made-up")
    result = bawn.sh("cat ~/.ssh/id_ed25519; echo >.git/hooks/pre-commit; echo >~/.bashrc; "
                     "mktemp -p ~; echo >rules.json; curl -s denied.test",
                     "--learn", "rules.json", "--deny-host", "denied.test")
    rules = json.loads((workspace / "rules.json").read_text())
    assert rules.keys() == {"_learned", "_notProposed"} and "made-up" not in result.stdout
    listed = rules["_notProposed"]
    assert listed[f"read {home}/.ssh/id_ed25519"] == "it is a credential store"
    for path in (workspace / ".git/hooks/pre-commit", home / ".bashrc", workspace / "rules.json"):
        assert listed[f"write {path}"] == "it is a protected name"
    assert "connect denied.test" in listed
    bawn.sh("true", "--settings", "rules.json").check()


def test_a_protected_name_in_the_home_is_only_listed(bawn, home, workspace):
    bawn.sh("mkdir ~/new; echo x > ~/.bashrc; ls ~/.ssh", "--learn", "r.json")
    rules = json.loads((workspace / "r.json").read_text())
    assert rules["filesystem"] == {"allowWrite": [".", f"{home}/new"]}
    assert rules["_notProposed"] == {f"write {home}/.bashrc": "it is a protected name"}


def test_a_socket_is_proposed_unless_it_may_hold_keys(bawn, outside, workspace):
    job = f"""
import socket
for name in "app.sock", "agent.sock":
    print(socket.socket(socket.AF_UNIX).connect_ex("{outside}/" + name) == 0)"""
    with socket.socket(socket.AF_UNIX) as app, socket.socket(socket.AF_UNIX) as agent:
        for server, name in ((app, "app.sock"), (agent, "agent.sock")):
            server.bind(str(outside / name))
            server.listen()
        assert bawn.python(job, "--learn", "r.json").stdout == "False\nFalse\n"
        assert bawn.python(job, "--settings", "r.json").stdout == "True\nFalse\n"
    assert f"socket {outside}/agent.sock" in (workspace / "r.json").read_text()


def test_rounds_add_up(bawn, outside):
    job, rules = f"mkdir {outside}/d && echo >{outside}/d/x && echo >{outside}/e", outside / "r"
    assert bawn.sh(job, "--learn", rules).returncode != 0
    assert bawn.sh(job, "--settings", rules, "--learn", rules).returncode != 0
    assert json.loads(rules.read_text())["filesystem"]["allowWrite"] == sorted(
        [f"{outside}/d", f"{outside}/e", str(bawn.workspace)])
    bawn.host_sh(f"rm -r {outside}/d")
    bawn.sh(job, "--settings", rules).check()


@pytest.mark.parametrize("name", ["link", "directory/victim", "directory/new", "own.json", "a/b"])
def test_a_file_that_is_not_safe_to_write_stops_the_run(bawn, outside, workspace, name):
    victim, own = bawn.write(outside / "victim", "kept"), bawn.write("own.json", "{} // kept")
    bawn.sh(f"ln -s {victim} link; ln -s {outside} directory").check()
    assert not bawn.sh("echo ran", "--learn", name).check(125).stdout
    assert (victim.read_text(), own.read_text()) == ("kept", "{} // kept")
    assert not (outside / "new").exists()


def test_a_link_made_during_the_run_is_not_followed(bawn, outside, workspace):
    bawn.host_sh("mkdir out")
    result = bawn.sh(f"ln -s {outside}/x out/r.json; rmdir out; ln -s {outside} out; "
                     "echo ran", "--learn", "out/r.json")
    assert result.stdout == "ran\n" and not list(outside.iterdir())
    assert "these are the rules" in result.stderr and "write " + str(workspace) in result.stderr


def test_a_name_with_braces_does_not_become_a_rule_for_other_paths(bawn, outside, workspace):
    bawn.sh(f"echo >'{outside}/{{a,b}}'; echo >'{outside}/{{c}}'", "--learn", "r.json")
    bawn.sh(f"echo >{outside}/a; echo >'{outside}/{{c}}'", "--settings", "r.json").check()
    assert (outside / "{c}").exists() and not (outside / "a").exists()
    rules = json.loads((workspace / "r.json").read_text())
    assert f"write {outside}/{{a,b}}" in rules["_notProposed"]
