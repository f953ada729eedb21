"""Headless Chromium renders pages inside, and what it cannot do explains itself."""

import json
import shutil
import struct
import zlib

import pytest

from lab import tools
from lab.guarded import MECHANISMS
from lab.http import Response
from registries import TOKEN, sandboxed, search_path

CHROMIUM = ("chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--disable-background-networking --disable-component-update")
PAGE = "<body style='background:#123456'><script>document.write(6 * 7)</script>"
RENDERED = "</script>42"


@pytest.fixture(autouse=True)
def installed():
    tools.system("chromium")


def site(net, name):
    return net.https(name, lambda _: Response(PAGE, headers={"Content-Type": "text/html"}))


def first_pixel(png):
    """No filter changes the first pixel of the first row."""
    data, at = b"", 8
    while at < len(png):
        size, kind = struct.unpack_from(">I4s", png, at)
        data += png[at + 8:at + 8 + size] if kind == b"IDAT" else b""
        at += size + 12
    return zlib.decompress(data)[1:4].hex()


def test_its_own_sandbox_is_refused_with_the_way_out(bawn):
    page = bawn.write("index.html", PAGE).as_uri()
    refused = bawn.sh(f"{CHROMIUM} --dump-dom {page}")
    assert refused.returncode != 0 and not refused.stdout
    summary = refused.stderr.partition("bawn: refused by the sandbox (user namespaces):")[2]
    assert "chromium" in summary and "--no-sandbox" in summary
    assert "allowNestedUserNamespaces" in summary
    nested = bawn.settings({"allowNestedUserNamespaces": True, "allowWeaker": ["guard"],
                            "network": {"allowAllUnixSockets": True}})
    assert RENDERED in bawn.sh(f"{CHROMIUM} --dump-dom {page}", "--settings", nested).stdout


@MECHANISMS
def test_a_screenshot_of_a_server_inside_needs_no_rule(bawn, workspace, home, abi):
    bawn.write("index.html", PAGE)
    result = bawn.sh(f"""
        /usr/bin/python3 -m http.server -b 127.0.0.1 8000 2>/dev/null &
        curl -s --retry 20 --retry-connrefused -o /dev/null 127.0.0.1:8000
        {CHROMIUM} --no-sandbox --screenshot=page.png http://localhost:8000
    """, env=abi).check()
    assert first_pixel((workspace / "page.png").read_bytes()) == "123456"
    assert "(user namespaces)" not in result.stderr
    assert "/fontconfig" not in result.stderr and not (home / ".config").exists()


def test_only_the_allowed_host_is_loaded(bawn, net):
    other = site(net, "other.test")
    net.https("allowed.test", lambda _: Response(f"{PAGE}<img src='{other.url}'>",
                                                 headers={"Content-Type": "text/html"}))
    result = bawn.sh(f"{CHROMIUM} --no-sandbox --dump-dom https://allowed.test",
                     "--allow-host", "allowed.test", "--events", "events").check()
    assert RENDERED in result.stdout and not other.connections
    events = map(json.loads, (bawn.workspace / "events").read_text().splitlines())
    assert ("other.test", "deny") in {(e.get("target"), e.get("outcome")) for e in events}


def test_a_secret_is_injected(bawn, net):
    server = site(net, "api.test")
    result = bawn.sh(f"{CHROMIUM} --no-sandbox --dump-dom https://api.test/?key=$API_KEY",
                     "--secret", "API_KEY=api.test", env={"API_KEY": "made-up-0123456789"})
    assert RENDERED in result.stdout
    assert [r.path for r in server.requests if "key" in r.path] == ["/?key=made-up-0123456789"]


def test_the_users_certificates_and_moved_profile_are_hidden(bawn, home, outside):
    files = [bawn.write(path, "private") for path in (
        home / ".local/share/pki/nssdb/key4.db", outside / "chromium/Default/Cookies")]
    beside = bawn.write(outside / "notes", "public")
    result = bawn.run("--allow-read", home, "--allow-read", outside, "--", "cat", *files, beside,
                      env={"CHROME_CONFIG_HOME": outside})
    assert result.stdout == "public"


PLAYWRIGHT = """
const browser = await (await import("playwright-core")).chromium.launch({channel: "chromium"});
const page = await browser.newPage();
await page.goto("https://allowed.test");
console.log(await page.innerText("body"));
await browser.close();
"""


def test_playwright_finds_its_installed_browser_and_loads_https(bawn, net, home, workspace):
    site(net, "allowed.test")
    bawn.env["PATH"] = search_path(tools.conda("nodejs", "node").parent)
    shutil.copytree(tools.npm("playwright-core"), workspace / "node_modules/playwright-core")
    installed = bawn.host("node", "-p", 'require("playwright-core").chromium.executablePath()')
    bawn.write(installed.check().stdout.strip(), '#!/bin/sh\nexec chromium "$@"\n', 0o755)
    bawn.write(home / ".cache/ms-playwright/mcp-chrome-profile/Default/Cookies", TOKEN)
    bawn.write("load.mjs", PLAYWRIGHT)
    with sandboxed(bawn):
        result = bawn.run("--allow-host", "allowed.test", "--", "node", "load.mjs").check()
    assert result.stdout == "42\n"
