"""What the tests of staged runs share."""

import os
import stat
import time
from pathlib import Path


def snapshot(root, skip=()):
    """Every path beneath `root`, with its mode and its content or link text."""
    found = {}
    for directory, directories, files in os.walk(root):
        directories[:] = [name for name in directories if name not in skip]
        for path in (Path(directory, name) for name in directories + files):
            mode = path.lstat().st_mode
            content = (os.readlink(path) if stat.S_ISLNK(mode)
                       else path.read_bytes() if stat.S_ISREG(mode) else None)
            found[str(path.relative_to(root))] = (oct(mode), content)
    return found


def stages(bawn):
    return bawn.home / ".local/state/bawn/stages"


def stage_directory(bawn):
    [directory] = [path for path in stages(bawn).iterdir() if not path.name.startswith(".")]
    return directory


def staged(bawn, script, *flags, **options):
    """Runs a script in the stage. Every command in it must succeed."""
    return bawn.sh("set -e\n" + script, "--stage", *flags, **options).check()


def unguarded(bawn, script):
    """Writes to the stage with no guard, as another boundary does."""
    staged(bawn, "true")
    stage = stage_directory(bawn)
    (stage / "running").symlink_to(str(time.time_ns()))
    bawn.host("unshare", "-Urm", "sh", "-ec", f"""
        rm -rf {stage}/work.0/work/incompat
        mount -t overlay layer "$PWD" \
            -o "lowerdir=$PWD,upperdir={stage}/upper.0,workdir={stage}/work.0,userxattr,volatile"
        cd "$PWD"
        {script}""").check()


def changes(bawn, *arguments, **options):
    listed = bawn("stage", "diff", "--json", *arguments, **options).check().json()["changes"]
    return {change["path"]: change for change in listed}


def statuses(bawn):
    return {path: change["status"] for path, change in changes(bawn).items()}


def commit_files(bawn, files):
    for name, content in files.items():
        bawn.write(name, content)
    bawn.host_sh("git add -A; git commit -qm first")


def start_waiting(bawn, script, *flags):
    """A run that has done `script` and ends when its input does."""
    process = bawn.popen("run", *flags, "--", "sh", "-ec", f"{script}; echo ready; cat")
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process
