"""Locks, stalls, system calls and instructions, on programs that know their own."""

import re
from pathlib import Path
from typing import Iterator

import pytest

from checks import Way, assert_holders, codes, row
from harness.board import compile_program
from harness.processes import PROJECT, built, counts_in, pmp, profile, workload

HOLDERS = {"left": ("accounts[1].mutex", "right"), "right": ("accounts[0].mutex", "left"), "urgent": ("inheriting", "owner"),
           "reader": ("table_lock", "writer"), "next_writer": ("table_lock", "writer")}


@pytest.fixture(params=["local", "thread", "agent"])
def each_way(request: pytest.FixtureRequest) -> Iterator[Way]:
    with Way(request.param) as chosen:
        yield chosen


def test_each_kind_of_lock_has_its_holder_and_an_idle_thread_has_no_lock(each_way: Way) -> None:
    with workload("locks") as target:
        locks = each_way.profile(target.pid, "--locks", "-n", 400)["locks"]
    found = {waiter["thread"]: (lock["name"], lock["holders"][0]["thread"]) for lock in locks for waiter in lock["waiters"]}
    assert found == HOLDERS


def test_dump_finds_the_deadlock() -> None:
    with workload("locks") as target:
        pmp("attach", target.pid, "--mode", "wall", "-n", 100)  # Until all have fallen asleep.
        dump = profile("dump", target.pid)
        text = pmp("dump", target.pid).stdout
    assert [sorted(each["name"] for each in cycle) for cycle in dump["deadlocks"]] == [["left", "right"]] and dump["warnings"] == []
    assert re.search(r"thread urgent .*\n  waits for inheriting, held by owner ", text)


def test_the_holders_shares(each_way: Way) -> None:
    with workload("control") as target:
        pmp(*each_way.to(target.pid), "--locks", "-d", 3, "-r", 200, "--max-overhead", "30%", "-o", "run.pmp")
        assert_holders("run.pmp", target.finish())


def test_a_holder_that_the_lock_does_not_name_is_not_guessed(tmp_path: Path) -> None:
    with workload(compile_program("control", tmp_path / "control", "-static", compiler="musl-gcc")) as target:
        lock = profile("attach", target.pid, "--locks", "-n", 300)["locks"][0]
    assert lock["name"].startswith("devices.lock") and [holder["thread"] for holder in lock["holders"]] == ["[unknown]"]


def test_stalls_asleep_and_busy_are_found_with_their_functions() -> None:
    planted = counts_in(pmp("run", "--mode", "wall", "-o", "run.pmp", "--", built("stalling"), 4, 150).stdout.splitlines()[1])["stalls"]
    stalls = [each for each in profile("report", "run.pmp", "--stalls")["stalls"] if each["function"] in ("flush_log", "rebuild_index")]
    assert len(stalls) >= planted - 1 and {(each["function"], each["running"]) for each in stalls} == {("flush_log", False), ("rebuild_index", True)}
    assert all(each["longest_s"] > 0.14 for each in stalls if each["from_s"] < 3.5)


def test_system_calls_and_who_makes_them() -> None:
    with workload("control") as target:
        pmp("attach", target.pid, "--mode", "wall", "-n", 600, "-o", "run.pmp")
    calls = profile("report", "run.pmp", "--by", "syscall")
    assert row(calls, "futex")["blocked_share"] > 0.05 and calls["rows"][0]["name"] == "clock_nanosleep"
    callers = profile("report", "run.pmp", "--by", "syscall", "--focus", "futex")["focus"]["callers"]
    assert callers[0]["name"] == "read_setpoint"


def test_instructions_beside_their_lines() -> None:
    with workload("split") as target:
        pmp("attach", target.pid, "-n", 300, "-r", 1000, "-o", "run.pmp")
    text = pmp("report", "run.pmp", "--by", "instruction", "--focus", "sixty").stdout
    assert re.search(r"\d%.* (imul|xor|shr|sub|add|j\w+) ", text) and "split.c" in text


def test_a_recording_of_version_1_says_why_it_has_no_locks() -> None:
    report = profile("report", PROJECT / "tests/recordings/version-1.pmp", "--locks")
    assert report["locks"] == [] and "not-recorded" in codes(report)
