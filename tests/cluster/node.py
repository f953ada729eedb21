"""A cluster of one node, inside the lab's namespaces."""

import contextlib
import json
import os
import secrets
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, TypeVar

import image
import plugin
from lab import linux, machine, paths, tools
from lab.waiting import wait_for

T = TypeVar("T")

CLONE_NEWCGROUP = 0x2000000
CLONE_NEWUTS = 0x4000000
ROOT = paths.ROOT / "k8s"
NAMESPACE = "bawn"
PATIENCE = 150
PACKAGES = {"kube-apiserver": "kubernetes-server", "kube-controller-manager": "kubernetes-server",
            "kube-scheduler": "kubernetes-server", "kubelet": "kubernetes-node",
            "kubectl": "kubernetes-client"}
CONTAINERD = f"""
version = 2
root = "{ROOT}/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
restrict_oom_score_adj = true
disable_apparmor = true
sandbox_image = "%s"
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{ROOT}/cni"}}
"""
CNI = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
    "type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "featureGates": {"KubeletInUserNamespace": True}, "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [], "makeIPTablesUtilChains": False, "oomScoreAdj": 0,
    "failSwapOn": False, "resolvConf": "", "clusterDNS": [machine.NAMESERVER],
    "volumePluginDir": f"{ROOT}/plugins", "evictionHard": {"nodefs.available": "0%"},
    "imageGCHighThresholdPercent": 100, "authorization": {"mode": "AlwaysAllow"},
    "authentication": {"webhook": {"enabled": False}, "x509": {"clientCAFile": f"{ROOT}/api.crt"}},
}


def _program(name: str) -> Path:
    if name in PACKAGES:
        return tools.conda(PACKAGES[name], name)
    return tools.unpacked("etcd-server" if name == "etcd" else "containerd", f"usr/bin/{name}")


def run(*words: Any, input: str | bytes = "") -> str:
    result = subprocess.run([str(word) for word in words], input=os.fsencode(input), cwd=ROOT,
                            capture_output=True, timeout=PATIENCE)
    if result.returncode != 0:
        raise RuntimeError(f"{words}: {result.stderr.decode()}")
    return result.stdout.decode()


def _own_cgroups() -> None:
    """Makes the tests' cgroups the root of what the daemons see, so pods stay beneath them."""
    mounts = [line.split()[:4] for line in Path("/proc/self/mounts").read_text().splitlines()
              if line.split()[2] in ("cgroup", "cgroup2")]
    linux.unshare(CLONE_NEWCGROUP)
    run("umount", "--lazy", "/sys/fs/cgroup")
    if all(target != "/sys/fs/cgroup" for _, target, _, _ in mounts):
        linux.mount("tmpfs", "/sys/fs/cgroup", "tmpfs")
    for source, target, kind, options in mounts:
        os.makedirs(target, exist_ok=True)
        run("mount", "-t", kind, "-o", options, source, target)


def _isolate() -> None:
    """kubelet sets sysctls of the whole machine, so only the network's may stay writable."""
    linux.unshare(CLONE_NEWUTS)
    for directory, mode in (("/proc/sys", "ro"), ("/proc/sys/net", "rw")):
        linux.mount(directory, directory, flags=linux.MS_BIND)
        run("mount", "-o", f"remount,bind,{mode}", directory)
    if not os.statvfs("/proc/sys/vm").f_flag & os.ST_RDONLY:
        raise RuntimeError("the machine's sysctls are writable; refusing to run")
    for directory in ("/var/lib", "/var/log"):
        linux.mount("tmpfs", directory, "tmpfs")
    _own_cgroups()
    run("mount", "--make-rshared", "/")


class Cluster:
    def __init__(self) -> None:
        self.image = "localhost/bawn:" + subprocess.check_output(
            [paths.BAWN, "--version"], text=True).split()[1]
        self.enforced: tuple[str, ...] = ()
        self.client_variables = {"PATH": f"{_program('kubectl').parent}:{paths.SYSTEM_PATH}",
                                 "KUBECONFIG": str(ROOT / "kubeconfig")}
        self._daemons: list["subprocess.Popen[bytes]"] = []
        self._is_up = False

    def start(self) -> None:
        (ROOT / "cni").mkdir(parents=True)
        _isolate()
        self._start_control_plane()
        self._start_node()
        wait_for(lambda: self._tries("wait", "--for=condition=Ready", "node/node", "--timeout=5s"),
                 "the node", PATIENCE)
        self._is_up = True

    def kubectl(self, *words: Any, input: str = "") -> str:
        return run(_program("kubectl"), "--kubeconfig=kubeconfig", f"--cache-dir={ROOT}/cache",
                   f"--namespace={NAMESPACE}", *words, input=input)

    def objects(self, kinds: str) -> list[plugin.Object]:
        return list(json.loads(self.kubectl("get", kinds, "-o", "json"))["items"])

    def until(self, what: str, condition: Callable[[list[plugin.Object]], T]) -> T:
        """Plays the network plugin until `condition` holds for the pods."""
        def step() -> T:
            found = self.objects("pods,services,networkpolicies")
            run(tools.system("nft"), "-f", "-", input=plugin.ruleset(found, self.enforced))
            pods = [each for each in found if each["kind"] == "Pod"]
            for pod in pods:
                self._prepare_secret_volumes(pod)
            time.sleep(0.3)
            return condition(pods)
        return wait_for(step, what, PATIENCE)

    def describe(self) -> str:
        return self.kubectl("get", "pods,events", "-o", "wide")

    def remove_pods(self) -> None:
        self.kubectl("delete", "jobs,deployments,replicasets,secrets", "--all")
        self.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")
        for volume in ROOT.glob("kubelet/pods/*/volumes/kubernetes.io~secret/*"):
            run("umount", "--lazy", volume)
        self.kubectl("delete", "pods", "--all", "--grace-period=1")

    def close(self) -> None:
        if not self._is_up:
            for log in sorted(ROOT.glob("*.log")):
                print(f"== {log}\n{log.read_text()[-2000:]}")
        for daemon in reversed(self._daemons):
            daemon.kill()
            daemon.wait()
        for parent in Path("/sys/fs/cgroup").glob("**/k8s.io"):
            for group, _, _ in os.walk(parent, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(group)

    def _prepare_secret_volumes(self, pod: plugin.Object) -> None:
        """In its user namespace kubelet cannot mount a tmpfs, but it takes one that is there."""
        for volume in pod["spec"]["volumes"]:
            path = ROOT / "kubelet/pods" / pod["metadata"]["uid"] / (
                f"volumes/kubernetes.io~secret/{volume['name']}")
            if "secret" in volume and path.parents[1].exists() and not path.is_mount():
                with contextlib.suppress(FileNotFoundError):  # kubelet removes it between tries
                    path.mkdir(parents=True, exist_ok=True)
                    linux.mount("tmpfs", path, "tmpfs")

    def _tries(self, *words: str) -> bool:
        with contextlib.suppress(RuntimeError):
            self.kubectl(*words)
            return True
        time.sleep(0.5)
        return False

    def _daemon(self, name: str, *arguments: str, wrapper: tuple[str, ...] = ()) -> None:
        env = {"PATH": f"{_program('containerd').parent}:{paths.SYSTEM_PATH}", "HOME": str(ROOT)}
        with open(ROOT / f"{name}.log", "wb") as log:
            self._daemons.append(subprocess.Popen([*wrapper, _program(name), *arguments], cwd=ROOT,
                                                  env=env, stdin=subprocess.DEVNULL, stdout=log,
                                                  stderr=log))

    def _start_control_plane(self) -> None:
        token = secrets.token_hex(16)
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=api",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "api.key", "-out", "api.crt")
        (ROOT / "tokens").write_text(f"{token},admin,1,system:masters\n")
        (ROOT / "kubeconfig").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {
                "server": "https://127.0.0.1:6443", "certificate-authority": "api.crt"}}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}]}))
        self._daemon("etcd", "--data-dir=/run/etcd")
        self._daemon(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1",
            f"--advertise-address={machine.OWN_IPV4}", "--tls-cert-file=api.crt",
            "--tls-private-key-file=api.key", "--token-auth-file=tokens",
            "--authorization-mode=RBAC", "--service-account-key-file=api.key",
            "--service-account-signing-key-file=api.key",
            "--service-account-issuer=https://test.invalid",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--kubelet-preferred-address-types=InternalIP",
            "--kubelet-client-certificate=api.crt", "--kubelet-client-key=api.key")
        wait_for(lambda: self._tries("get", "--raw=/readyz"), "the API server", PATIENCE)
        shared = ("--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0")
        self._daemon("kube-scheduler", *shared)
        self._daemon("kube-controller-manager", *shared, f"--flex-volume-plugin-dir={ROOT}/plugins")

    def _start_node(self) -> None:
        (ROOT / "containerd.toml").write_text(CONTAINERD % self.image)
        (ROOT / "cni/pods.conflist").write_text(json.dumps(CNI))
        (ROOT / "kubelet.json").write_text(json.dumps(KUBELET))
        self._daemon("containerd", "--config=containerd.toml")
        wait_for(Path("/run/containerd/containerd.sock").exists, "containerd", PATIENCE)
        run(_program("ctr"), "-n", "k8s.io", "images", "import", "-", input=image.build(self.image))
        self._daemon("kubelet", "--config=kubelet.json", "--kubeconfig=kubeconfig",
                     f"--root-dir={ROOT}/kubelet", f"--cert-dir={ROOT}/pki",
                     "--hostname-override=node", f"--node-ip={machine.OWN_IPV4}",
                     wrapper=("unshare", "--user", "--map-root-user"))
