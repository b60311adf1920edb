"""The boards that routers and old devices are: mipsel, and ARM without floating point."""

import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from bench.calls import stop_on_board
from bench.unwinding import STRIPPED
from checks import assert_nested_handlers, assert_split, calls_until_one_is_restarted, folded, share, share_with, whole
from harness.board import COMPILERS, Board, boot, compile_program
from harness.processes import profile, wait_for

FAST = ("--max-overhead", "50%", "--timeout", 60)


def stripped_with_debug_file(folder: Path, compiler: str) -> list[Path]:
    """As Yocto installs them."""
    program, debug = compile_program("split", folder / "stripped", compiler=compiler), folder / ".debug/stripped"
    debug.parent.mkdir()
    for arguments in (("--only-keep-debug", program, debug), ("--strip-all", f"--add-gnu-debuglink={debug}", program)):
        subprocess.run([compiler.replace("gcc", "objcopy"), *arguments], check=True)
    return [program, debug.parent]


def booted(arch: str, folder: Path, *names: str) -> Iterator[Board]:
    files = [compile_program(name, folder / name, compiler=COMPILERS[arch]) for name in ("library_calls", "handlers", "sleepers", *names)]
    with boot(arch, files + stripped_with_debug_file(folder, COMPILERS[arch]), ("lua5.4",)) as running:
        yield running


@pytest.fixture(scope="module")
def mipsel(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Board]:
    yield from booted("mipsel", tmp_path_factory.mktemp("mipsel"), "dozer", "each_call")


@pytest.fixture(scope="module")
def armel(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Board]:
    yield from booted("armel", tmp_path_factory.mktemp("armel"))


@pytest.fixture(params=["mipsel", "armel"], scope="module")
def board(request: pytest.FixtureRequest) -> Board:
    chosen: Board = request.getfixturevalue(request.param)
    return chosen


def test_a_debug_file_on_the_board_names_a_stripped_program(board: Board) -> None:
    with board.program("stripped") as pid:
        assert_split(profile("remote", board.address, "--pid", pid, "-n", 200, *FAST))


def test_libraries_without_tables(board: Board) -> None:
    with board.program("library_calls") as pid:
        assert share_with(folded("remote", board.address, "--pid", pid, "-n", 300, "--stop", "agent", *FAST), "main") >= 0.97
    with board.program(STRIPPED["lua5.4"], says_ready=False) as pid:
        wait_for(lambda: "libm" in board.run(f"cat /proc/{pid}/maps"), "lua to start")
        assert whole(profile("remote", board.address, "--pid", pid, "-n", 300, "--stop", "agent", *FAST)) >= 0.97


def test_nested_signal_handlers(mipsel: Board) -> None:
    with mipsel.program("handlers") as pid:
        assert_nested_handlers(folded("remote", mipsel.address, "--pid", pid, "-n", 100, "--stop", "thread", *FAST))


@pytest.mark.parametrize("stop", ["auto", "agent"])
def test_sleepers_are_not_disturbed(mipsel: Board, stop: str) -> None:
    with mipsel.program("sleepers") as pid:
        report = profile("remote", mipsel.address, "--pid", pid, "--mode", "wall", "-n", 200, "--stop", stop, *FAST)
        counts = mipsel.finish(pid)
    assert counts["interrupted"] + counts["short_writes"] <= report["stops"]["calls"]["interrupted_at_attach_or_detach"]
    assert all(share(report, name) > 0.1 for name in ("in_epoll", "in_recv", "in_sigwait"))


def test_the_race_with_falling_asleep_is_repaired(mipsel: Board) -> None:
    with mipsel.program("dozer 500000 15") as pid:
        calls = calls_until_one_is_restarted("remote", mipsel.address, "--pid", pid, "-r", 99, "--stop", "thread", "--timeout", 60)
        counts = mipsel.finish(pid)
    assert counts["other"] == 0 and counts["interrupted"] <= calls["interrupted"] + calls["interrupted_at_attach_or_detach"] + 2


def test_the_agent_reports_each_call_that_it_changes(mipsel: Board) -> None:
    trial = stop_on_board(mipsel, ("zero", "urandom", "getrandom", "copy_range", "epoll_wait"), "-r", 200, "-d", 4)
    assert trial.stops > 0 and not trial.unreported
