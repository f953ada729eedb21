"""`cases.py COUNT`: what tests/e2e/test_packages.py expects of each client, as lines."""

import os
import sys
from pathlib import Path

import bawn


def answer(question):
    print("asked", question["host"], flush=True)
    run.allow("connect", "allowed.lab.test")
    run.update({"allowedDomains": ["updated.lab.test"]})
    try:
        run.allow("connect", "d.lab.test")
    except bawn.SandboxError as error:
        print(error, flush=True)
    return "once"


run = bawn.Popen("sh task", shell=True, on_question=answer,
                 settings={"network": {"deniedDomains": ["d.lab.test"]}})
print("status", run.wait())
print("refused", *(event["target"] for event in run.events if event["outcome"] == "deny"))

for command, settings in (("true", {"netwrok": {}}), ("missing", {})):
    try:
        bawn.run([command], settings=settings, capture_output=True)
    except bawn.SandboxError as error:
        print(error)

before = len(os.listdir("/proc/self/fd"))
for _ in range(int(sys.argv[1])):
    assert bawn.run(["cat"], input="x", capture_output=True, text=True, check=True).stdout == "x"
children = Path(f"/proc/self/task/{os.getpid()}/children").read_text()
print(f"leaked {len(os.listdir('/proc/self/fd')) - before} '{children}'")
