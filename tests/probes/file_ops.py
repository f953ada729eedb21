"""file_ops.py SEED COUNT: a random sequence of file operations in the current directory.

Prints each with its result, and the tree now and then. The output depends only on the arguments
and on how the system behaves, so it must be the same inside a sandbox and outside.
"""

import ctypes
import errno
import fcntl
import os
import random
import socket
import stat
import sys

libc = ctypes.CDLL(None, use_errno=True)
rng = random.Random(int(sys.argv[1]))
AT_FDCWD, AT_NOFOLLOW, AT_REMOVEDIR, AT_FOLLOW, AT_EMPTY = -100, 0x100, 0x200, 0x400, 0x1000
NAMES = ["a", "b", "c", "d"]
OLD = 10 ** 9  # times below this were set on purpose
SLOTS = range(100, 104)  # descriptors that are kept between operations
# Deep enough that no path made here climbs out.
TOP = os.path.abspath("top")
START = os.path.join(TOP, *"1234")


def rare(chance=0.08):
    return rng.random() < chance


def relative():
    parts = [rng.choice(NAMES) for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))]
    if rare():
        parts.insert(rng.randint(0, len(parts)), ".")
    if rare(0.04):
        parts += ["..", rng.choice(NAMES)]
    if rare(0.02):
        parts.append(rng.choice(["n" * 255, "n" * 256]))
    return rng.choice(["/", "/", "//"]).join(parts) + ("/" if rare() else "")


def path(followed=False):
    if rare(0.01):
        return rng.choice([b"", b"a/" * 2048, None])
    if rare():
        slot = rng.choice(["/proc/self/fd", "/dev/fd", "/proc/thread-self/fd"])
        return f"{slot}/{rng.choice(SLOTS)}{'' if followed and rare(0.7) else '/a'}".encode()
    start = rng.choice([START + "/", "/proc/self/cwd/"]) if rare(0.2) else ""
    return (start + relative()).encode()


def directory():
    return rng.choice(SLOTS) if rare(0.15) else AT_FDCWD


def mode():
    return rng.choice([0o777, 0o777, 0o755, 0o700, 0o700, 0o644, 0o1777, 0o500, 0o200])


def bits(*choices):
    return sum(bit for bit in choices if rare(0.3))


def call(name, *args):
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result = getattr(libc, name)(*words)
    shown = [arg[:80] if isinstance(arg, bytes) else arg for arg in args
             if isinstance(arg, (bytes, int))]
    print(name, shown, errno.errorcode[ctypes.get_errno()] if result < 0 else result)
    return result


def do_open():
    flags = rng.choice([os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR])
    flags |= bits(os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW, os.O_CLOEXEC)
    flags |= rng.choice([0, 0, os.O_CREAT, os.O_CREAT, os.O_CREAT, os.O_DIRECTORY, os.O_TMPFILE,
                         os.O_PATH])
    fd = call("openat", directory(), path(True), flags | os.O_NONBLOCK, mode())
    if fd < 0:
        return
    shown = os.O_ACCMODE | os.O_APPEND | os.O_NONBLOCK
    print(fcntl.fcntl(fd, fcntl.F_GETFL) & shown, fcntl.fcntl(fd, fcntl.F_GETFD))
    if stat.S_ISREG(os.fstat(fd).st_mode):
        call("write", fd, b"%03d" % rng.randrange(1000), 3)
    if rare(0.5):
        os.dup2(fd, rng.choice(SLOTS))
    os.close(fd)


def do_bind():
    name = path()
    with socket.socket(socket.AF_UNIX) as server:
        if name and len(name) < 100:
            address = socket.AF_UNIX.to_bytes(2, sys.byteorder) + name
            call("bind", server.fileno(), address, len(address))


def times():
    now, omit = (1 << 30) - 1, (1 << 30) - 2
    nanos = [rng.choice([0, 5, 5, now, omit]) for _ in range(2)]
    return None if rare() else (ctypes.c_long * 4)(1, nanos[0], rng.randrange(OLD), nanos[1])


def at_path(flag):
    """A directory, a path and flags; now and then the descriptor itself."""
    if rare(0.1):
        return rng.choice(SLOTS), b"", AT_EMPTY
    flags = bits(flag)
    return directory(), path(flag == AT_FOLLOW or not flags), flags


def do_link():
    source, name, flags = at_path(AT_FOLLOW)
    if flags == AT_EMPTY:  # older kernels want a capability for that
        source, name, flags = AT_FDCWD, b"/proc/self/fd/%d" % source, AT_FOLLOW
    call("linkat", source, name, directory(), path(), flags)


def do_chown():
    where, name, flags = at_path(AT_NOFOLLOW)
    call("fchownat", where, name, rng.choice([-1, os.getuid()]), rng.choice([-1, os.getgid()]),
         flags)


def do_times():
    where, name, flags = at_path(AT_NOFOLLOW)
    call("utimensat", where, name, times(), flags)


def do_xattr():
    kind = rng.choice(["", "l", "f"])
    target = rng.choice(SLOTS) if kind == "f" else path(not kind)
    name = rng.choice([b"user.a", b"user.a", b"user.b", b"trusted.a", b"odd"])
    if rare(0.3):
        call(kind + "removexattr", target, name)
    else:
        call(kind + "setxattr", target, name, b"value", rng.randint(0, 5), rng.randint(0, 2))


OPERATIONS = [
    do_open, do_open, do_open, do_open, do_bind, do_link, do_chown, do_times, do_xattr,
    lambda: call("mkdirat", directory(), path(), mode()),
    lambda: call("mkdir", path(), 0o777),
    lambda: call("mknodat", directory(), path(), rng.choice([0, stat.S_IFIFO]) | mode(), 0),
    lambda: call("symlinkat", (rng.choice(["", "", START + "/"]) + relative()).encode(),
                 directory(), path()),
    lambda: call("unlinkat", directory(), path(), bits(AT_REMOVEDIR)),
    lambda: call("unlink", path()),
    lambda: call("rmdir", path()),
    lambda: call("rename", path(), path()),
    lambda: call("renameat2", directory(), path(), directory(), path(), rng.randint(0, 3)),
    lambda: call("truncate", path(True), rng.randint(-1, 9)),
    lambda: call("fchmodat", directory(), path(), mode(), bits(AT_NOFOLLOW)),
    lambda: call("fchmod", rng.choice(SLOTS), mode()),
    lambda: call("futimens", rng.choice(SLOTS), times()),
    lambda: call("umask", rng.choice([0, 0o22, 0o77])),
]


def show_and_remove(name):
    status = os.lstat(name)
    facts = [name, oct(status.st_mode), status.st_nlink, min(status.st_mtime_ns, OLD * 10 ** 9)]
    if stat.S_ISLNK(status.st_mode):
        facts.append(os.readlink(name))
    else:
        os.chmod(name, 0o700)
        facts += [(key, os.getxattr(name, key)) for key in sorted(os.listxattr(name))
                  if key.startswith("user.")]
    if stat.S_ISREG(status.st_mode):
        with open(name, "rb") as file:
            facts.append(file.read())
    print(*facts)
    if stat.S_ISDIR(status.st_mode):
        for entry in sorted(os.listdir(name)):
            show_and_remove(os.path.join(name, entry))
        os.rmdir(name)
    else:
        os.unlink(name)


for _ in range(int(sys.argv[2]) // 100):
    os.umask(0o22)
    os.makedirs(START + "/a")
    os.chdir(START)
    os.closerange(SLOTS.start, SLOTS.stop)
    for _ in range(100):
        rng.choice(OPERATIONS)()
    os.chdir("/")
    show_and_remove(TOP)
