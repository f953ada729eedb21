"""Undo of runs that fight over the same files. Their order is up to the scheduler, so a seed does
not repeat a history."""

import random

import pytest

from test_undo import START, history, tree, undo_all, without_times


@pytest.mark.parametrize("seed", range(100))
def test_runs_at_the_same_time(bawn, workspace, seed):
    bawn.host_sh(START)
    first = without_times(tree(workspace))
    chance = random.Random(seed)
    for run in [bawn.popen("run", "-c", history(chance, 20), stderr=None) for _ in range(3)]:
        run.communicate()
    undo_all(bawn, chance)
    assert without_times(tree(workspace)) == first
