"""What kube-proxy and a network plugin would do, as nftables rules for the lab's namespace.

The rules come from the objects in the API server, so a wrong selector or port in an export shows.
"""

from typing import Any, Iterator

Object = dict[str, Any]


def _selects(labels: dict[str, str], pod: Object) -> bool:
    return labels.items() <= pod["metadata"].get("labels", {}).items()


def is_ready(pod: Object) -> bool:
    return any(condition["type"] == "Ready" and condition["status"] == "True"
               for condition in pod["status"].get("conditions", []))


def _service_rules(service: Object, pods: list[Object]) -> Iterator[str]:
    spec = service["spec"]
    for pod in pods:
        if not _selects(spec["selector"], pod) or not is_ready(pod):
            continue
        named = {port["name"]: port["containerPort"]
                 for port in pod["spec"]["containers"][0]["ports"]}
        for port in spec["ports"]:
            yield (f"ip daddr {spec['clusterIP']} tcp dport {port['port']} "
                   f"dnat to {pod['status']['podIP']}:{named[port['targetPort']]}")


def _peers(rule: Object, side: str, pods: list[Object]) -> list[str]:
    """There is one namespace with pods, so a selector of namespaces matches none."""
    if side not in rule:
        return ["0.0.0.0/0"]
    return [pod["status"]["podIP"] for pod in pods for peer in rule[side] if "podSelector" in peer
            and _selects(peer["podSelector"].get("matchLabels", {}), pod)]


def _policy_rules(direction: str, policies: list[Object], pods: list[Object]) -> Iterator[str]:
    own, other, side = ("saddr", "daddr", "to") if direction == "Egress" else (
        "daddr", "saddr", "from")
    yield "ct state established,related accept"
    for pod in pods:
        address = pod["status"]["podIP"]
        binding = [spec for spec in (policy["spec"] for policy in policies)
                   if direction in spec["policyTypes"]
                   and _selects(spec["podSelector"].get("matchLabels", {}), pod)]
        for rule in (rule for spec in binding for rule in spec.get(direction.lower(), [])):
            ports = [f"{port['protocol'].lower()} dport {port['port']}"
                     for port in rule.get("ports", [])] or [""]
            for peer in _peers(rule, side, pods):
                yield from (f"ip {own} {address} ip {other} {peer} {port} accept" for port in ports)
        if binding:
            yield f"ip {own} {address} drop"


def ruleset(objects: list[Object], enforced: tuple[str, ...]) -> str:
    """`enforced` has the directions of NetworkPolicy that the plugin honours."""
    def of(kind: str) -> list[Object]:
        return [each for each in objects if each["kind"] == kind]

    pods = [pod for pod in of("Pod") if pod["status"].get("podIP")
            and pod["status"]["phase"] in ("Pending", "Running")]
    services = [rule for each in of("Service") for rule in _service_rules(each, pods)]
    chains = {"services": ["type nat hook prerouting priority dstnat", *services]}
    for direction, hook in (("Egress", "prerouting"), ("Ingress", "forward")):
        if direction in enforced:
            chains[f"policy{direction}"] = [f"type filter hook {hook} priority filter",
                                            *_policy_rules(direction, of("NetworkPolicy"), pods)]
    body = "".join(f"chain {name} {{\n" + "\n".join(rules) + "\n}\n"
                   for name, rules in chains.items())
    return f"table ip cluster\ndelete table ip cluster\ntable ip cluster {{\n{body}}}\n"
