"""Real clients reach an allowed host unchanged, with no proxy variables, and no other host."""

import pytest

from lab import machine, services, tools

ALLOW = ("--allow-host", "allowed.test")

NODE = """
for (const url of process.argv.slice(1)) {
    try {
        const reply = await fetch(url);
        process.stdout.write(reply.status == 403 ? "refused\\n" : await reply.text());
    } catch {
        console.log("refused");
    }
}
"""

JAVA = """
import java.io.*;
import java.net.URI;
import java.net.http.*;

class Fetch {
    public static void main(String[] urls) throws Exception {
        var client = HttpClient.newHttpClient();
        for (String url : urls) {
            try {
                var reply = client.send(HttpRequest.newBuilder(URI.create(url)).build(),
                                        HttpResponse.BodyHandlers.ofString());
                System.out.print(reply.statusCode() == 403 ? "refused\\n" : reply.body());
            } catch (IOException error) {
                System.out.println("refused");
            }
        }
    }
}
"""

PYTHON = """
import sys, urllib.request
for url in sys.argv[1:]:
    try:
        print(urllib.request.urlopen(url).read().decode(), end="")
    except OSError:
        print("refused")
"""

FETCHERS = {
    "curl": ["sh", "-c", 'for url; do curl -fs "$url" || echo refused; done', "sh"],
    "node": ["node", "--input-type=module", "-e", NODE],
    "java": ["java", "-XX:TieredStopAtLevel=1", "Fetch.java"],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
}


@pytest.mark.parametrize("client", FETCHERS)
def test_http_clients(bawn, net, client):
    tools.system(client)
    bawn.write("Fetch.java", JAVA)
    net.host("six.test", ipv4=False, ipv6=True)
    reached = [net.https("allowed.test"), net.http("allowed.test"), net.https("six.test")]
    other = net.https("other.test")
    result = bawn.run(*ALLOW, "--allow-host", "six.test", "--", *FETCHERS[client],
                      *(server.url for server in [*reached, other])).check()
    assert result.stdout.splitlines() == [*(f"hello from {s.name}" for s in reached), "refused"]
    assert [len(server.requests) for server in reached] == [1, 1, 1]
    assert not other.connections
    assert "other.test" in result.stderr


def test_no_proxy_variable_is_set(bawn):
    variables = bawn.run(*ALLOW, "--", "env").check().stdout
    assert "HOME=" in variables and "_proxy=" not in variables.lower()


def test_ssh(bawn, net, etc):
    services.ssh_server(bawn, net, "allowed.test")
    if machine.STARTED_BY_ROOT:
        # ssh rejects an included file that is not root's, and inside, root's files look nobody's.
        etc.write("ssh/ssh_config.d/lab.conf", "Match all\n  Include /etc/ssh-policy.config\n")
        etc.write("ssh-policy.config", "ServerAliveInterval 30\n")
    command = ("--allow-read", "~/.ssh", "--", "ssh", "allowed.test", "tr a-z A-Z")
    assert bawn.run(*ALLOW, *command, input="to the end").check().stdout == "TO THE END"
    refused = bawn.run("--allow-host", "allowed.test:443", *command, input="again").check(255)
    assert refused.stdout == "" and "allowed.test:22" in refused.stderr


def test_psql_to_a_host_and_to_a_port_of_the_machine(bawn, net):
    services.postgres_server(bawn, net, "allowed.test", "localhost")
    script = ("for host in allowed.test localhost; do "
              "psql -XAt -h $host -c 'select inet_server_addr()' postgres || echo refused; done")
    assert bawn.sh(script, "--allow-host", "allowed.test:5432").stdout.split() == [
        net.host("allowed.test")[0], "refused"]
    assert bawn.sh(script, "--allow-host-port", 5432).stdout.split() == ["refused", "127.0.0.1"]


@pytest.mark.parametrize("transport", ["https", "ssh"])
def test_git_clones_and_pushes(bawn, net, workspace, transport):
    bare = services.bare_repository(bawn, "library", {"README": "first\n"})
    if transport == "https":
        url, flags = services.git_over_https(bawn, net, "allowed.test").url + "/library.git", []
    else:
        services.ssh_server(bawn, net, "allowed.test")
        url, flags = f"allowed.test:{bare}", ["--allow-read", "~/.ssh"]
    script = f"""set -e
        git clone -q {url} library; cd library; git switch -qc topic
        echo second >>README; git commit -qam second; git push -qu origin topic"""

    bawn.sh(script, *flags).check(128)
    assert not (workspace / "library").exists()
    bawn.sh(script, *flags, *ALLOW).check()
    assert bawn.host("git", "-C", bare, "show", "topic:README").stdout == "first\nsecond\n"
