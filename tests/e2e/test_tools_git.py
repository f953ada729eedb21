"""git, gh and ssh find the user's settings, less the credentials in them."""

import json

from lab import services, tools
from lab.http import Response
from registries import TOKEN, sandboxed


def test_git_has_its_includes_and_the_files_that_they_name(bawn, net, home):
    services.bare_repository(bawn, "app", {"README": "hello\n"})
    server = services.git_over_https(bawn, net, "git.test")
    bawn.write(home / "dotfiles/gitconfig", f"""[user]\nname = Me\nemail = me@home.test
        [includeIf "gitdir:~/project/"]\npath = work/identity
        [url "https://git.test/"]\ninsteadOf = lab:
        [http "https://git.test/"]\nextraHeader = Authorization: Bearer {TOKEN}
        [core]\nexcludesFile = ~/dotfiles/ignored\n""")
    (home / ".gitconfig").unlink()
    (home / ".gitconfig").symlink_to("dotfiles/gitconfig")
    bawn.write(home / "work/identity", f"[user]\nemail = me@work.test\n[github]\ntoken = {TOKEN}\n")
    bawn.write(home / "dotfiles/ignored", "*.scratch\n")
    bawn.write(home / "dotfiles/notes", "private")
    bawn.write(home / ".git-credentials", f"https://me:{TOKEN}@git.test\n")
    with sandboxed(bawn):
        result = bawn.sh("""set -e; git pull -q lab:app.git main; touch a.scratch b; git add .
            git commit -qm second; git show --format=%ae --name-only; ls ~/dotfiles
            git push -q lab:app.git HEAD:main""", "--allow-host", "git.test").check()
    assert (result.stdout.split(), result.stderr) == (["me@work.test", "b", "ignored"], "")
    assert not any(request.headers["Authorization"] for request in server.requests)


def test_gh_works_with_a_stand_in_and_keeps_its_aliases(bawn, net, home):
    tools.system("gh")
    server = net.https("api.github.com", lambda _: Response(
        json.dumps({"login": "me"}), headers={"Content-Type": "application/json"}))
    bawn.write(home / ".config/gh/hosts.yml",
               f"github.com:\n    user: me\n    oauth_token: {TOKEN}\n    git_protocol: ssh\n")
    bawn.write(home / ".config/gh/config.yml", "aliases:\n    me: api user --jq .login\n")
    with sandboxed(bawn):
        result = bawn.sh("gh config get -h github.com git_protocol && gh me",
                         "--secret", "GH_TOKEN=api.github.com", env={"GH_TOKEN": TOKEN}).check()
    assert result.stdout == "ssh\nme\n"
    assert server.requests[0].headers["Authorization"] == f"token {TOKEN}"


def test_ssh_has_aliases_known_hosts_and_public_keys(bawn, home):
    tools.system("ssh")
    bawn.write(home / ".ssh/config", "Include hosts.d/*\n", 0o600)
    bawn.write(home / ".ssh/hosts.d/work", "Host forge\n  HostName git.test\n  Port 2222\n", 0o600)
    bawn.write(home / ".ssh/known_hosts", "known\n")
    bawn.write(home / ".ssh/id_ed25519.pub", "public\n")
    bawn.write(home / ".ssh/id_ed25519", TOKEN)
    with sandboxed(bawn):
        result = bawn.sh("ssh -TG forge | grep -E '^(hostname|port) '; cat ~/.ssh/k* ~/.ssh/id*")
    assert result.stdout == "hostname git.test\nport 2222\nknown\npublic\n"
