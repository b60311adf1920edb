"""Other real stubs than gdbserver 13 in non-stop mode."""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import Iterator

import pytest

from checks import assert_refused, assert_split, codes, gdbserver_of, result_of, sampling, share, whole
from harness.board import COMPILERS, compile_program
from harness.processes import DEADLINE, Process, built, free_port, gdbserver, is_free, pmp, profile, wait_for, workload
from harness.proxy import Proxy
from harness.scripted_stub import framed

FAST = ("--sysroot", "/", "--max-overhead", "30%", "-r", 500)


def piped(version: str) -> str:
    return f"| {gdbserver_of(version)} --multi - 2>/dev/null"


@contextlib.contextmanager
def lldb_server(pid: int) -> Iterator[str]:
    with Process("lldb-server", "gdbserver", "127.0.0.1:0", "--attach", pid, "--pipe", 1, merge_errors=True) as server:
        assert server.popen.stdout
        said = b""
        while not said.endswith(b"\0"):
            said += os.read(server.popen.stdout.fileno(), 1)
        yield "127.0.0.1:" + said[:-1].split()[-1].decode()


@pytest.mark.parametrize("version, method", [("8.2", "auto"), ("8.2", "thread"), ("18.1", "batch"), ("18.1", "thread"), ("13", "interrupt")])
def test_gdbservers(version: str, method: str) -> None:
    with workload("split") as target:
        report = profile("remote", piped(version), "--pid", target.pid, "--stop", method, "-n", 250, *FAST)
        wait_for(lambda: is_free(target.pid), "the target to be free")
    assert_split(report)
    assert any("before version 13" in note for note in report["target"].get("notes", [])) == (version == "8.2")


def test_an_old_gdbservers_reads_are_tallied() -> None:
    with workload("threads") as target:
        old, new = (profile("remote", piped(version), "--pid", target.pid, "--stop", "thread", "-n", 20, *FAST) for version in ("8.2", "13"))
    assert old["stops"]["by_cause"]["sample"] >= 40 > new["stops"]["by_cause"]["sample"] and whole(old) == 1


def test_lldb_server() -> None:
    with workload("split") as target, lldb_server(target.pid) as address:
        report = profile("remote", address, "-n", 250, "--max-overhead", "30%", "-r", 500)
        wait_for(lambda: is_free(target.pid), "the target to be free")
    assert_split(report)
    assert report["stops"]["method"] == "interrupt" and report["target"]["program"] == "split"


@contextlib.contextmanager
def without_non_stop(pid: int) -> Iterator[str]:
    def change(data: bytes) -> bytes:
        start = data.find(b"$PacketSize")
        return data if start < 0 else data[:start] + framed(data[start + 1:-3].replace(b";QNonStop+", b""))

    with gdbserver("--attach", pid) as (address, _), Proxy(address) as proxy:
        proxy.change_reply = change
        yield proxy.address
        assert b"QNonStop" not in proxy.requests


@pytest.mark.parametrize("stub", [lldb_server, without_non_stop])
def test_all_stop_with_threads_and_an_exit(stub: type[contextlib.AbstractContextManager[str]]) -> None:
    with workload("threads") as target, stub(target.pid) as address:
        with sampling("remote", address, "--mode", "wall", "--max-overhead", "30%") as profiler:
            target.send(signal.SIGKILL)
            report = result_of(profiler)
    assert "SIGKILL" in report["target"]["ending"] and whole(report) > 0.9
    assert all(share(report, name) > 0 for name in ("main", "parked", "first", "second"))
    assert any("SIGINT" in warning["message"] for warning in report["warnings"]) == (stub is without_non_stop)


@pytest.mark.parametrize("stub", [lldb_server, without_non_stop])
def test_all_stop_passes_signals_on(stub: type[contextlib.AbstractContextManager[str]]) -> None:
    script = "import os, signal\nn = 0\ndef on(*_):\n global n\n n += 1\n print(n, flush=True)\n" \
             "for s in (2, 5, 10, 11): signal.signal(s, on)\nprint('ready', flush=True)\nwhile True: pass"
    with workload(Path(sys.executable), "-c", script) as target, stub(target.pid) as address:
        with sampling("remote", address, *FAST) as profiler:
            for count, number in enumerate([signal.SIGTRAP, signal.SIGUSR1, signal.SIGSEGV] * 5, 1):
                target.send(number)
                assert target.line() == str(count)
            profiler.send(signal.SIGINT)
            assert "intrusive" in codes(result_of(profiler))
        wait_for(lambda: is_free(target.pid), "the target to be free")
        target.send(signal.SIGUSR1)
        assert target.line() == "16"


@pytest.mark.parametrize("words, setup, options", [
    ("does not lead its group", "", {"process_group": None}),
    ("would kill process", "import subprocess; child = subprocess.Popen(['sleep', '1000'])", {}),
    ("blocks SIGINT", "signal.pthread_sigmask(signal.SIG_BLOCK, [2])", {}),
])
def test_sigint_is_not_sent_where_it_would_do_harm(words: str, setup: str, options: dict[str, None]) -> None:
    script = f"import signal\n{setup}\nprint('ready', flush=True)\nwhile True: pass"
    with workload(Path(sys.executable), "-c", script, **options) as target, gdbserver("--attach", target.pid) as (address, _):
        with Proxy(address) as proxy:
            assert_refused(words, "remote", proxy.address, "--stop", "interrupt")
            wait_for(lambda: is_free(target.pid), "the target to be free")
            assert b"\x03" not in proxy.requests


def test_qemu_user_is_refused_and_its_program_runs(tmp_path: Path) -> None:
    program = compile_program("split", tmp_path / "split", "-static", compiler=COMPILERS["armhf"])
    with Process("qemu-arm", "-g", tmp_path / "stub", program) as emulator:
        wait_for(lambda: str(tmp_path / "stub") in Path("/proc/net/unix").read_text(), "the stub")
        assert_refused("can't be interrupted", "remote", tmp_path / "stub", "--exe", program)
        emulator.line_with("ready")


def test_doctor() -> None:
    assert "ptrace" in pmp("doctor").stdout
    assert_refused("connection refused", "doctor", f"127.0.0.1:{free_port()}")
    stripped = compile_program("split", Path.cwd() / "stripped", "-s")
    with workload(stripped) as target, gdbserver(options=("--multi",)) as (address, _):
        found = profile("doctor", address, "--pid", target.pid, "-d", 1, deadline=5 * DEADLINE)
        assert found["stub"] == f"gdbserver at {address}" and found["cpu"] == "x86_64" and found["round_trip_us"] > 0
        assert "stripped" in found["without_symbols"] and "--exe" in " ".join(found["advice"]) and found["hold_us"] > 0
        pmp(*found["next"].split()[1:-2], "-n", 5)
    with workload(built("split")) as target:
        assert f"pmp attach --pid {target.pid}" in pmp("doctor", "--pid", target.pid, "-d", "500ms").stdout


def test_an_emulator_s_stub_that_has_no_files(tmp_path: Path) -> None:
    prefix = f"--vgdb-prefix={tmp_path}/vgdb"
    with workload("split", prefix=("valgrind", "-q", "--tool=none", prefix)) as target:
        address = f"| vgdb {prefix} --pid={target.pid} 2>/dev/null"
        assert_refused("give the program with --exe", "remote", address)
        assert_refused("does not match", "remote", address, "--exe", built("hotspot"))
        assert_split(profile("remote", address, "--exe", built("split"), "-n", 100, "--max-overhead", "50%"))
        assert target.popen.poll() is None


@pytest.mark.parametrize("method", ["auto", "interrupt"])
def test_a_process_that_ends_while_gdbserver_lists_them_does_not_hang_it(method: str) -> None:
    """strace makes each read of a bystander's command line fail, as it does when that process has ended since the open."""
    program = Path(shutil.copy(built("split"), f"n{os.getpid()}")).resolve()
    with workload(program) as target, Process("sleep", 1000) as bystander:
        vanishing = ("strace", "-o", "strace.txt", "-P", f"/proc/{bystander.pid}/cmdline", "-e", "inject=read,pread64:error=ESRCH")
        with gdbserver(options=("--multi",), prefix=vanishing) as (address, _):
            report = profile("remote", address, "--name", program.name, "--stop", method, "-n", 5, *FAST)
    assert report["target"]["pid"] == target.pid and "ESRCH" in Path("strace.txt").read_text()
