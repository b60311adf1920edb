"""pmp trace and a profile for the cross compiler, on the armhf board."""

from pathlib import Path
from typing import Iterator

import pytest

from checks import row
from harness.board import COMPILERS, Board, boot, compile_program
from harness.processes import Json, counts_in, pmp
from test_feedback import SOURCE, assert_gcc_reads
from test_trace import AWKWARD, assert_thousand, calls_by_caller, report_of, tracing


@pytest.fixture(scope="module")
def board(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Board]:
    folder = tmp_path_factory.mktemp("trace")
    files = [compile_program(name, folder / f"{name}_{mode}", f"-m{mode}", compiler=COMPILERS["armhf"])
             for name, mode in (("calls", "arm"), ("calls", "thumb"), ("awkward", "thumb"), ("branches", "thumb"))]
    with boot("armhf", files) as running:
        yield running


def trace_on_board(board: Board, command: str, pattern: str, *options: str) -> Json:
    """Checks that the program prints the same as without a trace."""
    with board.program(f"{command} wait") as pid, tracing("-e", pattern, *options, "--remote", board.address, "--timeout", 60, "--pid", pid) as tracer:
        board.run(f"kill -USR1 {pid}")
        report = report_of(tracer, deadline=600)
    assert counts_in(board.run("grep = /tmp/output")) == counts_in(board.run(f"{command} | grep =")) != {}
    return report


def test_a_thousand_calls_in_thumb_code(board: Board) -> None:
    assert_thousand(trace_on_board(board, "/app/calls_thumb", "counted"))


def test_a_thousand_calls_in_arm_code(board: Board) -> None:
    counted = row(trace_on_board(board, "/app/calls_arm", "counted", "--no-times"), "counted")
    assert calls_by_caller(counted) == {"counted": 600, "flat": 200, "deep": 200}
    assert [thread["calls"] for thread in counted["threads"]] == [250] * 4


def test_first_instructions_on_the_board(board: Board) -> None:
    report = trace_on_board(board, "/app/awkward_thumb firsts", "first_*")
    assert {each["name"]: each["calls"] for each in report["rows"] if each["calls"] != 10} == {
        "first_literal": 30, "first_literal_arm": 20, "first_test": 20}
    assert len(report["rows"]) == 9 and all(each["no_time"] != "no return was seen" for each in report["rows"] if not each["time"])


@pytest.mark.parametrize("case", ["signals", "children"])
def test_awkward_calls_on_the_board(board: Board, case: str) -> None:
    pattern, calls = AWKWARD[case]
    assert trace_on_board(board, f"/app/awkward_thumb {case}", pattern, "--no-times")["calls"] == calls


def test_the_board_is_left_running(board: Board) -> None:
    with board.program("/app/calls_thumb loop") as pid:
        with tracing("-e", "counted", "--remote", board.address, "--timeout", 60, "--pid", pid, "-n", 50) as tracer:
            assert report_of(tracer)["calls"] == 50
        assert board.finish(pid)["wrong"] == 0


def test_the_board_feeds_the_cross_compiler(board: Board) -> None:
    with board.program("/app/branches_thumb choose") as pid:
        pmp("remote", board.address, "--pid", pid, "--timeout", 60, "-r", 80, "--max-overhead", "40%", "-n", 400, "-o", "board.afdo")
    assert_gcc_reads(COMPILERS["armhf"], SOURCE, Path("board.afdo"), samples_are_many=False)
