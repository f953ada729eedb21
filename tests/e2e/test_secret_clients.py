"""Real clients trust the run's authority and use a stand-in, with no set-up of their own."""

import base64
import json
import os

import pytest

from lab import tools
from lab.http import Response

REAL = "ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0GaEuOi"
ENV = {"TOKEN": REAL}
SECRET = ("--secret", "TOKEN=api.test")

# Each fetches its arguments with the header Key: $TOKEN, and prints the bodies.
CLIENTS = {
    "node": ("node", "get.mjs", """
for (const url of process.argv.slice(2)) {
    const response = await fetch(url, {headers: {Key: process.env.TOKEN}});
    process.stdout.write(await response.text());
}"""),
    "urllib": ("python3", "get.py", """
import os, ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
for url in sys.argv[1:]:
    request = urllib.request.Request(url, headers={"Key": os.environ["TOKEN"]})
    print(urllib.request.urlopen(request, context=context).read().decode(), end="")"""),
    "requests": ("python3", "get.py", """
import os, sys, requests
for url in sys.argv[1:]:
    print(requests.get(url, headers={"Key": os.environ["TOKEN"]}).text, end="")"""),
    "go": ("go run", "get.go", """
package main
import ("io"; "net/http"; "os")
func main() {
    for _, url := range os.Args[1:] {
        request, _ := http.NewRequest("GET", url, nil)
        request.Header.Set("Key", os.Getenv("TOKEN"))
        response, err := http.DefaultClient.Do(request)
        if err != nil { panic(err) }
        io.Copy(os.Stdout, response.Body)
    }
}"""),
    "java": ("java -XX:TieredStopAtLevel=1", "Get.java", """
import java.net.URI;
import java.net.http.*;
class Get {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            var request = HttpRequest.newBuilder(URI.create(url))
                .header("Key", System.getenv("TOKEN")).build();
            System.out.print(HttpClient.newHttpClient()
                .send(request, HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}"""),
}


def password(request):
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(encoded).decode().partition(":")[2] if scheme == "Basic" else None


def guarded(handler):
    challenge = Response(status=401, headers={"WWW-Authenticate": 'Basic realm="lab"'})
    return lambda request: handler(request) if password(request) == REAL else challenge


def git_server(bawn, net):
    """Serves a Rust library as lib.git, to those who have the real token."""
    bawn.write(bawn.outside / "lib/Cargo.toml", '[package]\nname = "lib"\nversion = "1.0.0"\n')
    bawn.write(bawn.outside / "lib/src/lib.rs")
    bawn.host_sh("cd lib; git init -q; git add .; git commit -qm first; "
                 "git clone -q --bare . ../lib.git", cwd=bawn.outside)

    def backend(request):
        path, _, query = request.path.partition("?")
        env = {"GIT_PROJECT_ROOT": bawn.outside, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "me",
               "REQUEST_METHOD": request.method, "PATH_INFO": path, "QUERY_STRING": query,
               "CONTENT_TYPE": request.headers.get("Content-Type", "")}
        output = bawn.host("git", "http-backend", input=request.body, env=env).stdout
        head, _, body = os.fsencode(output).partition(b"\r\n\r\n")
        return Response(body, headers=dict(
            line.split(": ", 1) for line in head.decode().split("\r\n")))

    return net.https("api.test", guarded(backend))


@pytest.mark.parametrize("client", CLIENTS)
def test_runtime_trusts_the_authority_and_its_former_roots(bawn, net, client):
    command, name, source = CLIENTS[client]
    tools.system(command.split()[0])
    api, other = net.https("api.test"), net.https("other.test")
    bawn.write(name, source)
    # Node does not read the system's roots, so its user names the lab's.
    env = {**ENV, "NODE_EXTRA_CA_CERTS": net.authority.path if client == "node" else None}
    # Nor does the lab put its authority in Java's store.
    urls = [api.url] if client == "java" else [api.url, other.url]
    result = bawn.sh(f"{command} {name} {' '.join(urls)}", *SECRET, "--allow-host", "other.test",
                     env=env).check()
    assert result.stdout == "".join(f"hello from {url[len('https://'):]}\n" for url in urls)
    assert api.requests[0].headers["Key"] == REAL
    assert "Picked up" not in result.stderr


@pytest.mark.parametrize("form", ["JKS", "PKCS12"])
def test_a_jdks_own_store_gains_the_authority(bawn, outside, form):
    keytool = (tools.system("keytool"), "-J-XX:TieredStopAtLevel=1", "-storepass", "changeit")
    store = bawn.write(outside / "jdk/lib/security/cacerts")
    store.unlink()
    bawn.host_sh("openssl req -x509 -newkey ed25519 -nodes -subj /CN=former -keyout key -out crt")
    bawn.host(*keytool, "-importcert", "-noprompt", "-file", "crt", "-alias", "former",
              "-storetype", form, "-keystore", store).check()
    listing = bawn.run(*SECRET, "--", *keytool, "-list", "-v", "-keystore", store,
                       env={**ENV, "JAVA_HOME": outside / "jdk"}).check().stdout
    assert "Owner: CN=bawn sandbox CA" in listing
    assert ("Owner: CN=former" if form == "JKS" else "Owner: CN=bawn lab CA") in listing


def test_a_program_with_an_empty_environment_trusts_the_authority(bawn, net):
    api = net.https("api.test")
    bawn.sh(f'env -i curl -sS -H "Key: $TOKEN" {api.url}', *SECRET, env=ENV).check()
    assert api.requests[0].headers["Key"] == REAL


def test_git_clones_and_pushes(bawn, net):
    git_server(bawn, net)
    bawn.sh('set -e; git clone -q "https://me:$TOKEN@api.test/lib.git"; cd lib; '
            "git commit -q --allow-empty -m second; git push -q", *SECRET, env=ENV).check()
    log = bawn.host_sh("git -C lib.git log --format=%s", cwd=bawn.outside)
    assert log.stdout == "second\nfirst\n"


def test_cargo_fetches_a_private_dependency(bawn, net, workspace):
    tools.system("cargo")
    git_server(bawn, net)
    bawn.write("Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\n'
               'lib = { git = "https://api.test/lib.git" }\n')
    bawn.write("src/lib.rs")
    bawn.host("git", "config", "--global", "credential.helper",
              "!f() { echo username=me; echo password=$TOKEN; }; f").check()
    bawn.run(*SECRET, "--", "cargo", "fetch", env=ENV).check()
    assert "git+https://api.test/lib.git" in (workspace / "Cargo.lock").read_text()


def test_pip_reads_a_private_index(bawn, net):
    net.https("api.test", guarded(lambda _: Response(
        '<!DOCTYPE html><a href="thing-1.2.tar.gz">thing-1.2.tar.gz</a>',
        headers={"Content-Type": "text/html"})))
    result = bawn.sh('python3 -m pip index versions thing -i "https://me:$TOKEN@api.test/simple"',
                     *SECRET, env=ENV).check()
    assert "thing (1.2)" in result.stdout


def test_rustls_trusts_the_authority(bawn, net):
    """Cargo's TLS is curl's. uv has Rust's own, with its stricter reading of certificates."""
    server = net.https("api.test", guarded(lambda _: "print('fetched')"))
    result = bawn.sh(f'{tools.conda("uv")} run -q --no-cache --no-project -p /usr/bin/python3 '
                     '"https://me:$TOKEN@api.test/script.py"', *SECRET, env=ENV).check()
    assert result.stdout == "fetched\n" and server.requests


def test_gh_lists_pull_requests(bawn, net):
    listed = {"totalCount": 1, "nodes": [{"number": 7, "title": "Mend the gate"}]}
    github = net.https("api.github.com", lambda _: Response(
        json.dumps({"data": {"repository": {"pullRequests": listed}}}),
        headers={"Content-Type": "application/json"}))
    result = bawn.run("--secret", "GH_TOKEN=api.github.com", "--", tools.system("gh"), "pr", "list",
                      "-R", "lab/project", env={"GH_TOKEN": REAL}).check()
    assert "Mend the gate" in result.stdout
    assert github.requests[-1].headers["Authorization"] == f"token {REAL}"


AWS = {"AWS_ACCESS_KEY_ID": "ASIAMADEUPKEYID23456",
       "AWS_SECRET_ACCESS_KEY": "made/up+secret/KEY0123456789abcdefghijkl",
       "AWS_SESSION_TOKEN": "made+up/session/token0123456789=="}
AWS_CALLS = r"""
import io, botocore.config, botocore.session
def client(service):
    config = botocore.config.Config(signature_version="s3v4" if service == "s3" else "v4")
    return botocore.session.get_session().create_client(
        service, "eu-west-1", endpoint_url="https://api.test", config=config)
s3 = client("s3")
s3.put_object(Bucket="b", Key="a b/é+%~//x", Body=io.BytesIO(b"x" * 200000),
              Metadata={"note": "two  spaces"})
s3.get_object(Bucket="b", Key="k", Range="bytes=0-1")
s3.head_object(Bucket="b", Key="k", VersionId="a b+c/=")
client("lambda").invoke(FunctionName="arn:aws:lambda:eu-west-1:1:function:f", Qualifier="$LATEST",
                        Payload=b'{"a": 1}')
client("dynamodb").list_tables()
print(s3.generate_presigned_url("get_object", {"Bucket": "b", "Key": "k"}))
"""


def botocore_signature(request):
    """What botocore, holding the real key, computes for the request as it arrived."""
    from botocore.auth import S3SigV4Auth, SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    words = request.headers["Authorization"].split()[1:]
    parts = dict(word.strip(",").split("=") for word in words)
    key_id, _, region, service, _ = parts["Credential"].split("/")
    assert key_id == AWS["AWS_ACCESS_KEY_ID"]
    headers = {name: request.headers[name] for name in parts["SignedHeaders"].split(";")}
    copy = AWSRequest(request.method, f"https://api.test{request.path}", headers, request.body)
    copy.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(
        Credentials(*AWS.values()), service, region)
    return signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)


def test_botocore_requests_are_signed_as_botocore_would_with_the_real_key(bawn, net):
    pytest.importorskip("botocore", reason="python3-botocore is missing: run ./dev deps")
    api = net.https("api.test", lambda request: "" if request.method == "PUT" else "{}")
    bawn.write("calls.py", AWS_CALLS)
    flags = [word for name in AWS for word in ("--secret", f"{name}=api.test")]
    result = bawn.sh('url=$(python3 calls.py) && curl -s -w "%{http_code}" "$url"', *flags,
                     env={**AWS, "AWS_EC2_METADATA_DISABLED": "true"}).check()
    assert len(api.requests) == 5
    for request in api.requests:
        assert request.headers["X-Amz-Security-Token"] == AWS["AWS_SESSION_TOKEN"]
        assert request.headers["Authorization"].endswith(f"={botocore_signature(request)}")
    assert "presigned" in result.stdout and result.stdout.endswith("403")
