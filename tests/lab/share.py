"""A pytest plugin for several machines that run one list: each takes the next test that is free.

They have only the directory $BAWN_CLAIMS in common.
"""

import contextlib
import os
from pathlib import Path


def _claimed(items):
    for number, item in enumerate(items):
        with contextlib.suppress(FileExistsError):
            Path(os.environ["BAWN_CLAIMS"], str(number)).mkdir()
            yield item


def pytest_runtestloop(session):
    if session.testsfailed or session.config.option.collectonly:
        return None
    # pytest must know the next test, to keep the fixtures that it shares with this one.
    ours = _claimed(session.items)
    item = next(ours, None)
    while item and not session.shouldfail:
        following = next(ours, None)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        item = following
    return True
