"""An installation and the .deb work by themselves, wherever they are put."""

import contextlib
import subprocess

import pytest

from lab import linux, paths


def as_builder(*command):
    """These tools write in the build tree, so they run as whoever started the tests."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=150)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def expected_files():
    pages = {f"share/man/man{page.stem[-1]}/{page.stem}" for page in paths.SOURCE.glob("man/*.scd")}
    profiles = {f"share/bawn/profiles/{path.name}" for path in paths.SOURCE.glob("profiles/*.json")}
    return pages | profiles | {
        "bin/bawn", "libexec/bawn/bawn-gateway", "share/bawn/apparmor/bawn",
        "share/bash-completion/completions/bawn", "share/fish/vendor_completions.d/bawn.fish",
        "share/doc/bawn/copyright", "share/doc/bawn/SECURITY.md", "share/man/man1/bawn.1"}


def assert_works_without_the_checkout(bawn, net, prefix):
    server = net.https("allowed.test")
    with contextlib.ExitStack() as stack:
        for directory in (paths.SOURCE, paths.BUILD, paths.REAL_BUILD, paths.REAL_SOURCE):
            stack.enter_context(linux.hidden(directory))
        assert not bawn.executable.exists()
        fetched = bawn.host(prefix / "bin/bawn", "run", "--allow-host", server.name, "--",
                            "curl", "-sS", server.url)
        loaded = bawn.host(prefix / "bin/bawn", "why", "--profile", "unattended", "read", ".")
    assert fetched.check().stdout == "hello from allowed.test\n"
    loaded.check()


def test_an_installation_can_be_moved_and_outlives_the_checkout(bawn, net, outside):
    as_builder("cmake", "--install", paths.REAL_BUILD, "--prefix", outside / "first")
    prefix = (outside / "first").rename(outside / "another prefix")
    installed = files_under(prefix)
    assert expected_files() | {"share/zsh/site-functions/_bawn"} <= installed
    assert "bin/srt" not in installed and {"include/bawn.h", "lib/libbawn.so"} <= installed
    assert_works_without_the_checkout(bawn, net, prefix)


@pytest.mark.timeout(300)
def test_the_deb_is_complete_and_carries_the_apparmor_profile(bawn, net, outside):
    as_builder("cpack", "--config", paths.REAL_BUILD / "CPackConfig.cmake", "-B", outside)
    [package] = outside.glob("bawn_*.deb")
    tree = outside / "unpacked"
    as_builder("dpkg-deb", "--raw-extract", package, tree)

    installed = files_under(tree / "usr")
    assert expected_files() | {"share/zsh/vendor-completions/_bawn"} <= installed
    assert "bin/srt" not in installed
    assert "userns," in (tree / "usr/share/bawn/apparmor/bawn").read_text()
    assert "/usr/share/bawn/apparmor/bawn" in (tree / "DEBIAN/postinst").read_text()
    depends = as_builder("dpkg-deb", "--field", package, "Depends")
    assert "libjansson" in depends and "libssl" in depends
    suggests = as_builder("dpkg-deb", "--field", package, "Suggests")
    assert suggests.strip().split(", ") == ["podman", "qemu-system-x86", "runsc"]
    for line in as_builder("dpkg-deb", "--contents", package).splitlines():
        mode, owner = line.split()[:2]
        assert owner == "root/root"
        assert mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"), line
    assert_works_without_the_checkout(bawn, net, tree / "usr")
