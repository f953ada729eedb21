"""xdg-open inside, and the browser outside."""

import pytest

from lab import services
from lab.running import Running
from lab.waiting import wait_for


@pytest.fixture
def opened(bawn):
    return services.browser(bawn)


def test_a_link_waits_for_the_user(bawn, opened):
    inside = Running(bawn)
    for answer in ("no", "once"):
        assert "bawn approve" in inside(f"xdg-open https://a.lab.test/?data={answer}")
        [question] = bawn("approve", "--json").json()
        assert f"?data={answer}" in question["request"] and opened() == []
        bawn("approve", question["id"], "always").check(125)
        bawn("approve", question["id"], answer).check()
    assert wait_for(opened) == ["https://a.lab.test/?data=once"]


@pytest.mark.parametrize("boundary", ["native", "landlock"])
def test_a_published_port_opens_at_once(bawn, opened, boundary):
    inside = Running(bawn, "--boundary", boundary, "--publish", "25174:5173")
    assert "bawn allow publish 8000" in inside("xdg-open http://localhost:8000/")
    assert inside("python3 -m webbrowser http://localhost:5173/page").strip() == "\a"
    assert wait_for(opened) == ["http://localhost:25174/page"]


@pytest.mark.parametrize("url", [
    "file:///etc/passwd", "javascript:1", "--help", "/etc/passwd", "https://claude.ai@a.lab.test/",
    "https://a.lab.test\\@claude.ai/", "https://claude.ai/\x1b[2J", "https://denied.lab.test/"])
def test_other_links_are_refused(bawn, opened, url):
    inside = Running(bawn, "--profile", "claude", "--deny-host", "denied.lab.test")
    assert inside(f"xdg-open '{url}'; echo $?").endswith("4\n")
    assert bawn("approve", "--json").json() == []
    assert inside("xdg-open https://claude.ai/oauth/authorize") == ""
    assert wait_for(opened) == ["https://claude.ai/oauth/authorize"]
