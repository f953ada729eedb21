"""`bawn export kubernetes` and its init container. tests/cluster runs them on a real cluster."""

import json
import re
import subprocess

import pytest
import yaml

from lab import paths, tools
from lab.proxy import Proxy

POD_INIT = paths.BUILD / "libexec/bawn/pod-init"
AWKWARD = ["$(HOME)", "$$", "a\"b'c\\", "two\nlines: x", "{{name}} #é😀\u2028\x7f", "", "no"]
TOKEN = "made-up:/token'$(0123456789)"
SECRET = "ghp_" + "MadeUpValue0" * 3


class Export:
    def __init__(self, bawn, *flags, command=("true",), **options):
        self.result = bawn("export", "kubernetes", "--image", "registry.test/agent:1", "--force",
                           *flags, "--", *command, **options).check()
        self.text = "---\n".join(
            path.read_text() for path in sorted(bawn.workspace.glob("bawn-kubernetes/*")))
        self.objects = {(each["kind"], each["metadata"]["name"]): each
                        for each in yaml.safe_load_all(self.text)}
        self.job = self.objects["Job", "agent"]["spec"]
        self.pod = self.job["template"]["spec"]
        self.agent = self.pod["containers"][0]
        self.proxy = self.objects["Deployment", "agent-proxy"]["spec"]["template"]["spec"]
        self.settings = self.objects["ConfigMap", "agent-proxy"]["data"]["settings.json"]


def expanded(text):
    """What the kubelet makes of a field in which it expands variables."""
    return re.sub(r"\$\$|\$\(.*?\)", lambda found: "$" if found[0] == "$$" else "EXPANDED", text)


def test_only_the_proxy_holds_secrets_and_only_it_can_be_reached(bawn):
    export = Export(bawn, "--secret", "GH_TOKEN=api.test", env={"GH_TOKEN": SECRET})
    assert SECRET not in export.text + export.result.stderr
    assert "agent-secrets" in json.dumps(export.proxy)
    assert "agent-secrets" not in json.dumps(export.job)
    assert "secret" not in json.dumps([export.agent, export.pod["volumes"]]).lower()
    assert export.pod["dnsPolicy"] == "None"
    assert export.pod["dnsConfig"] == {"nameservers": ["127.0.0.1"]}
    assert export.objects["NetworkPolicy", "default-deny"]["spec"] == {
        "podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
    proxy = export.objects["Service", "agent-proxy"]["spec"]["selector"]
    assert export.objects["NetworkPolicy", "agent-agent"]["spec"]["egress"] == [{
        "to": [{"podSelector": {"matchLabels": proxy}}],
        "ports": [{"protocol": "TCP", "port": 3128}]}]
    for pod in (export.pod, export.proxy):
        assert pod["automountServiceAccountToken"] is False
        assert pod["securityContext"]["runAsNonRoot"] and "runtimeClassName" not in pod
        for container in pod["containers"] + pod.get("initContainers", []):
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
            assert set(container["resources"]["limits"]) == {"cpu", "memory"}


def test_limits_and_options_reach_the_pod(bawn):
    export = Export(bawn, "--memory", "1.5G", "--cpus", "0.5", "--timeout", "1500ms", "--read-only",
                    "--user", "7:8", "--boundary", "gvisor", "--runtime-class", "runsc",
                    "--claim", "work", "--probe", "[2001:DB8::1]:53")
    assert export.agent["resources"]["limits"] == {"cpu": "500m", "memory": "1536Mi"}
    assert export.job["activeDeadlineSeconds"] == 2 and export.pod["runtimeClassName"] == "runsc"
    assert {"runAsUser": 7, "fsGroup": 8}.items() <= export.pod["securityContext"].items()
    assert [volume for volume in export.pod["volumes"] if volume["name"] == "workspace"] == [
        {"name": "workspace", "persistentVolumeClaim": {"claimName": "work"}}]
    assert export.agent["volumeMounts"][1]["readOnly"] is True
    assert Export(bawn).agent["volumeMounts"][1]["readOnly"] is False
    assert export.pod["initContainers"][0]["args"][3:] == ["[2001:db8::1]:53"]


def test_text_stays_text(bawn):
    reason = "".join(AWKWARD)
    settings = bawn.settings({"network": {
        "deniedDomains": ["bad.test"], "deniedDomainReasons": {"bad.test": reason}}})
    export = Export(bawn, "--settings", settings, "--env", f"TEXT={reason}", command=AWKWARD)
    assert [expanded(word) for word in export.agent["args"]][5:] == AWKWARD
    assert {each["name"]: expanded(each["value"]) for each in export.agent["env"]} == {
        "HOME": "/home/agent", "TEXT": reason}
    assert json.loads(export.settings)["network"]["deniedDomainReasons"] == {"bad.test": reason}


def test_the_command_that_makes_the_secret_quotes_its_paths(bawn):
    name = "a \"b' $(touch made),=\n.pem"
    bawn.write(name, "a root")
    settings = bawn.settings({"network": {"tlsTerminate": {"extraCaCertPaths": [name]}}})
    export = Export(bawn, "--settings", settings)
    assert "/run/bawn-secrets/root-1.pem" in export.settings and "touch" not in export.text
    fake = 'kubectl() { cat "${7#--from-file=root-1.pem=}"; }'
    command = export.result.stderr.splitlines()[-1]
    assert bawn.host("bash", "-c", f"{fake}; {command}").check().stdout == "a root"
    assert not (bawn.workspace / "made").exists()


def test_what_a_pod_cannot_enforce_is_named_and_the_rest_reaches_the_proxy(bawn):
    bawn.write("a\n$b")
    export = Export(bawn, "--deny-read", "a\n$b", "--pids", "9", "--allow-host", "localhost:9090",
                    "--allow-host", "allowed.test:443", "--env", f"MY_TOKEN={SECRET}", "--stage",
                    "--runtime-class", "gvisor")
    named = export.result.stderr.partition("does not enforce:")[2]
    for text in ("a\\x0a$b", "--pids", "localhost:9090", "MY_TOKEN", "--stage", "protected names"):
        assert text in named
    assert export.agent["args"] == ["true"] and "guard" not in export.text
    assert "allowed.test" not in named and SECRET not in export.text
    assert json.loads(export.settings) == {"network": {"allowedDomains": ["allowed.test:443"]}}


def test_a_denied_workspace_is_read_only_and_its_hidden_files_are_named(bawn):
    bawn.write(".gitignore", ".env\n")
    bawn.write(".env", "A=b\n")
    for flags, read_only in ((), False), (("--deny-write", "."), True):
        export = Export(bawn, "--claim", "project", "--allow-weaker", "guard", *flags)
        mount, = (each for each in export.agent["volumeMounts"] if each["name"] == "workspace")
        assert mount["readOnly"] is read_only and "/.env" in export.result.stderr


def test_the_proxys_settings_pass_check(bawn):
    export = Export(bawn, "--profile", "unattended", "--secret", "KEY=api.test")
    bawn("check", bawn.settings(export.settings)).check()
    careless = Export(bawn, "--allow-host", "pastebin.com")
    assert "pastebin.com" in bawn("check", bawn.settings(careless.settings)).check(1).stdout


@pytest.mark.parametrize("flags, message", [
    (["--name", "a\nkind: Pod"], "--name takes"),
    (["--name", "1a"], "start with a letter"),
    (["--namespace", "kube-system"], "cut off every pod"),
    (["--claim", "$(x)"], "--claim takes"),
    (["--image", 'a"b'], "not the name of an image"),
    (["--allow-host", "a\"$b\n.test"], "--allow-host"),
    (["--boundary", "vm"], "--runtime-class"),
    (["--user", "0"], "not root"),
    (["--replicas", "2"], "caKeyPath"),
    (["--probe", "a.test:80"], "ADDRESS:PORT"),
    (["--claim", "a", "--ephemeral"], "--claim keeps them"),
    (["--secret", "HOME=a.test"], "cannot take a secret"),
    (["--", b"\xff"], "not UTF-8"),
])
def test_bad_input_writes_nothing(bawn, flags, message):
    assert message in bawn("export", "kubernetes", "--image", "a", *flags, "true").check(125).stderr
    assert not (bawn.workspace / "bawn-kubernetes").exists()


@pytest.fixture
def proxy(bawn):
    """The proxy of an export, with its settings, on the lab's loopback."""
    export = Export(bawn, "--secret", "GH_TOKEN=allowed.test")
    return Proxy(bawn, "--settings", bawn.settings(export.settings), "--status", "127.0.0.1:9090",
                 "--client-path", bawn.outside,
                 env={"BAWN_PROXY_TOKEN": TOKEN, "GH_TOKEN": SECRET})


@pytest.fixture
def closed_witness(bawn):
    """Stands for the NetworkPolicy, in the lab's own network namespace."""
    def nft(rules):
        subprocess.run([tools.system("nft"), "-f", "-"], input=rules, text=True, check=True)

    nft("table ip pod { chain out { type filter hook output priority 0;"
        " tcp dport 9090 reject with tcp reset; }; }")
    yield
    nft("delete table ip pod")


def pod_init(bawn, *addresses, token=TOKEN):
    return bawn.host(POD_INIT, bawn.outside, *addresses, env={
        "BAWN_PROXY_TOKEN": token + "\n", "BAWN_PROXY_WAIT": "0", "BAWN_POLICY_WAIT": "0"})


@pytest.mark.needs_root
def test_the_init_container_prepares_the_agent_once_egress_fails(bawn, net, proxy, closed_witness):
    server = net.https("allowed.test")
    assert "token" in pod_init(bawn, proxy.address, "127.0.0.1:9090", token="x").check(125).stderr
    pod_init(bawn, proxy.address, "127.0.0.1:9090").check()
    seen = bawn.host_sh(f'. {bawn.outside}/env.sh; echo "$GH_TOKEN"; '
                        f'curl -sS -H "Authorization: $GH_TOKEN" {server.url}').stdout
    assert seen.startswith("ghp_") and SECRET not in seen
    assert server.requests[0].headers["Authorization"] == SECRET

    silent = net.tcp("other.test", 53, lambda peer: peer.close())
    refused = pod_init(bawn, proxy.address, "127.0.0.1:9090", f"{silent.address}:53").check(125)
    assert f"can reach {silent.address}:53" in refused.stderr


@pytest.mark.needs_root
def test_the_agent_runs_under_the_guard(bawn, net, workspace, proxy, closed_witness):
    """The Job's own command line and settings, with the lab's paths for the pod's."""
    server, other = net.https("allowed.test"), net.https("other.test")
    bawn.write(".env", "TOKEN=" + SECRET)
    export = Export(bawn, "--secret", "GH_TOKEN=allowed.test", "--deny-write", "denied", command=(
        "sh", "-c", f"""curl -s -H "Authorization: $GH_TOKEN" {server.url} {other.url}
        cat .env {bawn.outside}/env.sh; env; touch made denied .mcp.json ~/made"""))
    assert "protected names" not in export.result.stderr and "denied" not in export.result.stderr
    pod_init(bawn, proxy.address, "127.0.0.1:9090").check()
    settings = export.objects["ConfigMap", "agent-guard"]["data"]["settings.json"]
    places = {"/run/bawn-guard/settings.json": bawn.settings(
        settings.replace("/run/bawn", str(bawn.outside))), "/run/bawn": bawn.outside,
        "/workspace": workspace}
    words = [expanded(word) for word in export.agent["command"] + export.agent["args"]]
    for path, here in places.items():
        words = [word.replace(path, str(here)) for word in words]
    seen = bawn.host(bawn.probe("without"), "namespaces", *words).stdout
    assert "hello from allowed.test" in seen and SECRET not in seen and "0123456789" not in seen
    assert server.requests[0].headers["Authorization"] == SECRET and not other.connections
    assert [(workspace / name).exists() for name in ("made", "../made", "denied", ".mcp.json")] == [
        True, True, False, False]


def test_the_init_container_fails_on_open_egress_and_on_a_dead_proxy(bawn, proxy):
    for addresses, message in [
        ((proxy.address, "127.0.0.1:9090"), "can reach 127.0.0.1:9090 without the proxy"),
        (("127.0.0.1:1", "127.0.0.1:2"), "nothing is proved"),
        ((proxy.address, "127.0.0.1:$(AGENT_PROXY_SERVICE_PORT_STATUS)"), "is not ADDRESS:PORT"),
    ]:
        assert message in pod_init(bawn, *addresses).check(125).stderr
    assert not (bawn.outside / "env.sh").exists()
