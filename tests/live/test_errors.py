"""Bad input gets one line with the cause and the cure, and costs nothing."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Iterator

import pytest

from checks import Way, assert_refused, result_of, sampling
from harness.board import COMPILERS, compile_program
from harness.processes import DEADLINE, PMP, Process, built, free_port, gdbserver, is_free, pmp, wait_for, workload


@pytest.mark.parametrize("words, arguments", [
    ("no command 'atach'", ["atach"]),
    ("say which process", ["attach"]),
    ("not a duration", ["attach", "1", "-d", "soon"]),
    ("not a rate", ["attach", "1", "-r", "0"]),
    ("not a percentage", ["attach", "1", "--max-overhead", "2"]),
    ("not one of cpu|wall", ["attach", "1", "--mode", "fast"]),
    ("no format 'pdf'", ["attach", "1", "-f", "pdf"]),
    ("names no format", ["attach", "1", "-o", "profile.pdf"]),
    ("not an address", ["remote", "board"]),
    ("not one of x86_64", ["remote", ":1", "--arch", "vax"]),
    ("give two recordings", ["diff", "one.pmp"]),
    ("give one of --within", ["plan", "--share", "1%"]),
])
def test_wrong_usage(words: str, arguments: list[str]) -> None:
    assert_refused(words, *arguments, status=2)


def test_what_is_not_there() -> None:
    assert_refused("no such process", "attach", 2**22 + 5)
    assert_refused("no process is named", "attach", "--name", "no-such-program")
    assert_refused("cannot run", "run", "--", "./no-such-program")
    assert_refused("connection refused", "remote", f"127.0.0.1:{free_port()}")
    assert_refused("no recording yet", "report")
    with Way("auto") as stub:
        assert_refused("--pid or --name", "remote", stub.address)
        assert_refused("no such process on the target", "remote", stub.address, "--pid", 2**22 + 5)


def test_a_zombie() -> None:
    with subprocess.Popen(["true"]) as zombie:
        wait_for(lambda: os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG), "the program to end")
        assert_refused("is a zombie", "attach", zombie.pid)


def test_no_permission() -> None:
    # As root, the test gives up its privilege, and needs a copy of pmp that anyone can run.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        result = subprocess.run([shutil.copy(PMP, folder), "attach", "1"], user=65534 if os.geteuid() == 0 else None,
                                capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "no permission" in result.stderr and "sudo" in result.stderr


def test_already_traced_names_the_tracer() -> None:
    with workload("split") as target, gdbserver("--attach", target.pid) as (_, server):
        assert_refused(f"already traced by gdbserver (pid {server.pid})", "attach", target.pid)


def test_a_tracer_that_comes_in_the_middle_of_a_run() -> None:
    seize = "import ctypes, signal, sys\nwhile ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0): pass\nsignal.pause()"
    with workload("split") as target, sampling("attach", target.pid) as profiler, Process(sys.executable, "-c", seize, target.pid) as tracer:
        samples = result_of(profiler, 1)["samples"]
        assert f"(pid {tracer.pid}); detach that first" in profiler.popen.communicate()[1].decode()
    assert samples["total"] > 0 and samples["lost"] > 0


@contextlib.contextmanager
def server_that_says(greeting: bytes) -> Iterator[str]:
    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        def serve() -> None:
            with listener.accept()[0] as client, contextlib.suppress(OSError):
                client.sendall(greeting)
                done.wait(60)

        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        done.set()


@pytest.mark.parametrize("greeting, words", [
    (b"", "has not answered for 4.0 s"),
    (b"SSH-2.0-\x1b[31mOpenSSH\r\n", 'it said "SSH-2.0-\\x1b[31mOpenSSH"'),
    (b"$" + b"a" * (2 << 20), "a packet of over"),
], ids=["silent", "ssh", "endless"])
def test_a_port_that_is_no_stub(greeting: bytes, words: str) -> None:
    with server_that_says(greeting) as address:
        assert_refused(words, "remote", address)


def test_an_unwritable_output_is_found_before_the_program_starts() -> None:
    assert_refused("cannot write", "run", "-o", "missing/out.json", "--", "touch", "started")
    assert not Path("started").exists()


def test_a_failure_keeps_the_earlier_output() -> None:
    for name in ("out.json", "out.pmp"):
        Path(name).write_text("earlier")
        assert_refused("no such process", "attach", 2**22 + 5, "-o", name)
        assert Path(name).read_text() == "earlier"
    assert sorted(os.listdir()) == ["out.json", "out.pmp"]


@pytest.mark.parametrize("mistake", ["arch", "exe", "foreign exe", "missing exe", "output", "pid"])
def test_gdbserver_attach_is_left_running_after_a_mistake(mistake: str, tmp_path: Path) -> None:
    foreign = tmp_path / "foreign"
    if mistake == "foreign exe":
        compile_program("split", foreign, compiler=COMPILERS["armhf"])
    words, *arguments = {
        "arch": ("the target is x86_64", "--arch", "armhf"),
        "exe": ("does not match", "--exe", str(built("hotspot"))),
        "foreign exe": ("is built for armhf", "--exe", str(foreign)),
        "missing exe": ("cannot read --exe", "--exe", "nothing"),
        "output": ("cannot write", "-o", "missing/out.json"),
        "pid": ("had process", "--pid", "1"),
    }[mistake]
    with workload("split") as target, gdbserver("--attach", target.pid) as (address, _):
        assert not is_free(target.pid)
        assert_refused(words, "remote", address, *arguments)
        wait_for(lambda: is_free(target.pid), "the target to be free")


@pytest.mark.parametrize("path, redirection", [("/dev/stdout", ">>"), ("/dev/stderr", "2>>"), ("/dev/fd/7", "7>>")])
@pytest.mark.parametrize("kind, mark", [("json", b'"format_version"'), ("recording", b"\x89PMP")])
def test_a_descriptor_that_appends_keeps_what_was_there(path: str, redirection: str, kind: str, mark: bytes) -> None:
    Path("log").write_text("earlier\n")
    subprocess.run(["sh", "-c", f'"$0" run -f {kind} -o {path} -- true {redirection} log', PMP], check=True, timeout=DEADLINE)
    assert Path("log").read_bytes().startswith(b"earlier\n") and mark in Path("log").read_bytes()


def test_a_descriptor_for_reading_is_refused_and_its_file_kept() -> None:
    Path("input").write_text("earlier\n")
    with open("input") as file:
        result = pmp("plan", "--share", "1%", "-n", 9, "-o", f"/dev/fd/{file.fileno()}", pass_fds=[file.fileno()], status=1)
    assert "cannot write /dev/fd/" in result.stderr and Path("input").read_text() == "earlier\n"


def test_the_program_does_not_write_into_data_on_dev_stdout() -> None:
    result = pmp("run", "-f", "json", "-o", "/dev/stdout", "--", "echo", "its-own-words")
    assert json.loads(result.stdout)["format_version"] == 1 and "its-own-words" in result.stderr
