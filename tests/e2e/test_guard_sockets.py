"""Unix sockets: those made inside work, and the host's only when listed."""

import socket

import pytest

from lab.guarded import MECHANISMS, targets, words

CLIENT = """
    def unix(kind=socket.SOCK_STREAM):
        return socket.socket(socket.AF_UNIX, kind)
    def send_many(path):
        name = ctypes.create_string_buffer(struct.pack("H", socket.AF_UNIX) + path.encode())
        data = ctypes.create_string_buffer(b"x")
        part = (ctypes.c_size_t * 2)(ctypes.addressof(data), 1)
        header = (ctypes.c_size_t * 8)(ctypes.addressof(name), len(name), ctypes.addressof(part), 1)
        with unix(socket.SOCK_DGRAM) as sender:
            c("sendmmsg", sender.fileno(), header, 1, 0)
    def reach(stream, datagram):
        show(unix().connect, stream)
        show(unix(socket.SOCK_DGRAM).connect, datagram)
        show(unix(socket.SOCK_DGRAM).sendto, b"x", datagram)
        show(unix(socket.SOCK_DGRAM).sendmsg, [b"x"], [], 0, datagram)
        show(socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto, b"x", datagram)
        show(send_many, datagram)
    """


@pytest.fixture
def serve():
    """Binds a socket outside the sandbox."""
    servers = []

    def bind(address, kind=socket.SOCK_STREAM):
        server = socket.socket(socket.AF_UNIX, kind)
        servers.append(server)
        server.bind(str(address))
        server.setblocking(False)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server

    yield bind
    for server in servers:
        server.close()


def arrivals(server):
    for count in range(10000):
        try:
            server.accept()[0].close() if server.type == socket.SOCK_STREAM else server.recv(9)
        except BlockingIOError:
            return count


@MECHANISMS
@pytest.mark.parametrize("where", ["outside", "workspace"])
def test_a_host_socket_is_reached_only_when_listed(bawn, serve, abi, where):
    stream, datagram = (getattr(bawn, where) / name for name in ("stream", "datagram"))
    servers = serve(stream), serve(datagram, socket.SOCK_DGRAM)
    code = CLIENT + f"""
    reach("{stream}", "{datagram}")
    os.symlink("{stream}", "/tmp/link")
    show(unix().connect, "/tmp/link")
    show(unix().connect, "/proc/self/fd/%d" % os.open("{stream}", os.O_PATH))
    """
    events = bawn.outside / "events"
    assert words(bawn, code, "--events", events, "--allow-read", bawn.outside,
                 env=abi) == ["EACCES"] * 8
    assert [arrivals(server) for server in servers] == [0, 0]
    assert targets(events, "socket") == [str(stream), str(datagram)]
    assert words(bawn, code, "--allow-socket", stream, "--allow-socket", datagram,
                 env=abi) == ["ok"] * 8
    assert [arrivals(server) for server in servers] == [3, 4]


@MECHANISMS
def test_a_host_socket_cannot_be_passed_off_as_one_made_inside(bawn, workspace, serve, abi):
    server = serve(workspace / "host")
    assert words(bawn, CLIENT + """
    mine = unix()
    mine.bind("mine")
    mine.listen()
    show(unix().connect, "mine")
    os.rename("host", "mine")
    show(unix().connect, "mine")
    """, env=abi) == ["ok", "EACCES"]
    assert arrivals(server) == 0


@MECHANISMS
@pytest.mark.parametrize("mode", ["address", "descriptor"])
def test_arguments_that_change_during_the_call(bawn, workspace, serve, abi, mode):
    listed, other = (serve(workspace / name, socket.SOCK_DGRAM) for name in "ab")
    result = bawn.run("--allow-socket", "a", "--", bawn.probe("guard_race"), mode, 2000, env=abi)
    assert int(result.check().stdout.split()[1]) > 0
    assert arrivals(other) == 0
    assert (arrivals(listed) > 0) == (mode == "address")


@MECHANISMS
def test_sockets_made_inside_work(bawn, abi):
    assert words(bawn, CLIENT + """
    for prefix in ("", "/tmp/", "/proc/self/cwd/p", "\\0"):
        stream, datagram = unix(), unix(socket.SOCK_DGRAM)
        stream.bind(prefix + "s")
        stream.listen()
        datagram.bind(prefix + "d")
        if prefix == "\\0":
            show(unix().connect, "\\0s")
        else:
            reach(prefix + "s", prefix + "d")
        assert stream.getsockname() in (prefix + "s", "ps", b"\\0s")
        credentials = stream.accept()[0].getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        assert struct.unpack("3i", credentials)[1:] == (os.getuid(), os.getgid())
    show(unix().bind, "s")
    """, env=abi) == ["ok"] * 19 + ["EADDRINUSE"]


@MECHANISMS
def test_a_stale_socket_file_is_not_a_refusal(bawn, workspace, serve, abi):
    serve(workspace / "stale").close()
    result = bawn.python("import socket; s = socket.socket(socket.AF_UNIX);"
                         " print(s.connect_ex('stale'), s.connect_ex('absent'))", env=abi)
    assert (result.stdout, result.stderr) == ("111 2\n", "")


@MECHANISMS
def test_sendmsg_carries_descriptors_credentials_and_much_data(bawn, abi):
    assert words(bawn, """
        left, right = socket.socketpair()
        reading, writing = os.pipe()
        socket.send_fds(left, [b"x"], [writing])
        os.write(socket.recv_fds(right, 1, 1)[1][0], b"passed")
        print(os.read(reading, 9).decode())
        for fd in range(writing + 2, 40):
            assert attempt(socket.send_fds, left, [b"x"], [fd]) == "EBADF"
        for pid in (1, os.getpid()):
            claim = struct.pack("3i", pid, os.getuid(), os.getgid())
            show(left.sendmsg, [b"x"], [(socket.SOL_SOCKET, socket.SCM_CREDENTIALS, claim)])
        right.recv(1)
        data, got = os.urandom(5 << 20), []
        def read():
            time.sleep(0.1)
            got.append(right.recv(2 * len(data), socket.MSG_WAITALL))
        reader = threading.Thread(target=read)
        reader.start()
        print(left.sendmsg([data, b"", data]) == 2 * len(data))
        reader.join()
        print(got == [data + data])
        left.setblocking(False)
        print(0 < left.sendmsg([data]) < len(data))
        show(left.sendmsg, [data])
        right.close()
        raised = []
        signal.signal(signal.SIGPIPE, lambda *_: raised.append(1))
        show(left.sendmsg, [b"x"])
        for _ in range(1000):
            time.sleep(0 if raised else 0.01)
        print(len(raised))
        """, env=abi) == ["passed", "EPERM", "ok", "True", "True", "True", "EAGAIN", "EPIPE", "1"]


@MECHANISMS
@pytest.mark.parametrize("company", ["thread", "process"])
def test_a_packet_has_its_senders_id_only_while_nothing_can_swap_the_socket(
        bawn, outside, serve, abi, company):
    server = serve(outside / "datagram", socket.SOCK_DGRAM)
    said = words(bawn, f"""
        left, right = socket.socketpair(type=socket.SOCK_SEQPACKET)
        right.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        def sender():
            left.sendmsg([b"x"], [], 0, "{outside}/datagram")
            pid = struct.unpack("3i", right.recvmsg(1, 64)[1][0][2])[0]
            print({{os.getpid(): "caller", 1: "guard"}}[pid], flush=True)
        sender()
        if "{company}" == "thread":
            threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        else:
            clone, share_files = 56 if os.uname().machine == "x86_64" else 220, 0x400
            if ctypes.CDLL(None).syscall(clone, share_files | signal.SIGCHLD, 0, 0, 0, 0) == 0:
                os._exit(0)
            os.wait()
        sender()
        """, env=abi)
    assert said in [["caller", "guard"]] + ([] if abi else [["caller", "caller"]])
    assert arrivals(server) == 0


@MECHANISMS
def test_a_waiting_connect_stalls_nothing(bawn, abi):
    assert words(bawn, CLIENT + """
    server = unix()
    server.bind("full")
    server.listen(0)
    unix().connect("full")
    impatient = unix()
    impatient.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("2l", 0, 60000))
    show(impatient.connect, "full")
    threading.Thread(target=show, args=[unix().connect, "full"]).start()
    time.sleep(0.05)
    os.mkdir("a")
    show(os.rename, "a", "b")
    server.accept()
    server.accept()
    """, env=abi) == ["EAGAIN", "ok", "ok"]


@MECHANISMS
def test_internet_sockets_on_both_mechanisms(bawn, net, abi):
    server = net.tcp("allowed.test", 7)
    assert words(bawn, """
        remote = socket.create_connection(("allowed.test", 7))
        remote.sendmsg([b"echo"])
        print(remote.recv(9).decode())
        print(remote.getpeername() == (socket.gethostbyname("allowed.test"), 7))
        local = socket.create_server(("127.0.0.1", 0))
        print(socket.create_connection(local.getsockname(), 9).getpeername() == local.getsockname())
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.bind(("127.0.0.1", 0))
        udp.sendto(b"datagram", udp.getsockname())
        print(udp.recv(9).decode())
        """, "--allow-host", "allowed.test", env=abi) == ["echo", "True", "True", "datagram"]
    assert server.connections


def test_an_abstract_socket_of_the_host_is_explained(bawn, outside, serve):
    server = serve("\0lab-service")
    code = CLIENT + """
    show(unix().connect, "\\0lab-service")
    show(unix().connect, "\\0nowhere")
    """
    assert words(bawn, code, "--events", outside / "events") == ["ECONNREFUSED"] * 2
    assert targets(outside / "events", "socket") == ["@lab-service"]
    assert arrivals(server) == 0
    assert words(bawn, code, "--allow-socket", "@lab-service") == ["ok", "ECONNREFUSED"]


@MECHANISMS
def test_without_the_guard_the_host_stays_out_of_reach(bawn, outside, serve, abi):
    stream, datagram = outside / "stream", outside / "datagram"
    servers = serve(stream), serve(datagram, socket.SOCK_DGRAM)
    code = CLIENT + f"""
    show(lambda: unix().connect("{stream}"))
    show(lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", "{datagram}"))
    show(socket.socketpair)
    os.makedirs("/tmp/a/b")
    show(os.rename, "/tmp/a/b", "/tmp/b")
    """
    weaker = ["--allow-weaker", "guard", "--allow-read", outside]
    assert words(bawn, code, *weaker, env=abi) == ["EACCES", "EACCES", "ok", "ok"]
    assert [arrivals(server) for server in servers] == [0, 0]
    everything = bawn.settings({"network": {"allowAllUnixSockets": True}})
    assert words(bawn, code, *weaker, "--settings", everything, env=abi) == ["ok"] * 4
    listed = bawn.python("import socket; socket.socket(socket.AF_UNIX).connect('%s')" % stream,
                         *weaker, "--allow-socket", stream, env=abi)
    if abi or listed.returncode:
        assert str(stream) in listed.check(125).stderr and "allowAllUnixSockets" in listed.stderr
    assert arrivals(servers[0]) == (2 if listed.returncode == 0 else 1)
