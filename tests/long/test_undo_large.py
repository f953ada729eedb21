"""Undo of a file whose copy takes longer than the wait for a change to end."""

import pytest

MIB = 900


@pytest.mark.parametrize("round_", range(10))
def test_a_file_that_is_slow_to_keep_comes_back(bawn, workspace, round_):
    bawn.host_sh(f"head -c {MIB}M /dev/zero >big")
    bawn.sh("echo 1 >big; sleep 0.4; echo 2 >big").check()
    bawn("undo", "--yes").check()
    assert (workspace / "big").stat().st_size == MIB << 20
