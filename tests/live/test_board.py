"""Real gdbserver on emulated boards, with Debian's stripped libraries."""

import signal
import socket

import pytest

from bench.calls import stop_on_board
from bench.unwinding import STRIPPED, compare_with_debug_packages
from checks import assert_go_stacks, assert_holders, assert_nested_handlers, assert_split, calls_until_one_is_restarted, folded, share, whole
from harness.board import Board
from harness.processes import PROJECT, Process, pmp, profile, wait_for

FAST = ("--max-overhead", "50%", "--timeout", 60)


@pytest.fixture(params=["armhf", "aarch64"], scope="module")
def board(request: pytest.FixtureRequest) -> Board:
    chosen: Board = request.getfixturevalue(request.param)
    return chosen


def test_known_split(board: Board) -> None:
    with board.program("split"):
        assert_split(profile("remote", board.address, "--name", "split", "-n", 500, *FAST))


@pytest.mark.parametrize("stack", ["", "alternate"])
def test_nested_signal_handlers(board: Board, stack: str) -> None:
    with board.program(f"handlers {stack}") as pid:
        stacks = folded("remote", board.address, "--pid", pid, "-n", 100, "--stop", "thread", *FAST)
    assert_nested_handlers(stacks)


def test_who_holds_the_lock(board: Board) -> None:
    with board.program("control") as pid:
        pmp("remote", board.address, "--pid", pid, "--locks", "--stop", "agent", "-d", 4, "-o", "run.pmp", *FAST)
        assert_holders("run.pmp", board.finish(pid))


def test_threads_in_wall_mode(board: Board) -> None:
    with board.program("threads") as pid:
        report = profile("remote", board.address, "--pid", pid, "--mode", "wall", "--stop", "thread", "-n", 120, *FAST)
        dump = profile("dump", "--remote", board.address, "--pid", pid)
    assert whole(report) == 1 and all(share(report, name) > 0.15 for name in ("main", "parked", "work_first", "work_second"))
    assert [thread["complete"] for thread in dump["threads"]] == [True] * 4


def test_the_agent(board: Board) -> None:
    agent = ("--stop", "agent", "--timeout", 60)
    with board.program("sleepers") as pid:
        report = profile("remote", board.address, "--pid", pid, "--mode", "wall", "-n", 500, *agent)
        assert board.finish(pid)["interrupted"] == 0
    assert share(report, "busy") > 0.15 and share(report, "in_epoll") > 0.15
    assert_split(profile("remote", board.address, "-n", 400, "--delay", 1, "-r", 99, *agent, "--", "/app/split"))
    assert board.run("pidof pmp-agent split; ls /tmp | grep pmp") == ""


def test_the_vdso(board: Board) -> None:
    with board.program("periodic") as pid:
        assert whole(profile("remote", board.address, "--pid", pid, "-n", 100, *FAST)) >= 0.99


def test_arm_code_and_stripped_cpp(armhf: Board) -> None:
    with armhf.program("split_arm") as pid:
        report = profile("remote", armhf.address, "--arch", "armhf", "--pid", pid, "-n", 60, *FAST)
        assert share(report, "main") == 1 and whole(report) == 1
    with armhf.program("templates") as pid:
        assert whole(profile("remote", armhf.address, "--pid", pid, "-n", 60, *FAST)) == 1


@pytest.mark.parametrize("stop", ["thread", "agent"])
def test_a_32_bit_program_on_a_64_bit_kernel(aarch64: Board, stop: str) -> None:
    with aarch64.program("split_32") as pid:
        report = profile("remote", aarch64.address, "--pid", pid, "-n", 100, "--stop", stop, *FAST)
    assert report["target"]["arch"] == "armhf" and share(report, "main") == 1 and whole(report) == 1


def test_go(armhf: Board) -> None:
    with armhf.program("collector") as pid:
        assert_go_stacks(folded("remote", armhf.address, "--pid", pid, "-n", 1000, "-r", 200, "--stop", "agent", *FAST))


def test_libraries_without_tables(armhf: Board) -> None:
    with armhf.program("library_calls") as pid:
        counts = compare_with_debug_packages(armhf, pid, 400)
    assert counts["whole"] >= 0.99 * counts["samples"] and counts["different"] < 0.005 * counts["comparable"]


def test_a_stripped_interpreter(armhf: Board) -> None:
    with armhf.program(STRIPPED["lua5.4"], says_ready=False) as pid:
        wait_for(lambda: "libm" in armhf.run(f"cat /proc/{pid}/maps"), "lua to start")
        assert whole(profile("remote", armhf.address, "--pid", pid, "-n", 300, *FAST)) >= 0.97


def test_sleepers_are_not_disturbed(armhf: Board) -> None:
    with armhf.program("sleepers") as pid:
        report = profile("remote", armhf.address, "--pid", pid, "--mode", "wall", "-n", 200, *FAST)
        counts = armhf.finish(pid)
    assert counts["interrupted"] + counts["short_writes"] <= report["stops"]["calls"]["interrupted_at_attach_or_detach"]
    assert all(share(report, name) > 0.1 for name in ("in_epoll", "in_recv", "in_sigwait"))


def test_the_race_with_falling_asleep_is_repaired(board: Board) -> None:
    with board.program("dozer 500000 15") as pid:
        calls = calls_until_one_is_restarted("remote", board.address, "--pid", pid, "-r", 99, "--timeout", 60)
        counts = board.finish(pid)
    assert counts["other"] == 0 and counts["interrupted"] <= calls["interrupted"] + 2


def test_the_script_as_a_user_runs_it() -> None:
    with Process(PROJECT / "scripts/board") as script:
        address = script.line(deadline=900)
        report = profile("remote", address, "--arch", "armhf", "-n", 100, *FAST)
        script.send(signal.SIGTERM)
        script.popen.wait(60)
    assert report["rows"][0]["name"] == "checksum" and whole(report) == 1
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(address.split(":")[1])))


@pytest.mark.parametrize("arch", ["armhf", "aarch64"])
def test_the_agent_reports_each_call_that_it_changes(arch: str, request: pytest.FixtureRequest) -> None:
    trial = stop_on_board(request.getfixturevalue(arch), ("zero", "urandom", "getrandom", "copy_range", "epoll_wait"), "-r", 200, "-d", 5)
    assert trial.stops > 0 and not trial.unreported
