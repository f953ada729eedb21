"""Where things are, on the machine and inside the lab."""

import os
from pathlib import Path

REAL_SOURCE = Path(__file__).resolve().parents[2]
REAL_BUILD = Path(os.environ.get("BAWN_BUILD", REAL_SOURCE / "build")).resolve()

# The lab covers one directory of the machine, so it must not be the one that holds the checkout.
ROOT = Path("/media" if REAL_SOURCE.is_relative_to("/srv") else "/srv")
# The checkout and the build tree again, where every user and every sandbox can reach them.
SOURCE = ROOT / "source"
BUILD = ROOT / "build"
BAWN = BUILD / "bin/bawn"
PROBES = BUILD / "tests/probes"

HOME = ROOT / "home"
WORKSPACE = HOME / "project"
OUTSIDE = ROOT / "outside"
PKI = ROOT / "pki"

# Where `./dev deps` puts what Debian does not have.
TOOLS = Path(
    os.environ.get("BAWN_TOOLS")
    or ("/var/cache/bawn-dev" if os.getuid() == 0 else Path.home() / ".cache/bawn-dev")
)
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
