"""bawn inside real containers with their default profiles, where it needs no flag."""

import pytest

import test_agent_profiles as profiles
import test_conformance as conformance
from lab import engines, machine, paths
from walls import engine_named  # noqa: F401

SHARED = ["/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", paths.HOME, paths.OUTSIDE, paths.BUILD,
          paths.SOURCE, paths.PKI, paths.TOOLS]


class Contained:
    """Stands for bawn's program: a script that starts it in a container of the lab's own files."""

    def __init__(self, bawn, engine: engines.Engine, options: str) -> None:
        mounts = " ".join(f"-v {path}:{path}" for path in SHARED)
        settings = " ".join(f"{name}={value}" for name, value in engine.env.items())
        bawn.executable = bawn.write(bawn.outside / "contained", f"""#!/bin/bash
            variables=(); for name in $(compgen -e); do variables+=(-e "$name=${{!name}}"); done
            exec env {settings} {engine.program} run --rm -i --network host --pull never \\
                --ulimit nofile=1024:1024 --ulimit nproc=4096:4096 --tmpfs /tmp:exec \\
                {options} {mounts} -w "$PWD" \\
                "${{variables[@]}}" {engine.image()} {paths.BAWN} "$@"
            """, 0o755)


@pytest.fixture(params=["docker", pytest.param("docker as root", marks=pytest.mark.root), "podman"])
def boundary(request, bawn, engine_named):  # noqa: F811
    if request.param == "podman":
        Contained(bawn, engine_named("podman"), "--userns keep-id")
        return "native, without a PID namespace"
    Contained(bawn, engine_named("docker"), f"--user {bawn.uid}:{bawn.gid}")
    assert bawn.uid == (0 if "root" in request.param else machine.USER.uid)
    return "landlock"


def test_verify_passes_and_doctor_names_the_boundary(bawn, boundary):
    assert f"runs here use {boundary}" in bawn("doctor").check().stdout
    assert "fails, and must" not in bawn("verify").check().stdout


def test_one_policy_holds(bawn, boundary, net, home, workspace, outside):
    conformance.check_one_policy(bawn, [], net, home, workspace, outside, escaped="a b\n")


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_real_agent_does_a_task(bawn, boundary, net, workspace, agent):
    profiles.do_a_task(bawn, net, agent)
    assert (workspace / "made").read_text() == "done\n"
