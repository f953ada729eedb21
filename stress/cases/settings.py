"""Settings that are far too large."""

from subprocess import DEVNULL
from typing import Iterator

from bench.rig import Rig

from ..meter import Cost, measure

MOST_SECONDS = 1
MOST_MIB = 256
LARGEST_READ = 4 << 20
# The beginning, what is repeated with a number for NNNNNN, and the end. None is valid.
SHAPES = {
    "empty objects": ('{"filesystem": {"denyRead": [', "{},", "{}]}}"),
    "TOML keys": ("", "NNNNNN" + ".a" * 100 + "=1\n", ""),
    "TOML tables": ("[sandbox_workspace_write]\nwritable_roots = [", "{},", "{}]\n"),
    "nested objects": ('{"filesystem": {"denyRead": [', '{"":' * 50 + "0" + "}" * 50 + ",", "0]}}"),
    "hosts": ('{"network": {"allowedDomains": [', '"hNNNNNN.example.test",', '"no host"]}}'),
    "one string": ('{"filesystem": {"denyRead": ["', "x", '"]}}'),
}


def _text(shape: str, size: int) -> str:
    beginning, part, end = SHAPES[shape]
    count = (size - len(beginning + end)) // len(part)
    if "NNNNNN" not in part:
        return beginning + part * count + end
    return beginning + "".join(part.replace("NNNNNN", f"{n:06x}") for n in range(count)) + end


def _refuse(rig: Rig, *flags: str, stdin: object = None) -> tuple[str, Cost]:
    """Returns the message and the cost."""
    result, cost = measure(rig, "run", *flags, "--", "echo", "ran", stdin=stdin or DEVNULL)
    assert result.returncode == 125 and not result.stdout, result
    assert 0 < len(result.stderr) < 2000, f"a message of {len(result.stderr):,} bytes"
    return result.stderr, cost


def stress_settings(rig: Rig) -> Iterator[str]:
    megabytes, user = rig.size(100, 5), rig.user

    def hosts(size: int) -> str:
        return '{"network": {"allowedDomains": [' + '"host.example.test",' * (size // 20) + "]}}"

    def refuse(where: str, *flags: str, stdin: object = None) -> Iterator[str]:
        message, cost = _refuse(rig, *flags, stdin=stdin)
        yield f"{megabytes} MB in {where}: refused in {cost}"
        assert "at most 4 MiB" in message, message
        assert cost.peak_mib <= MOST_MIB and (rig.quick or cost.seconds <= MOST_SECONDS)

    assert user.sh("echo ran", "--settings", user.settings(hosts(1000))).stdout == "ran\n"
    file = user.write(user.outside / "large", hosts(megabytes * 10**6))
    pipe = user.host_popen("cat", file).stdout
    yield from refuse("a pipe", "--settings", "/dev/stdin", stdin=pipe)
    for name, *flags in (["named.json", "--settings", "named.json"], [".bawn.json"],
                         ["../.config/bawn/settings.json"],
                         [".claude/settings.json", "--from", "claude"],
                         ["../.codex/config.toml", "--from", "codex"]):
        file = file.replace(user.write(name))
        yield from refuse(name.replace("..", "~"), *flags)


def stress_settings_parsed(rig: Rig) -> Iterator[str]:
    """Files that are small enough to read. Other limits set in at other sizes, so it tries many."""
    for shape in list(SHAPES)[:rig.size(len(SHAPES), 2)]:
        costs = []
        for step in range(rig.size(7)):
            file = rig.user.write(rig.user.outside / f"a.{'toml' if 'TOML' in shape else 'json'}",
                                  _text(shape, int(LARGEST_READ * 0.7**step)))
            costs.append(_refuse(rig, "--settings", str(file))[1])
        seconds = max(cost.processor_seconds for cost in costs)
        peak = max(cost.peak_mib for cost in costs)
        yield (f"up to 4 MiB of {shape}: refused, at worst processor {seconds * 1000:,.0f} ms, "
               f"peak {peak:.1f} MiB")
        assert peak <= MOST_MIB and (rig.quick or seconds <= MOST_SECONDS)
