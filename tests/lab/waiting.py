"""Waiting for a condition instead of for a time."""

import os
import time
from typing import Callable, TypeVar

T = TypeVar("T")
SLOWDOWN = int(os.environ.get("BAWN_SLOWDOWN", "1"))  # what emulation multiplies a time limit by


def wait_for(condition: Callable[[], T], what: str = "a condition", timeout: float = 30) -> T:
    """Returns the first true result."""
    deadline = time.monotonic() + timeout * SLOWDOWN
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout * SLOWDOWN} s for {what}")
        time.sleep(0.01)
    return result
