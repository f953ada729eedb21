"""`bawn export srt`, loaded by the real srt."""

from runtimes import real_srt

TOKEN = "ghp_" + "MadeUp0123456789" * 2 + "abcd"


def test_the_real_srt_holds_the_export(bawn, net, home, workspace, outside):
    allowed, other = net.http("a.lab.test"), net.http("b.lab.test")
    for path in (home / ".ssh/id_ed25519", "private/f"):
        bawn.write(path, "hidden\n")
    bawn.write(".env", f"TOKEN={TOKEN}\n")
    result = bawn("export", "srt", "--allow-host", "a.lab.test", "--allow-host", "10.0.0.0/8",
                  "--deny-read", "private", "--deny-write", "kept", "--deny-env", "COLOUR",
                  "--secret", "KEY=api.lab.test", "--memory", "1G", "--publish", "8000",
                  "--deny-host", "intranet", env={"KEY": TOKEN}).check()
    for rule in ('--allow-host "10.0.0.0/8"', "--memory", "--publish", '"intranet"', "own home"):
        assert rule in result.stdout + result.stderr
    assert str(home) not in (workspace / "srt-settings.json").read_text()
    bawn.write("kept", "kept")
    script = f"""cat ~/.ssh/id_ed25519 private/f .env; echo $COLOUR $KEY; echo x >kept
        touch made {outside}/made; curl -sf {allowed.url} {other.url}"""
    seen = bawn.host(*real_srt(), "--settings", "srt-settings.json", "-c", script,
                     env={"COLOUR": "hidden", "KEY": TOKEN}).stdout
    assert "hello from a.lab.test" in seen and "hidden" not in seen and TOKEN not in seen
    assert (workspace / "made").exists() and not (outside / "made").exists()
    assert (workspace / "kept").read_text() == "kept" and not other.connections
