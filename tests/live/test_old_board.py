"""Safety on 32-bit ARM with Linux 5.10 and gdbserver 10. That kernel shows every sleep as system call 0."""

from typing import Iterator

import pytest

from checks import assert_refused, calls_until_one_is_restarted, share
from harness.board import COMPILERS, Board, boot, compile_program
from harness.processes import profile

PATIENT = ("--timeout", 60)


@pytest.fixture(scope="module")
def board(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Board]:
    folder = tmp_path_factory.mktemp("old")
    names = ("sleepers", "threads", "dozer", "each_call")
    with boot("armhf", [compile_program(name, folder / name, "-static", compiler=COMPILERS["armhf"]) for name in names], old=True) as running:
        assert running.run("uname -r").startswith("5.10.") and " 10." in running.run("gdbserver --version")
        yield running


def test_sleepers_get_the_agent_and_notice_nothing(board: Board) -> None:
    with board.program("sleepers") as pid:
        report = profile("remote", board.address, "--pid", pid, "--mode", "wall", "-n", 300, *PATIENT)
        counts = board.finish(pid)
    assert report["stops"]["method"] == "agent" and (counts["interrupted"], counts["short_writes"]) == (0, 0)
    assert share(report, "busy") > 0.1 and share(report, "in_epoll") > 0.1


def test_harmless_sleeps_need_no_agent(board: Board) -> None:
    with board.program("threads") as pid:
        report = profile("remote", board.address, "--pid", pid, "-n", 20, "--max-overhead", "50%", *PATIENT)
    assert report["stops"]["method"] != "agent" and not report["stops"]["harmed"]


def test_without_the_agent_the_harm_is_named(board: Board) -> None:
    with board.program("sleepers") as pid:
        report = profile("remote", board.address, "--pid", pid, "-n", 10, "--no-agent", "--max-overhead", "50%", *PATIENT)
        assert board.finish(pid)["interrupted"] > 0
    assert report["stops"]["method"] == "thread"
    assert ("epoll", "epoll_wait", "EINTR") in {(harm["thread"], harm["call"], harm["effect"]) for harm in report["stops"]["harmed"]}


def test_the_race_with_falling_asleep_is_repaired(board: Board) -> None:
    with board.program("dozer 500000 15") as pid:
        calls = calls_until_one_is_restarted("remote", board.address, "--pid", pid, "-r", 99, "--no-agent", *PATIENT)
        counts = board.finish(pid)
    assert calls["restarted"] > 0 and counts["other"] == 0


def test_a_sandboxed_program_lives(board: Board) -> None:
    with board.program("each_call --sandbox poll nanosleep") as pid:
        assert_refused("--accept-risk", "remote", board.address, "--pid", pid, "--no-agent", *PATIENT)
        assert profile("remote", board.address, "--pid", pid, "-n", 100, *PATIENT)["stops"]["method"] == "agent"
        assert board.finish(pid)["poll_differed"] == 0
