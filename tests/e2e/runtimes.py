"""The two programs called srt: ours, and sandbox-runtime's own."""

from lab import paths, tools

SRT = paths.BUILD / "bin/srt"


def real_srt():
    for needed in ("bwrap", "socat", "rg"):
        tools.system(needed)
    return [tools.conda("nodejs", "node"),
            tools.npm("@anthropic-ai/sandbox-runtime") / "dist/cli.js"]
