"""How many times its usual rounds a seeded or repeated test makes."""

import os

SCALE = int(os.environ.get("BAWN_TEST_SCALE", "1"))
