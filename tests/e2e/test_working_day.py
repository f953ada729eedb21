"""A day in one session of the real Codex: it never restarts, and the user types in a second
terminal only what bawn has suggested."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import registries
from lab import agents, services
from lab.http import Response
from lab.tmux import Terminal
from lab.waiting import wait_for


def test_a_working_day(bawn, net, home, workspace):
    bawn.env["PATH"] = f"{bawn.executable.parent}:{agents.search_path()}"
    opened = services.browser(bawn)
    services.ssh_server(bawn, net, "git.lab.test")
    services.ssh_agent(bawn)
    remote = services.bare_repository(bawn, "r", {"package.json": "{}", "page": "served"})
    bawn.host_sh(f"""git remote add origin git.lab.test:{remote}; git pull -q origin main
        git config --global commit.gpgsign true; git config --global gpg.format ssh
        git config --global user.signingkey ~/.ssh/id_ed25519.pub
        echo registry=https://registry.test >~/.npmrc""")
    bawn.write(home / ".codex/config.toml", f"""approval_policy = "never"
        features.enable_request_compression = false
        model = "chosen-model"
        projects."{workspace}".trust_level = "trusted" """)
    registries.npm(net)
    model = agents.Responses()
    accounts = {"accounts": [{"id": "lab", "workspace_backend_origin": "https://chatgpt.com",
                              "account_routing_override": "NO_CONSTRAINT"}]}
    net.https("chatgpt.com", lambda request: Response(json.dumps(accounts))
              if "accounts/check" in request.path else model(request))
    net.https("auth.openai.com", lambda _: Response(json.dumps(agents.CODEX_REPLY), headers={
        "Content-Type": "application/json"}))
    agent, user = Terminal(bawn, "agent"), Terminal(bawn, "user")

    agent.type("bawn codex")
    agent.confirm("Choose how you want")
    query = parse_qs(urlsplit(wait_for(opened)[0]).query)
    bawn.host("curl", "-fsL",
              f"{query['redirect_uri'][0]}?code=c&state={query['state'][0]}").check()
    agent.confirm("Signed in")
    agent.expect("chosen-model")
    assert agents.CODEX_REPLY["refresh_token"] in (home / ".codex/auth.json").read_text()

    def do(command):
        model.commands += (command,)
        agent.type(f"step {len(model.commands)}")
        wait_for(lambda: len(model.outputs) == len(model.commands), command)
        agent.expect(f"(?s)step {len(model.commands)}.*finished")
        return model.outputs[-1]

    def follow(advice):
        taken = user.screen().count("Allowed in")
        user.type(advice)
        wait_for(lambda: user.screen().count("Allowed in") > taken, advice)

    def suggested(pattern):
        user.type("clear; bawn status")
        return user.expect(f"(bawn allow {pattern})")[1]

    assert "403" in do("npm install one")
    follow(suggested("connect registry.test"))
    do("npm install --no-audit one")
    assert (workspace / "node_modules/one").exists()

    serve = "setsid python3 -m http.server 5173 >/dev/null 2>&1 & xdg-open http://localhost:5173/"
    follow(re.search("`(bawn allow publish 5173)`", do(serve))[1])
    wait_for(lambda: bawn.host("curl", "-s", "localhost:5173/page").stdout == "served")

    assert "failed to write commit" in do("git commit -qam installed")
    follow(suggested("sign-commits"))
    assert "Permission denied" in do("git commit -qam installed && git push -q origin main")
    follow(suggested("ssh git.lab.test"))
    do("git push -q origin main")
    assert "SSH SIGNATURE" in bawn.host("git", "cat-file", "-p", "main", cwd=remote).stdout
    assert len(bawn("status", "--json").json()) == 1
