"""Caches start as the host's. Writes last for the workspace, and never reach the host."""

import pytest

from registries import TOKEN, host_files

CACHES = (".cargo/registry", ".m2/repository", "go/pkg/mod")
EACH = f"for c in {' '.join(CACHES)}; do cd ~/$c; {{}}; done"


@pytest.fixture
def warm(bawn, home):
    for cache in CACHES:
        for name in ("kept", "changed", "removed", "tree/old"):
            bawn.write(home / cache / name, "host\n")
    before = host_files(bawn)
    yield
    assert before.items() == {path: content for path, content in host_files(bawn).items()
                              if path.name != "later"}.items()


def listing(bawn, *flags, **options):
    """What each cache holds. They must all agree."""
    script = EACH.format("echo $(grep -r . * | sort)")
    lines = bawn.sh(script, *flags, **options).check().stdout.splitlines()
    assert len(lines) == len(CACHES) and len(set(lines)) == 1
    return lines[0]


CHANGE = EACH.format("echo own >changed; echo own >added; rm -r removed tree; mkdir tree;"
                     "echo own >tree/new; chmod 555 tree")
HOSTS = "changed:host kept:host removed:host tree/old:host"
CHANGED = "added:own changed:own kept:host tree/new:own"


def test_writes_last_for_this_workspace_alone(bawn, home, warm, both_users):
    assert listing(bawn) == HOSTS
    assert bawn.sh(f"set -e; {CHANGE}").check().stderr == ""
    assert listing(bawn) == CHANGED
    bawn.host("git", "init", "-q", home / "second").check()
    assert listing(bawn, cwd=home / "second") == HOSTS


def test_what_the_host_fetches_later_is_there_too(bawn, home, warm):
    bawn.sh(EACH.format("mkdir new; echo own >new/first")).check()
    for cache in CACHES:
        bawn.write(home / cache / "new/later", "host\n")
    assert "new/first:own new/later:host" in listing(bawn)


def test_overlapping_runs_see_each_others_writes_and_lose_none(bawn, warm):
    script = EACH.format("echo first >early") + "; echo ready; read go;" + \
        EACH.format("echo first >late")
    first = bawn.popen("run", "--", "sh", "-c", script)
    assert first.stdout.readline() == "ready\n"
    bawn.sh(f"set -e; {CHANGE}").check()
    assert listing(bawn) == CHANGED.replace("kept", "early:first kept")
    assert first.communicate("\n", timeout=60) == ("", "") and first.returncode == 0
    merged = "added:own changed:own early:first kept:host late:first tree/new:own"
    assert listing(bawn) == merged
    assert listing(bawn) == merged


def test_an_ephemeral_run_reads_the_caches_and_leaves_them_as_they_were(bawn, warm):
    bawn.sh(EACH.format("echo own >earlier")).check()
    before = listing(bawn)
    assert listing(bawn, "--ephemeral") == before
    bawn.sh(f"set -e; {CHANGE}", "--ephemeral").check()
    assert listing(bawn) == before


def test_only_the_content_is_shown(bawn, home, warm):
    bawn.write(home / ".npm/_cacache/content-v2/package", "content\n")
    for name in (".npm/_logs/debug.log", ".npm/_cacache/index-v5/entry", ".cargo/credentials.toml",
                 ".cache/other/state", ".cache/ms-playwright/mcp-chrome-profile/Cookies"):
        bawn.write(home / name, TOKEN)
    result = bawn.sh(f"cd ~/.npm/_cacache/content-v2; cat package; grep -r {TOKEN} ~")
    assert result.stdout == "content\n"
    bawn.host_sh(f"cd; rm .npm/_cacache/content-v2/package $(grep -rl {TOKEN} .npm .cache .cargo)")


@pytest.mark.parametrize("moved_by", ["variable", "setting", "link"])
@pytest.mark.parametrize("used", [False, True])
def test_a_cache_that_was_moved_out_of_the_home(bawn, home, outside, moved_by, used):
    cache = outside / "disk/uv"
    bawn.write(outside / "disk/notes", TOKEN)
    if used:
        bawn.write(cache / "old", "host\n")
    env = {"UV_CACHE_DIR": cache} if moved_by == "variable" else {}
    if moved_by == "setting":
        bawn.write(home / ".config/uv/uv.toml", f'cache-dir = "{cache}"  # a larger disk\n')
    if moved_by == "link":
        (home / ".cache").symlink_to(cache.parent)
    path = home / ".cache/uv" if moved_by == "link" else cache
    bawn.sh(f"mkdir -p {path} && echo own >{path}/new", env=env).check()
    result = bawn.sh(f"cat {path}/* {outside}/disk/notes", env=env)
    assert result.stdout == ("own\nhost\n" if used else "own\n")
    assert not (cache / "new").exists()
