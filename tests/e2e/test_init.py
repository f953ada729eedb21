"""bawn init: the proposal comes from the user's own configuration, loads, and is sound."""

SECRET = "made-up-secret"


def test_mirrors_come_from_the_users_configuration(bawn, home):
    for name in ("package.json", "api/pyproject.toml", "Cargo.toml", "go.mod"):
        bawn.write(name)
    bawn.write(".npmrc", "registry=https://planted.test/")
    bawn.write("tls/[old] site.key", SECRET)
    bawn.write(home / ".npmrc", f"registry=https://me:a/{SECRET}@npm.corp.test:8443/\n"
               f"@corp:registry=https://registry.corp.test/@corp/{SECRET}/\n"
               f"; registry=https://old.test/\n//npm.corp.test/:_authToken={SECRET}\n")
    bawn.write(home / ".config/pip/pip.conf", f"[global]\nproxy = http://proxy.test\n"
               f"extra-index-url =\n  https://{SECRET}@pip.corp.test/simple\n")
    bawn.write(home / ".cargo/config.toml", '[source.m]\nregistry = "sparse+https://rust.test/"')
    result = bawn("init", env={"GOPROXY": "https://go.test,https://go2.test|direct"}).check()
    text = (bawn.workspace / ".bawn.json").read_text()
    assert "bawn trust" in result.stdout and result.stderr == ""
    assert not [word for word in (SECRET, "planted", "old.test", "proxy.test") if word in text]
    bawn("why", "connect", "go.test").check(1)
    bawn("trust").check()
    for host in ("npm.corp.test:8443", "pip.corp.test", "rust.test", "go.test", "go2.test"):
        bawn("why", "connect", host).check()
    bawn("why", "request", "GET", "https://registry.corp.test/a").check()
    bawn("why", "request", "PUT", "https://registry.corp.test/a").check(1)
    bawn("why", "read", "tls/[old] site.key").check(1)
    bawn("check").check()


def test_a_stock_project_gets_the_usual_registries(bawn):
    for name in ("package.json", "requirements.txt", "Cargo.toml", "go.mod"):
        bawn.write(name)
    bawn.write(".npmrc", "registry=https://planted.test/")
    result = bawn("init", "--print").check()
    npms = bawn.host("npm", "config", "get", "registry", cwd="/").check().stdout.split("/")[2]
    assert npms in result.stdout and "planted.test" not in result.stdout
    counts = [result.stdout.count(f"{tool}'s usual") for tool in ("npm", "pip", "cargo", "Go")]
    assert (counts, result.stderr) == ([1, 2, 2, 2], "")
    assert "npm is not installed" in bawn("init", "--print", env={"PATH": "/none"}).check().stderr
    assert not (bawn.workspace / ".bawn.json").exists()
    bawn("check", "--settings", bawn.settings(result.stdout)).check()


def test_nothing_is_replaced_without_force(bawn, home, outside):
    target = bawn.write(outside / "target", "mine")
    (bawn.workspace / ".bawn.json").symlink_to(target)
    assert "--force" in bawn("init").check(125).stderr
    bawn("init", "--force").check()
    assert target.read_text() == "mine"
    assert "allowedDomains" in (bawn.workspace / ".bawn.json").read_text()
    assert "--workspace" in bawn("init", cwd=home).check(125).stderr
