"""./dev installs, builds and checks in the right order, and stops when a step fails."""

import pytest

from lab import paths, tools
from scripts import fuzz

# The pause makes each build outlast the installers, as it does where all is installed.
CMAKE = """#!/bin/sh
[ "$1" = --build ] || exit 0
sleep 0.5
if [ "${2##*/}" = "$BROKEN_TREE" ]; then echo "error in $BROKEN_TREE"; exit 1; fi
touch "$2/finished"
"""
CHECK = """from pathlib import Path
print("checked", *sorted(path.parent.name for path in Path().glob("*/finished")))
"""


@pytest.fixture
def dev_test(bawn, home, workspace):
    """The real ./dev in a project with nothing to install, whose one check names what is built."""
    for name in ("dev", "scripts/deps.sh", "scripts/package.sh"):
        bawn.write(workspace / name, (paths.SOURCE / name).read_text(), 0o755)
    bawn.write(workspace / "scripts/apparmor.sh", "allow_user_namespaces() { :; }\n")
    bawn.write(workspace / "scripts/check.py", CHECK)
    bawn.write(workspace / "tests/deps/none.txt", "")
    bawn.write(home / "bin/cmake", CMAKE, 0o755)
    return lambda broken_tree="": bawn.host(workspace / "dev", "test", env={
        "PATH": f"{home}/bin:/usr/bin:/bin", "BAWN_TOOLS": str(home / "tools"),
        "BROKEN_TREE": broken_tree})


def test_the_checks_start_when_both_trees_are_built(dev_test):
    assert dev_test().check().stdout == "checked build build-sanitize\n"


@pytest.mark.parametrize("tree", ["build", "build-sanitize"])
def test_a_build_that_fails_ends_the_run_before_any_check(dev_test, tree):
    result = dev_test(broken_tree=tree).check(125)
    assert f"error in {tree}\n" in result.stderr
    assert result.stdout == ""


def test_dev_says_what_to_ask_of_root_when_sudo_refuses(bawn, home):
    bawn.write(home / "bin/dpkg-query", "#!/bin/sh\n", 0o755)
    bawn.write(home / "bin/sudo", "#!/bin/sh\nexit 1\n", 0o755)
    result = bawn.host(paths.SOURCE / "dev", "build", env={"PATH": f"{home}/bin:/usr/bin:/bin"})
    advice = result.check(125).stderr.splitlines()[-1]
    assert "apt-get install" in advice and " libjansson-dev " in advice


def test_libfuzzer_starts_with_the_dictionary_of_each_module(bawn, workspace):
    source = "int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return 0; }"
    bawn.host(tools.system("clang"), "-fsanitize=fuzzer", "-xc", "-", "-o", workspace / "fuzzer",
              input=source).check()
    said = {}
    for module in {seeds.parent.parent.name for seeds in fuzz.fuzzers().values()}:
        options = fuzz.dictionary_options(module, workspace)
        said[module] = bawn.host(workspace / "fuzzer", "-runs=1", *options).check().stderr
    assert "Dictionary: " in said["settings"]
