"""The `bawn` command of the wheel."""

import os
import signal
import sys

from . import PROGRAM


def main() -> None:
    # Python ignores these, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    name = os.path.basename(sys.argv[0])
    os.execv(PROGRAM, [name if name in ("srt", "bawn-shell") else "bawn", *sys.argv[1:]])


if __name__ == "__main__":
    main()
