"""Real programs cannot tell that the guard is there."""

import re

import pytest

from lab import tools
from lab.guarded import MECHANISMS, words


def test_sqlite_in_wal_mode_with_several_writers(bawn):
    assert words(bawn, """
        import sqlite3
        def connect():
            return sqlite3.connect("db", timeout=30, isolation_level=None)
        first = connect()
        print(*first.execute("pragma journal_mode=wal").fetchone(), flush=True)
        first.execute("create table t(n)")
        first.close()
        for _ in range(4):
            if os.fork() == 0:
                for number in range(25):
                    database = connect()
                    database.execute("pragma synchronous=off")
                    database.execute("insert into t values (?)", [number])
                    database.close()
                os._exit(0)
        print(*{os.wait()[1] for _ in range(4)})
        print(*connect().execute("select count(*) from t").fetchone())
        print(*connect().execute("pragma integrity_check").fetchone())
        """) == ["wal", "0", "100", "ok"]


def test_a_parallel_build(bawn):
    parts = [f"part{number}" for number in range(12)]
    for number, part in enumerate(parts):
        bawn.write(f"{part}.c", f"int {part}(void) {{ return {number}; }}\n")
    bawn.write("main.c", "".join(f"int {part}(void);\n" for part in parts)
               + f"int main(void) {{ return {'+'.join(part + '()' for part in parts)}; }}\n")
    bawn.write("Makefile", f"main: main.o parts.a\nparts.a: {'.o '.join(parts)}.o\n\tar rc $@ $^\n")
    assert bawn.sh("make -s -j8 && ./main").check(66).other_stderr == ""


def test_an_archive_unpacks_to_the_same_tree(bawn, both_users):
    listing = "find . -printf '%p %y %m %n %l %T@\\n' | sort"
    before = bawn.host_sh("""
        mkdir -p tree/shut && cd tree && echo a >shut/file && ln shut/file hard && ln -s hard soft
        mkfifo fifo && chmod 700 shut && chmod 400 hard && tar --format=posix -cf ../tree.tar .
        """ + listing).stdout
    result = bawn.sh(f"mkdir new && cd new && tar -xpf ../tree.tar && {listing}").check()
    assert (result.stdout, result.stderr) == (before, "")


@pytest.mark.parametrize("module", ["test_os", "test_shutil", "test_tempfile", "test_pathlib"])
def test_cpythons_own_tests(bawn, module):
    if bawn.host("/usr/bin/python3", "-c", f"import test.{module}").returncode:
        pytest.skip("CPython's test suite is missing: run ./dev deps")
    result = bawn.run("--", "/usr/bin/python3", "-B", "-m", "unittest", f"test.{module}")
    assert int(re.search(r"^Ran (\d+) tests", result.stderr, re.M)[1]) > 100
    # Some depend on the machine, so a failure counts only if the test passes outside.
    for name in re.findall(r"^(?:ERROR|FAIL): \S+ \((\S+)\)", result.stderr, re.M):
        assert bawn.host("/usr/bin/python3", "-B", "-m", "unittest", name).returncode, result.stderr


@MECHANISMS
def test_tmux(bawn, abi):
    tools.system("tmux")
    result = bawn.sh("tmux new -d 'echo from tmux >note; tmux wait -S done; sleep 30'"
                     " && tmux wait done && cat note && tmux kill-server", env=abi)
    assert (result.stdout, result.stderr) == ("from tmux\n", "")


@MECHANISMS
def test_multiprocessing(bawn, abi):
    assert words(bawn, """
        import multiprocessing
        context = multiprocessing.get_context("forkserver")
        with context.Manager() as manager, context.Pool(2) as pool:
            shared = manager.list()
            pool.map(shared.append, range(10))
            print(sum(shared))
        """, env=abi) == ["45"]


def test_debuggers_work_on_their_children(bawn):
    tools.system("strace")
    tools.system("gdb")
    assert 'mkdir' in bawn.sh("strace -f -o log mkdir made && cat log && ls -d made").check().stdout
    bawn.write("main.c", "int answer = 1;\nint main(void) { return answer; }\n")
    result = bawn.sh("cc -g main.c && gdb -nx -batch -ex 'break main' -ex run"
                     " -ex 'set var answer = 7' -ex continue ./a.out")
    assert "exited with code 07" in result.check().stdout
