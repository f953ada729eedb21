"""The quick form of the file benchmarks, which depend on the layout of src and on the defaults."""

import os
import subprocess
import sys

from lab import paths


def test_the_file_workloads_run():
    env = {name: value for name, value in os.environ.items() if name != "BAWN_LAB_SCRATCH"}
    result = subprocess.run([sys.executable, "-m", "bench", "--quick", "build", "search", "unpack"],
                            env=env, text=True, cwd=paths.REAL_SOURCE, capture_output=True,
                            timeout=120, check=False)
    assert ", 0 benchmarks failed" in result.stdout, result.stdout + result.stderr
    assert result.stdout.count("bawn/direct") == 4
