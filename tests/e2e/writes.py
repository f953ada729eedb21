"""Tries many writes in one sandbox."""

WRITE_EACH = 'for p; do mkdir -p "$(dirname "$p")"; echo x > "$p" && echo "$p"; done; true'


def write_each(bawn, paths, *flags, **options):
    """Tries to write each path. Returns those that the command could, and the summary."""
    result = bawn.run(*flags, "--", "sh", "-c", WRITE_EACH, "sh", *paths, **options).check()
    return result.stdout.splitlines(), result.stderr


def outcomes(bawn, steps, *flags):
    """Runs each step in one sandbox. Returns {step: whether it succeeded}."""
    script = 'for step; do sh -ec "$step" >/dev/null 2>&1; echo $?; done'
    lines = bawn.run(*flags, "--", "sh", "-c", script, "sh", *steps).check().stdout.split()
    return {step: line == "0" for step, line in zip(steps, lines, strict=True)}
