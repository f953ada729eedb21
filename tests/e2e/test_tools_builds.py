"""cargo, Go, Maven, Gradle and make, for a user with settings and a token, with no path flags."""

import hashlib
import json

import registries
from lab import services, tools
from registries import ALLOW, TOKEN, URL, downloads, sandboxed

CRATE = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
# rustup's own rule: the toolchain that settings.toml names runs in place of the proxy.
RUSTUP = """#!/bin/sh
toolchain=$(sed -n 's/^default_toolchain = "\\(.*\\)"/\\1/p' ~/.rustup/settings.toml)
exec ~/.rustup/toolchains/$toolchain/bin/${0##*/} "$@"
"""


def test_cargo_in_the_directories_of_rustup(bawn, net, home):
    bawn.write(home / ".cargo/bin/rustup", RUSTUP, 0o755)
    bawn.write(home / ".rustup/settings.toml", 'default_toolchain = "lab"\n')
    for name in ("cargo", "rustc"):
        (home / ".cargo/bin" / name).symlink_to("rustup")
        bawn.write(home / ".rustup/toolchains/lab/bin" / name,
                   f'#!/bin/sh\nexec {tools.system(name)} "$@"\n', 0o755)
    bawn.env["PATH"] = registries.search_path(home / ".cargo/bin")
    bawn.write(home / ".cargo/credentials.toml", f'[registry]\ntoken = "{TOKEN}"\n')
    bawn.write(home / ".cargo/config.toml",
               f'[alias]\ngo = "run --quiet"\n[registries.lab]\ntoken = "{TOKEN}"\n')
    for name in ("one", "two"):
        services.bare_repository(bawn, name, {"Cargo.toml": CRATE.format(name),
                                              "src/lib.rs": f'pub const NAME: &str = "{name}";'})
    server = services.git_over_https(bawn, net, "registry.test")
    needs = [f'{name} = {{ git = "{URL}/{name}.git" }}\n' for name in ("one", "two")]
    bawn.write("src/main.rs", 'fn main() { println!("{} {}", one::NAME, two::NAME); }')
    bawn.write("Cargo.toml", CRATE.format("project") + "[dependencies]\n" + needs[0])
    bawn.host_sh("cargo fetch")
    server.requests.clear()
    bawn.write("Cargo.toml", CRATE.format("project") + "[dependencies]\n" + "".join(needs))
    with sandboxed(bawn):
        result = bawn.sh("command -v cargo; cargo go", *ALLOW).check()
    assert (result.stdout, result.stderr) == (f"{home}/.cargo/bin/cargo\none two\n", "")
    assert {request.path.split("/")[1] for request in server.requests} == {"two.git"}


def test_go_builds_with_the_hosts_modules_and_fetches_more(bawn, net, home):
    tools.system("go")
    pages = {}
    for name in ("one", "two"):
        module = f"example.test/{name}"
        pages[f"/{module}/@v/v1.0.0.info"] = json.dumps({"Version": "v1.0.0"})
        pages[f"/{module}/@v/v1.0.0.mod"] = f"module {module}\n"
        pages[f"/{module}/@v/v1.0.0.zip"] = registries.zipped({
            f"{module}@v1.0.0/go.mod": f"module {module}\n",
            f"{module}@v1.0.0/name.go": f'package {name}\nconst Name = "{name}"\n'})
    server = registries.serve(net, pages)
    bawn.write(home / ".config/go/env", f"GOPROXY=https://me:{TOKEN}@registry.test\nGOSUMDB=off\n")
    bawn.write("go.mod", "module project\ngo 1.19\n")
    bawn.write("main.go", 'package main\nimport "example.test/one"\n'
               "func main() { println(one.Name) }\n")
    bawn.host_sh("go get example.test/one@v1.0.0")
    with sandboxed(bawn):
        assert bawn.sh("GOPROXY=off go build && ./project").check().stderr == "one\n"
        bawn.sh("go get example.test/two@v1.0.0", *ALLOW).check()
        bawn.sh("GOPROXY=off go build example.test/two").check()
    assert len(downloads(server, ".zip")) == 2


def pom(name, parent=None):
    def named(artifact):
        return f"<groupId>lab</groupId><artifactId>{artifact}</artifactId><version>1</version>"
    return (f"<project><modelVersion>4.0.0</modelVersion>{named(name)}<packaging>pom</packaging>"
            + (f"<parent>{named(parent)}<relativePath/></parent>" if parent else "") + "</project>")


def maven_repository(net):
    digest = hashlib.sha1(pom("two").encode()).hexdigest()
    return registries.serve(net, {"/lab/two/1/two-1.pom": pom("two"),
                                  "/lab/two/1/two-1.pom.sha1": digest})


def test_maven(bawn, net, home):
    tools.system("mvn")
    server = maven_repository(net)
    bawn.write(home / ".m2/settings.xml", f"""<settings>
        <servers><server><id>lab</id><username>me</username><password>{TOKEN}</password></server>
        </servers>
        <mirrors><mirror><id>lab</id><mirrorOf>*</mirrorOf><url>{URL}</url></mirror></mirrors>
        </settings>""")
    bawn.write(home / ".m2/repository/lab/one/1/one-1.pom", pom("one", parent="two"))
    bawn.write("pom.xml", pom("project", parent="one"))
    with sandboxed(bawn):
        result = bawn.run(*ALLOW, "--", "mvn", "-B", "validate").check()
    assert "BUILD SUCCESS" in result.stdout and "bawn:" not in result.stderr
    assert downloads(server, ".pom") == ["two-1.pom"]


def test_gradle(bawn, net, home):
    gradle = tools.conda("gradle")
    bawn.env.update(PATH=registries.search_path(gradle.parent),
                    JAVA_HOME=str(gradle.parents[1] / "lib/jvm"))
    server = maven_repository(net)
    bawn.write(home / ".gradle/gradle.properties",
               f"mirror={URL}\nmirrorPassword={TOKEN}\norg.gradle.daemon=false\n")
    bawn.write(home / ".gradle/init.d/mirror.gradle",
               f"allprojects {{\n repositories {{ maven {{ url = mirror }} }}\n"
               f" ext.password = '{TOKEN}'\n}}\n")
    bawn.write("settings.gradle", "")
    bawn.write("build.gradle", "configurations { used }\ndependencies { used 'lab:two:1@pom' }\n"
               "println configurations.used.singleFile.name\n")
    with sandboxed(bawn):
        result = bawn.run(*ALLOW, "--", "gradle", "--quiet", "help", timeout=180).check()
    assert result.stdout.startswith("two-1.pom\n") and "refused" not in result.stderr
    assert downloads(server, ".pom") == ["two-1.pom"]


def test_a_parallel_c_build(bawn, workspace, both_users):
    bawn.write("Makefile", "program: main.o answer.o\n\t$(CC) -o $@ $^\n")
    bawn.write("main.c", "int answer(void);\nint main(void) { return answer(); }\n")
    bawn.write("answer.c", "int answer(void) { return 42; }\n")
    assert bawn.sh("make -sj2 && ./program").check(42).other_stderr == ""
    bawn.host(workspace / "program").check(42)


def test_a_just_recipe_with_an_interpreter(bawn, outside):
    bawn.write("justfile", "greet:\n  #!/bin/sh\n  echo hello\n")
    result = bawn.run("--", tools.conda("just"), env={"XDG_RUNTIME_DIR": outside}).check()
    assert (result.stdout, result.stderr) == ("hello\n", "")
