"""Package registries on the lab's hosts, and the checks that the tests of real tools share."""

import base64
import contextlib
import hashlib
import io
import json
import tarfile
import zipfile

from lab import paths
from lab.http import Response

TOKEN = "made-up-Zq81mVx7Kp20Lw94"
URL = "https://registry.test"
ALLOW = ("--allow-host", "registry.test")
# Some registries send this, and HTTP caches then store the request's token beside the reply.
HEADERS = {"Cache-Control": "max-age=3600", "Vary": "Authorization"}


def search_path(*directories):
    return ":".join([*map(str, directories), paths.SYSTEM_PATH])


def host_files(bawn):
    """The files of the home directory, less the workspaces and bawn's own."""
    return {path: path.read_bytes() for path in bawn.home.rglob("*")
            if path.is_file() and not {"project", "second", "bawn"} & set(path.parts)}


@contextlib.contextmanager
def sandboxed(bawn, env=None):
    """Around runs inside: the host's home stays as it is, and its token cannot be found."""
    before = host_files(bawn)
    assert any(TOKEN.encode() in content for content in before.values())
    yield
    after = host_files(bawn)
    changed = [path for path in {*before, *after} if before.get(path) != after.get(path)]
    assert not changed, changed
    encoded = [base64.b64encode(f"{pad}{TOKEN}".encode()).decode()[4:-4] for pad in ("", "a", "aa")]
    patterns = "".join(f"{pattern}\n" for pattern in (TOKEN, *encoded))
    found = bawn.sh("cat >/tmp/patterns; grep -rlFf /tmp/patterns ~; env | grep -Ff /tmp/patterns;"
                    "echo searched", input=patterns, env=env).check()
    assert found.stdout == "searched\n", found


def serve(net, pages):
    return net.https("registry.test", lambda request: pages.get(request.path, Response(status=404)))


def downloads(server, suffix):
    """The names of the files with this suffix that were asked for, in order."""
    return [request.path.rpartition("/")[2] for request in server.requests
            if request.method == "GET" and request.path.endswith(suffix)]


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def npm(net, names=("one", "two", "three")):
    """Each package exports its own name."""
    pages = {}
    for name in names:
        manifest = {"name": name, "version": "1.0.0"}
        packed = tarball({"package/package.json": json.dumps(manifest),
                          "package/index.js": f"module.exports = '{name}';"})
        path = f"/{name}/-/{name}-1.0.0.tgz"
        digest = base64.b64encode(hashlib.sha512(packed).digest()).decode()
        dist = {"tarball": URL + path, "integrity": f"sha512-{digest}",
                "shasum": hashlib.sha1(packed).hexdigest()}
        pages[path] = Response(packed, headers=HEADERS)
        pages[f"/{name}"] = Response(json.dumps({
            "name": name, "dist-tags": {"latest": "1.0.0"},
            "time": {"1.0.0": "2020-01-01T00:00:00Z", "modified": "2020-01-01T00:00:00Z"},
            "versions": {"1.0.0": {**manifest, "dist": dist}}}),
            headers={**HEADERS, "Content-Type": "application/json"})
    return serve(net, pages)


def pypi(net, names=("one", "two")):
    """Each package has a module and a command of its name, which print it."""
    pages = {}
    for name in names:
        info = f"{name}-1.0.dist-info"
        files = {f"{name}.py": f"def main():\n    print('{name}')\n",
                 f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
                 f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                 f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n"}
        record = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
        wheel = zipped({**files, f"{info}/RECORD": record})
        file = f"{name}-1.0-py3-none-any.whl"
        link = f'<a href="/{file}#sha256={hashlib.sha256(wheel).hexdigest()}">{file}</a>'
        pages[f"/simple/{name}/"] = Response(link, headers={**HEADERS, "Content-Type": "text/html"})
        pages[f"/{file}"] = Response(wheel, headers=HEADERS)
    return serve(net, pages)
