"""Each way to reach a real gdbserver."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from checks import SLOW_GDBSERVER, assert_refused, assert_share, result_of, sampling, share, wait_for_more_samples, whole
from harness.board import foreign_root
from harness.processes import DEADLINE, PROJECT, Process, built, gdbserver, is_free, pmp, profile, wait_for, workload
from harness.proxy import Proxy
from harness.serial_line import SerialLine, gdbserver_on_serial
from harness.ssh import ssh_server


def test_the_tests_own_gdbserver_listens_on_loopback_only() -> None:
    with gdbserver(options=("--multi",)) as (address, _):
        port = f":{int(address.rpartition(':')[2]):04X}"
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert [fields[1] for fields in sockets if fields[1].endswith(port) and fields[3] == "0A"] == ["0100007F" + port]


def test_spellings_of_tcp() -> None:
    with workload("split") as target, gdbserver(options=("--multi",)) as (address, _):
        port = address.rpartition(":")[2]
        for spelling in (f":{port}", f"localhost:{port}", f"tcp:127.0.0.1:{port}", f"tcp::{port}", f"[::ffff:127.0.0.1]:{port}"):
            if "[" not in spelling or Path("/proc/net/if_inet6").exists():
                assert profile("remote", spelling, "--pid", target.pid, "--sysroot", "/", "-n", 2)["samples"]["total"] == 2


@pytest.mark.parametrize("words, status, arguments", [
    ("no socket or serial device", 1, ["/dev/ttyNone"]),
    ("not a serial line", 1, ["/dev/null"]),
    ("not a standard rate", 2, ["/dev/null", "--baud", "12345"]),
    ("give a command", 2, ["| "]),
    ("the command exited with status 3", 1, ["| exit 3"]),
    ("not an ssh address", 2, ["ssh://-oProxyCommand=true"]),
    ("not an ssh address", 2, ["ssh://$(true)@board"]),
    ("not START:SIZE", 2, [":1", "--ram", "0x20000000"]),
])
def test_wrong_addresses(words: str, status: int, arguments: list[str]) -> None:
    assert_refused(words, "remote", *arguments, status=status)


def test_a_command_outlives_ctrl_c_to_carry_the_detach() -> None:
    with workload("split") as target, sampling("remote", "| gdbserver --multi - 2>/dev/null", "--pid", target.pid, "--sysroot", "/") as profiler:
        os.killpg(profiler.pid, signal.SIGINT)
        assert result_of(profiler)["stops"]["by_cause"]["detach"] == 1
        wait_for(lambda: is_free(target.pid), "the target to be free")


@pytest.mark.parametrize("method", ["batch", "thread"])
def test_replies_that_gdbserver_cuts_short(method: str, own_cache: Path) -> None:
    with workload("handlers") as target:
        result = pmp("remote", SLOW_GDBSERVER, "--pid", target.pid, "--stop", method, "-n", 100, "-f", "json", "--trace-packets",
                     "--max-overhead", "50%")
        libc = next(line.split()[-1] for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines() if "/libc.so" in line)
    assert "<- (damaged)" in result.stderr and share(json.loads(result.stdout), "main") > 0.8
    assert Path(libc).read_bytes() in [file.read_bytes() for file in own_cache.glob("pmp/files/*/*")]


def test_the_last_reply_is_cut_short() -> None:
    """Nothing follows it, unless pmp asks for more."""
    with workload("split") as target, gdbserver("--attach", target.pid) as (address, _), Proxy(address) as proxy:
        with sampling("remote", proxy.address, "--sysroot", "/", "--stop", "thread") as profiler:
            before = len(proxy.requests)

            def has_asked() -> bool:
                return b"vMustReplyEmpty" in proxy.requests[before:]

            # pmp waits for the thread's state before it stops the thread.
            proxy.change_reply = lambda data: data[:-5] if b"(split)" in data.rpartition(b"$")[2] and not has_asked() else data
            wait_for(has_asked, "pmp to ask")
            wait_for_more_samples()
            profiler.send(signal.SIGINT)
            assert whole(result_of(profiler)) > 0.9


def test_a_noisy_serial_line() -> None:
    with workload("split") as target, gdbserver_on_serial() as line:
        line.noise = 0.002
        report = profile("remote", line.host, "--baud", 115200, "--pid", target.pid, "--sysroot", "/", "-n", 30, "-r", 99, "--timeout", 30)
        wait_for(lambda: is_free(target.pid), "the target to be free")
        assert line.faults > 10 and whole(report) > 0.9 and report["samples"]["lost"] == 0
        assert any("the line is noisy" in note for note in report["target"]["notes"])


def test_a_serial_line_carries_few_bytes() -> None:
    with workload("split") as target, gdbserver_on_serial() as line:
        report = profile("remote", line.host, "--pid", target.pid, "--sysroot", "/", "-n", 30, "-r", 99, "--timeout", 30)
    assert share(report, "main") == 1 and 200 < report["stops"]["bytes_per_sample"] < sum(line.bytes) / 30


def test_a_serial_line_does_not_carry_the_same_frames_again() -> None:
    """These come to over 4,000 bytes in hex."""
    with workload("gaps", 300) as target, gdbserver_on_serial(921600) as line:
        report = profile("remote", line.host, "--baud", 921600, "--pid", target.pid, "--sysroot", "/", "-n", 100, "-r", 99, "--timeout", 30)
    assert share(report, "main") == 1 and report["stops"]["bytes_per_sample"] < 2000


def test_a_stack_that_keeps_changing_is_right_over_a_serial_line() -> None:
    with workload("recursion", 40, 20) as target, gdbserver_on_serial(921600) as line:
        report = profile("remote", line.host, "--baud", 921600, "--pid", target.pid, "--sysroot", "/", "-n", 200, "-r", 99, "--timeout", 30)
    assert_share(report, "deep", 0.5)
    assert share(report, "main") == whole(report) == 1


def test_a_silent_serial_line() -> None:
    with SerialLine() as line:
        assert_refused("check --baud", "remote", line.host)


def test_the_board_over_its_serial_port() -> None:
    with Process(PROJECT / "scripts/board", "--serial") as script:
        device = script.line(deadline=900)
        root = foreign_root("armhf", "busybox-static", "gdbserver")
        report = profile("remote", device, "--sysroot", root, "-n", 30, "--max-overhead", "50%", "--timeout", 60)
        script.send(signal.SIGTERM)
        script.popen.wait(DEADLINE)
    assert device.startswith("/dev/pts/") and share(report, "checksum") > 0 and whole(report) == 1


def test_ssh(tmp_path: Path) -> None:
    name = f"$(>{os.getpid()});'`"
    with ssh_server(tmp_path) as (address, client), workload(Path(shutil.copy(built("split"), tmp_path / name))) as target:
        for ending in (signal.SIGINT, signal.SIGKILL):
            with sampling("remote", address, "--ssh", client, "--name", name) as profiler:
                server = int(Path(f"/proc/{target.pid}/status").read_text().partition("TracerPid:")[2].split()[0])
                assert Path(f"/proc/{server}/cmdline").read_text().split("\0") == ["gdbserver", "--once", "--multi", "-", ""]
                profiler.send(ending)
                if ending == signal.SIGINT:
                    assert share(result_of(profiler), "main") == 1
                wait_for(lambda: is_free(target.pid) and not Path(f"/proc/{server}/fd/0").exists(), "gdbserver to end")
        assert_refused("No such file", "remote", f"{address}/no/gdbserver;touch${{IFS}}{tmp_path}/run'", "--ssh", client, "--pid", target.pid)
        assert_refused("Permission denied", "remote", address, "--ssh", client.replace("/user", "/host"), "--pid", target.pid)
    assert not list(tmp_path.glob("run*")) and not (Path.home() / str(os.getpid())).exists()
