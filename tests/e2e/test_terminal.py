"""bawn under an interactive shell on a real terminal."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import termios
import time

import pytest

from lab import tools
from lab.tmux import Terminal
from lab.waiting import SLOWDOWN, wait_for


class Screen:
    """An interactive bash whose prompt is `outer>`."""

    def __init__(self, bawn):
        self.master, self.slave = os.openpty()
        self.resize(24, 80)
        self.unread = ""
        path = f"{bawn.executable.parent}:{bawn.env['PATH']}"
        bawn.host_popen("setsid", "-cw", "bash", "--norc", "--noediting", "-i",
                        stdin=self.slave, stdout=self.slave, stderr=self.slave,
                        start_new_session=False,
                        env={"PS1": "outer>", "PATH": path, "TERM": "dumb", "HISTFILE": ""})
        self.expect("outer>")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern, timeout=30):
        """Returns all that was shown up to the end of the match."""
        deadline = time.monotonic() + timeout * SLOWDOWN
        while not (match := re.search(pattern, self.unread)):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self.unread!r}"
            if select.select([self.master], [], [], 0.1)[0]:
                self.unread += os.read(self.master, 65536).decode(errors="replace")
        shown, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return shown

    def run(self, line):
        self.type(line + "\n")
        return self.expect("outer>").split("\r\n", 1)[1].removesuffix("outer>")

    def modes(self):
        return termios.tcgetattr(self.slave)

    def close(self):
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def screen(bawn):
    with contextlib.closing(Screen(bawn)) as opened:
        yield opened


def test_the_command_has_a_terminal(screen):
    before = screen.modes()
    shown = screen.run("bawn run -c 'tty; stty size; echo direct > /dev/tty; stty -echo'")
    assert shown == "/dev/pts/0\r\n24 80\r\ndirect\r\n"
    assert screen.modes() == before


def test_redirected_streams_stay_redirected(screen, workspace):
    shown = screen.run("echo in | bawn run -c 'cat; test -t 0 || echo piped; echo err >&2' > out")
    assert shown == "err\r\n"
    assert (workspace / "out").read_bytes() == b"in\npiped\n"


@pytest.mark.parametrize("shell", ["bash --norc", "dash"])
def test_an_inner_shell_has_job_control(screen, shell):
    screen.type(f"bawn run --env 'PS1=in''ner>' -- {shell}\n")
    assert "job control" not in screen.expect("inner>")
    screen.type("\x03")
    screen.expect("\\^C")
    screen.type("\n")  # bash sits on a signal that came just after its prompt until the next key
    screen.expect("inner>")
    screen.type("sh -c 'echo sle''eping; exec sleep 60'\n")
    screen.expect("sleeping")
    screen.type("\x1a")
    screen.expect("(?s)Stopped.*inner>")
    screen.type("kill -9 %1; fg; exit 5\n")
    screen.expect("outer>")
    assert screen.run("echo $?") == "5\r\n"


def test_ctrl_c_stops_a_loop_around_bawn(screen):
    screen.type("bash -c 'for i in 1 2; do bawn run -c \"echo round$i; sleep 60\"; done'\n")
    screen.expect("round1")
    screen.type("\x03")
    assert "round2" not in screen.expect("outer>")
    assert screen.run("echo $?") == "130\r\n"


def test_ctrl_c_ends_a_run_that_still_waits_for_a_secret(screen, bawn, workspace, outside):
    source = {"command": ["/bin/sh", "-c", f"touch {outside}/asked; sleep 50"]}
    settings = bawn.settings({
        "network": {"allowedDomains": ["allowed.test"]},
        "credentials": {"envVars": [{"name": "TOKEN", "mode": "mask", "source": source}]}})
    screen.type(f"bawn run --settings {settings} touch ran\n")
    wait_for((outside / "asked").exists, "the source to run")
    screen.type("\x03")
    screen.expect("outer>")
    assert screen.run("echo $?") == "130\r\n"
    assert not (workspace / "ran").exists()


def test_an_interrupt_at_any_moment_of_a_start_is_no_failure(bawn):
    source = {"command": ["/bin/sleep", "50"]}
    settings = bawn.settings({
        "network": {"allowedDomains": ["allowed.test"]},
        "credentials": {"envVars": [{"name": "TOKEN", "mode": "mask", "source": source}]}})
    for turn in range(100):
        process = bawn.popen("run", "--settings", settings, "true")
        time.sleep(turn * 0.0004)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20) == ("", "")
        assert process.returncode in (130, -signal.SIGINT)


def test_ctrl_z_and_fg(screen):
    before = screen.modes()
    screen.type("bawn run -c 'echo rea''dy; read line; echo got $line'\n")
    screen.expect("ready")
    screen.type("\x1a")
    screen.expect("(?s)Stopped.*outer>")
    assert screen.modes() == before
    screen.type("fg\n")
    wait_for(lambda: screen.modes() != before, "the command to have the keyboard")
    screen.type("word\n")
    screen.expect("(?s)got word.*outer>")


def test_resize(screen):
    screen.type("bawn run -c 'trap \"stty size; exit\" WINCH; echo rea''dy; sleep 60 & wait'\n")
    screen.expect("ready")
    screen.resize(40, 132)
    screen.expect("40 132")


def test_a_prompt_on_dev_tty_in_a_pipeline(screen):
    # bash turns echo off before it shows the prompt. Keys typed any earlier would be echoed.
    screen.type("echo | bawn run -c 'read -s -p rea''dy a < /dev/tty; echo got $a' | cat\n")
    screen.expect("ready")
    screen.type("word\n")
    assert screen.expect("outer>") == "got word\r\nouter>"


def test_a_pager_after_bawn_keeps_the_keyboard(screen):
    screen.type("bawn run -c 'echo rea''dy; while echo; do sleep 0.1; done' | "
                "(read a; read -p $a a < /dev/tty; echo pager got $a)\n")
    screen.expect("ready")
    screen.type("key\n")
    screen.expect("(?s)pager got key.*outer>")


def test_a_background_run_cannot_read_the_keyboard(screen):
    screen.run("set -b; bawn run -c 'read a; echo inside got $a' &")
    wait_for(lambda: "Stopped" in screen.run("jobs"), "the job to stop")
    assert "outside" in screen.run("echo out''side")
    before = screen.modes()
    screen.type("fg\n")
    wait_for(lambda: screen.modes() != before, "the command to have the keyboard")
    screen.type("word\n")
    screen.expect("inside got word")


def test_nothing_can_type_into_the_terminal(screen, bawn, workspace):
    bawn.write("type.py", "import fcntl, termios\n"
               "try:\n"
               "    for key in b'touch typed\\n': fcntl.ioctl(0, termios.TIOCSTI, bytes([key]))\n"
               "except OSError: print('refused')\n")
    assert screen.run("bawn run /usr/bin/python3 type.py") == "refused\r\n"
    screen.run("true")
    assert not (workspace / "typed").exists()
    screen.run("touch typed")
    assert (workspace / "typed").exists()


def test_the_clipboard_is_out_of_reach(screen, bawn, workspace):
    bawn.write(workspace / "say", "\033[1mbold\033]52;c;aGk=\a\033]52;c;?\033\\\033[21t\033[m\n")
    assert "\033]52;c;aGk=\a" in screen.run("cat say")
    shown = screen.run("bawn run -- cat say")
    assert shown.startswith("\033[1mbold\033[m\r\n") and "\033]" not in shown
    assert "clipboard" in shown


@pytest.mark.parametrize("program", ["less -R text", "vim.tiny -u NONE -n text",
                                     "tmux -S /tmp/inner new 'cat text; cat' \\; set status off"])
def test_full_screen_programs_look_the_same(bawn, workspace, program):
    """tmux is the user's terminal here."""
    tools.system(program.split()[0])
    bawn.write(workspace / "text", "\033[31mred\033[m \u201cq\u201d \u2502 \u65e5\u672c\nend\n")
    env = {"LANG": "C.UTF-8", "PATH": f"{bawn.executable.parent}:{bawn.env['PATH']}"}
    tmux = [tools.system("tmux"), "-S", workspace / "tmux"]

    def shown(window):
        return bawn.host(*tmux, "capture-pane", "-ep", "-t", window, env=env).check().stdout

    bawn.host(*tmux, "new", "-d", "-n", "outside", program, env=env).check()
    try:
        bawn.host(*tmux, "neww", "-n", "inside", f"bawn run -- {program}", env=env).check()
        wait_for(lambda: "end" in shown("outside") and shown("inside") == shown("outside"))
    finally:
        bawn.host(*tmux, "kill-server")
        bawn.host(tmux[0], "-S", "/tmp/inner", "kill-server")


@pytest.mark.parametrize("boundary", ["native", "landlock"])
def test_a_command_that_survives_the_hangup_sees_its_input_end(bawn, workspace, boundary):
    terminal = Terminal(bawn, "closed")
    terminal.start(bawn.executable, "run", "--boundary", boundary, "-c",
                   "trap '' HUP; echo RE''ADY; cat; touch ended")
    terminal.expect("READY")
    assert not (workspace / "ended").exists()
    terminal.close()
    wait_for((workspace / "ended").exists)
    wait_for(lambda: bawn("status", "--json").json() == [])
