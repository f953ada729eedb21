"""--ssh, --sign-commits and --secret, with a real sshd, ssh-agent and gpg-agent."""

import base64

import pytest

from lab import services, tools
from lab.http import Response
from lab.waiting import wait_for

TOKEN = "ghp_" + "MadeUp0123456789" * 2 + "abcd"
COMMIT = "git commit -q --allow-empty -S -m signed"


@pytest.fixture(params=["native", "landlock"])
def boundary(request):
    return "--boundary", request.param


@pytest.fixture
def agent(bawn, net, home, outside):
    services.ssh_server(bawn, net, "git.lab.test")
    services.ssh_agent(bawn)
    bawn.host_sh("""printf 'Host work\\nHostName git.lab.test\\n' >>~/.ssh/config
        git config --global gpg.format ssh
        git config --global user.signingkey ~/.ssh/id_ed25519.pub
        echo "lab@example.test $(cat ~/.ssh/id_ed25519.pub)" >~/signers
        git config --global gpg.ssh.allowedSignersFile ~/signers""")


@pytest.mark.parametrize("name", ["git.lab.test", "work"])
def test_a_push_needs_only_the_flag_that_was_suggested(bawn, agent, boundary, name):
    bare = services.bare_repository(bawn, "r", {"f": "1"})
    push = f"git commit -q --allow-empty -m x; git push -q {name}:{bare} HEAD:refs/heads/new"
    assert "--ssh git.lab.test\n" in bawn.sh(push, *boundary).check(128).stderr
    refused = bawn.sh(push, *boundary, "--allow-host", "git.lab.test").check(128)
    assert "--ssh HOST" in refused.stderr
    assert not (bare / "refs/heads/new").exists()
    assert bawn.sh(push, *boundary, "--ssh", name).check().stderr == ""
    assert (bare / "refs/heads/new").exists()


def test_the_agent_signs_in_nowhere_else(bawn, net, agent, home, outside):
    other = services.SSHD_CONFIG.format(address=net.host("prod.lab.test")[0],
                                        directory=outside / "prod")
    bawn.write(outside / "prod/config", other)
    bawn.host_sh("""ssh-keygen -q -t ed25519 -N '' -f host_key; cp ../sshd/authorized_keys .
        echo "prod.lab.test $(cat host_key.pub)" >>~/.ssh/known_hosts""", cwd=outside / "prod")
    bawn.host_popen(tools.system("sshd"), "-D", "-f", outside / "prod/config")
    net.wait_for_port("prod.lab.test", 22)
    login = f"ssh prod.lab.test touch {outside}/entered"
    result = bawn.sh(login, "--ssh", "work", "--allow-host", "prod.lab.test").check(255)
    assert "a host that --ssh names" in result.stderr and not (outside / "entered").exists()
    bawn.sh(login, "--ssh", "prod.lab.test").check()
    assert (outside / "entered").exists()


def test_the_agent_does_nothing_else(bawn, agent):
    result = bawn.sh("""ssh-add -l | grep -c ED25519; ssh-add -D; echo $?
        ssh-keygen -q -t ed25519 -N '' -f /tmp/k; ssh-add /tmp/k; echo $?
        echo x | ssh-keygen -Y sign -n file -f ~/.ssh/id_ed25519.pub >/dev/null; echo $?
        ssh-add -T ~/.ssh/id_ed25519.pub; echo $?""", "--ssh", "work", "--sign-commits")
    assert result.stdout.split() == ["1", "1", "1", "255", "1"]
    assert len(bawn.host("ssh-add", "-l").check().stdout.splitlines()) == 1


def test_ssh_signatures(bawn, agent, boundary):
    for flags in ([], ["--ssh", "work"]):
        assert "--sign-commits" in bawn.sh(COMMIT, *boundary, *flags).check(128).stderr
    bawn.sh(COMMIT, *boundary, "--sign-commits").check()
    assert bawn.host_sh("git log --format=%G?").stdout == "G\n"
    refused = bawn.sh("ssh work true", "--sign-commits", "--allow-host", "git.lab.test")
    assert "--ssh" in refused.check(255).stderr


def test_gpg_signatures(bawn, home, boundary):
    bawn.host_sh("mkdir -m 700 ~/.gnupg")
    bawn.host_popen(tools.system("gpg-agent"), "--daemon", "sleep", "100")
    wait_for(lambda: bawn.host("gpg-connect-agent", "--no-autostart", "NOP", "/bye").stdout)
    bawn.host_sh("gpg -q --batch --passphrase '' --quick-gen-key 'lab <lab@example.test>' ed25519")
    assert "--sign-commits" in bawn.sh(COMMIT, *boundary).check(128).stderr
    bawn.sh(f"{COMMIT} && git tag -s -m t t", *boundary, "--sign-commits").check()
    assert bawn.host_sh("git verify-tag t; git log --format=%G?").stdout == "G\n"
    other = bawn.sh("echo release | gpg --status-fd=2 -bsau lab; gpg -a --export-secret-keys",
                    *boundary, "--sign-commits")
    assert "BEGIN PGP" not in other.stdout and "only git's commits and tags" in other.stderr


@pytest.mark.parametrize("value, target", [
    ("[2001:db8::1]", "[2001:db8::1]:22"), ("2001:db8::1", "[2001:db8::1]:22"),
    ("[2001:db8::1]:2222", "[2001:db8::1]:2222"), ("git.lab.test:2222", "git.lab.test:2222")])
def test_each_form_of_a_host_allows_its_port(bawn, value, target):
    assert target in bawn("policy", "--ssh", value).check().stdout


@pytest.mark.parametrize("value", ["-oProxyCommand=x", "*.lab.test", "a:0", "a b", "a:x", "[::1",
                                   "[::1]x]:22"])
def test_a_bad_host_is_refused(bawn, workspace, value):
    assert "HOST[:PORT]" in bawn.sh("touch ran", f"--ssh={value}").check(125).stderr
    assert not (workspace / "ran").exists()


@pytest.mark.parametrize("user", ["", "me@"])
def test_a_secret_serves_git_over_https(bawn, net, user):
    bare, serve = services.bare_repository(bawn, "r", {"f": "1"}), services.git_handler(bawn)
    login = base64.b64encode(f"{user[:-1] or 'x-access-token'}:{TOKEN}".encode()).decode()
    net.https("git.lab.test", lambda request: serve(request)
              if request.headers["Authorization"] == f"Basic {login}"
              else Response("", 401, {"WWW-Authenticate": "Basic"}))
    bawn.host_sh("git config --global credential.helper 'store --file /tmp/stored'")
    push = (f"git commit -q --allow-empty -m x && git push -q https://{user}git.lab.test/r.git"
            " HEAD:refs/heads/new && test ! -e /tmp/stored")
    bawn.sh(push, "--allow-host", "git.lab.test", env={"GH_TOKEN": TOKEN}).check(128)
    bawn.sh(push, "--secret", "GH_TOKEN=git.lab.test", env={"GH_TOKEN": TOKEN}).check()
    assert (bare / "refs/heads/new").exists()
