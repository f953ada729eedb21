"""`bawn export kubernetes` on a real API server, kubelet and containerd."""

import json
import re
import urllib.request

import pytest
import yaml

import plugin
from lab import machine
from lab.authority import Authority

pytestmark = [pytest.mark.root, pytest.mark.timeout(600)]

KEY = "sk-ant-api03-" + "MadeUpValue0" * 3
AWKWARD = ["$(HOME)", "$$(HOME)", "$", "a\"b'c\\", "two\nlines", "{{name}} #: é😀\t", "", "no"]
SMALL = ("--cpus", "0.5", "--memory", "128M")
AGENT = """
    printf '%s\\0' "$TEXT" "$@"
    echo "key $API_KEY"
    curl -sS -H "x-api-key: $API_KEY" https://allowed.test/
    curl -s https://other.test/; echo "other $?"
    curl -sf --noproxy '*' -m 2 "http://$DIRECT/"; echo "direct $?"
    timeout 2 bash -c "echo >/dev/udp/$RESOLVER/53"
    curl -sf --noproxy '*' -m 2 http://leak.test/; echo "name $?"
    echo >/workspace/file && echo >~/file && echo >/tmp/file && echo writable
    (echo >/file) 2>/dev/null || echo "root is read-only"
    (echo >/workspace/.mcp.json) 2>/dev/null || echo "names are protected"
    (echo >/workspace/denied) 2>/dev/null || echo "a deny holds"
    cat /run/bawn/env.sh 2>/dev/null || echo "no password"
    test -e /var/run/secrets || echo "no token"
    cat /proc/self/status /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes
    env
"""


def deploy(bawn, cluster, *flags, waits=None, edit=lambda _: None):
    """Does what the export tells its user to do."""
    advice = bawn("export", "kubernetes", "--image", cluster.image, *SMALL, *flags).check().stderr
    directory = bawn.workspace / "bawn-kubernetes"
    for path in directory.iterdir():
        text = path.read_text()
        for name, seconds in (waits or {}).items():
            text = re.sub(f'({name}, value: )"\\d+"', f'\\1"{seconds}"', text)
        path.write_text(text)
    edit(directory)
    cluster.kubectl("apply", "--warnings-as-errors", "-f", directory)
    bawn.host("bash", "-ec", "\n".join(re.findall(r"^  (kubectl .*)", advice, re.M)),
              env={"API_KEY": KEY, **cluster.client_variables}).check()


def role(pods, name):
    return [pod for pod in pods if pod["metadata"]["labels"]["bawn/role"] == name]


def finished(cluster):
    return cluster.until("the Job to end", lambda pods: [
        pod for pod in role(pods, "agent") if pod["status"]["phase"] in ("Succeeded", "Failed")])[0]


def refusal(cluster):
    status = finished(cluster)["status"]
    assert status["phase"] == "Failed" and "waiting" in status["containerStatuses"][0]["state"]
    return status["initContainerStatuses"][0]["state"]["terminated"]["message"]


def test_the_api_server_takes_every_option_and_enforces_the_level(bawn, cluster):
    authority = bawn.settings({"network": {"tlsTerminate": {"caCertPath": "a", "caKeyPath": "b"}}})
    bawn("export", "kubernetes", "--image", "a.test/b:1", "--name", "n" * 45, "--namespace", "123",
         "--runtime-class", "gvisor", "--claim", "work.1", "--replicas", "2", "--user", "7:8",
         "--profile", "unattended", "--read-only", "--probe", "[2001:db8::1]:53",
         "--settings", authority, "--secret", "A=a.test", "--", *AWKWARD).check()
    directory = bawn.workspace / "bawn-kubernetes"
    other = ("--namespace", "123")
    cluster.kubectl("apply", *other, "-f", directory / "1-namespace.yaml")
    cluster.kubectl("apply", *other, "--dry-run=server", "--validate=strict",
                    "--warnings-as-errors", "-f", directory)
    cluster.kubectl("apply", "-f", "-", input=json.dumps({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gvisor"},
        "handler": "runsc"}))
    cluster.until("an account", lambda _: "default" in cluster.kubectl("get", "sa", *other))

    # The level is enforced on pods, and only warned about for what makes them.
    def admit(spec):
        cluster.kubectl("create", *other, "--dry-run=server", "-f", "-", input=json.dumps({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}))

    for name in ("3-proxy.yaml", "4-job.yaml"):
        spec = [*yaml.safe_load_all((directory / name).read_text())][-1]["spec"]["template"]["spec"]
        admit(spec)
        del spec["securityContext"]["seccompProfile"]
        with pytest.raises(RuntimeError, match='violates PodSecurity "restricted'):
            admit(spec)


@pytest.mark.parametrize("enforced", [(), ("Ingress",)], ids=["ignored", "ingress only"])
def test_the_agent_does_not_start_unless_egress_is_enforced(bawn, cluster, enforced):
    cluster.enforced = enforced
    deploy(bawn, cluster, "--", "echo", "ran", waits={"BAWN_POLICY_WAIT": 4})
    assert re.search(r"can reach 10\.96\.0\.\d+:9090 without the proxy", refusal(cluster))


def test_a_dead_proxy_proves_nothing(bawn, cluster):
    def stop_proxy(directory):
        path = directory / "3-proxy.yaml"
        path.write_text(path.read_text().replace("replicas: 1", "replicas: 0"))

    cluster.enforced = ("Ingress", "Egress")
    deploy(bawn, cluster, "--", "echo", "ran", waits={"BAWN_PROXY_WAIT": 3}, edit=stop_proxy)
    assert "nothing is proved" in refusal(cluster)


def test_a_job_works_through_the_proxy_and_no_other_way(bawn, net, cluster):
    allowed, other, direct = net.https("allowed.test"), net.https("other.test"), net.http("d.test")
    cluster.enforced = ("Ingress", "Egress")
    deploy(bawn, cluster, "--secret", "API_KEY=allowed.test", "--env", "TEXT=" + "".join(AWKWARD),
           "--env", f"DIRECT={direct.address}", "--env", f"RESOLVER={machine.NAMESERVER}",
           "--deny-write", "denied", "--", "bash", "-c", AGENT, "agent", *AWKWARD,
           waits={"BAWN_POLICY_WAIT": 60})
    pod = finished(cluster)
    assert "direct connections" in cluster.kubectl("logs", "job/agent", "-c", "prove-egress")
    *words, log = cluster.kubectl("logs", "job/agent", "-c", "agent").split("\0")
    assert pod["status"]["phase"] == "Succeeded", log
    assert words == ["".join(AWKWARD), *AWKWARD]
    for line in ("hello from allowed.test", "writable", "names are protected", "a deny holds",
                 "no password", "other 35", "direct 22", "name 22",
                 "root is read-only", "no token", "NoNewPrivs:\t1", "Seccomp:\t2",
                 "CapBnd:\t" + "0" * 16, str(128 << 20)):
        assert line in log.splitlines()
    assert allowed.requests[0].headers["x-api-key"] == KEY
    assert "key sk-ant-api03-" in log and KEY not in log
    assert not other.connections and not direct.connections
    assert set(net.dns.names) == {"allowed.test"}

    events = [json.loads(line) for line in cluster.kubectl("logs", "deploy/agent-proxy").split("\n")
              if line.startswith("{")]
    assert ("deny", "other.test:443") in [(e.get("outcome"), e.get("target")) for e in events]
    address = role(cluster.objects("pods"), "proxy")[0]["status"]["podIP"]
    with urllib.request.urlopen(f"http://{address}:9090/metrics", timeout=10) as metrics:
        assert b"bawn_proxy_refusals_total 3" in metrics.read()


def test_replicas_share_the_users_authority(bawn, cluster):
    own = Authority(bawn.outside / "own", "own CA")
    settings = bawn.settings({"network": {"tlsTerminate": {
        "caCertPath": str(own.path), "caKeyPath": str(own.key_path)}}})
    deploy(bawn, cluster, "--settings", settings, "--secret", "API_KEY=allowed.test",
           "--replicas", "2", "--", "true",
           edit=lambda directory: (directory / "4-job.yaml").unlink())
    ready = cluster.until("two proxies", lambda pods: (
        pods if len(pods) == 2 and all(map(plugin.is_ready, pods)) else None))
    fetch = 'curl -sf -u "bawn:${BAWN_PROXY_TOKEN%?}" http://127.0.0.1:3128/{ca.pem,env}'
    first, second = (cluster.kubectl("exec", pod["metadata"]["name"], "--", "bash", "-c", fetch)
                     for pod in ready)
    assert first == second and own.path.read_text() in first and "API_KEY=sk-ant" in first
