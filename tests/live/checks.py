"""What the live tests share."""

import contextlib
import json
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness.processes import BOARD_CACHE, DEADLINE, PMP, PROJECT, Json, Process, gdbserver, pmp, profile, wait_for

# Each of the program's signals ends a write of this gdbserver that waits for room on its link.
SLOW_GDBSERVER = f"| gdbserver --multi - 2>/dev/null | {sys.executable} {PROJECT}/tools/harness/slow_pipe.py"


class Way(contextlib.ExitStack):
    """Profiles a process of this machine directly, or through a real gdbserver."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.address = "" if name == "local" else self.enter_context(gdbserver(options=("--multi",)))[0]

    def to(self, pid: int) -> tuple[object, ...]:
        if self.name == "local":
            return ("attach", pid)
        return ("remote", self.address, "--pid", pid, "--stop", self.name, "--sysroot", "/")

    def profile(self, pid: int, *arguments: object, **options: Any) -> Json:
        command, *rest = self.to(pid)
        return profile(str(command), *rest, *arguments, **options)


def gdbserver_of(version: str) -> str:
    program = "gdbserver" if version == "13" else BOARD_CACHE / f"gdbserver-{version}/bin/gdbserver"
    if not shutil.which(program) and "CI" not in os.environ:
        pytest.skip(f"gdbserver {version} is not installed; scripts/test does that where it finds micromamba")
    return str(program)


def real_time(priority: int) -> tuple[str, ...]:
    prefix = ("chrt", "-f", str(priority))
    if subprocess.run([*prefix, "true"]).returncode != 0:
        assert not os.environ.get("CI"), "CI needs the right to real-time scheduling"
        pytest.skip("no right to real-time scheduling")
    return prefix


def recorded(path: "Path | str") -> Json:
    """The report on a recording that may still be growing; empty while it has nothing."""
    result = pmp("report", path, "-f", "json", status=None)
    return dict(json.loads(result.stdout)) if result.returncode == 0 else {}


def samples_in(path: "Path | str") -> int:
    return int(recorded(path).get("samples", {}).get("total", 0))


def wait_for_more_samples(path: "Path | str" = "live.pmp") -> None:
    # What was sampled before the call may be written after it, so one more chunk is not enough.
    for _ in range(2):
        before = samples_in(path)
        wait_for(lambda: samples_in(path) > before, "more samples")


@contextlib.contextmanager
def sampling(*arguments: object, wait: bool = True) -> Iterator[Process]:
    """pmp in the background, once it has samples. It writes live.pmp and live.json."""
    Path("live.pmp").unlink(missing_ok=True)
    with Process(PMP, *arguments, "-o", "live.pmp", "-o", "live.json", stderr=subprocess.PIPE) as profiler:
        if wait:
            wait_for(lambda: profiler.popen.poll() is not None or samples_in("live.pmp") > 0, "the first samples")
            assert samples_in("live.pmp") > 0, profiler.popen.communicate(timeout=DEADLINE)[1]
        yield profiler


def result_of(profiler: Process, status: int = 0) -> Json:
    assert profiler.popen.wait(DEADLINE) == status
    return dict(json.loads(Path("live.json").read_text()))


def calls_until_one_is_restarted(*arguments: object) -> Json:
    with sampling(*arguments) as profiler:
        wait_for(lambda: recorded("live.pmp")["stops"]["calls"]["restarted"], "a thread to be caught as it falls asleep", 300)
        profiler.send(signal.SIGINT)
        return dict(result_of(profiler)["stops"]["calls"])


def row(report: Json, name: str) -> Json:
    return dict(next(each for each in report["rows"] if each["name"] == name))


def share(report: Json, name: str, kind: str = "total") -> float:
    return float(sum(each[kind]["share"] for each in report["rows"] if each["name"] == name))


def codes(report: Json) -> set[str]:
    return {warning["code"] for warning in report["warnings"]}


def whole(report: Json) -> float:
    return float(report["samples"]["complete"] / report["samples"]["total"])


def assert_share(report: Json, name: str, truth: float) -> None:
    """Within five standard errors, which chance exceeds less than once in a million."""
    error = math.sqrt(truth * (1 - truth) / min(report["samples"]["total"], row(report, name)["total"]["effective"]))
    assert abs(share(report, name) - truth) < 5 * error, (name, share(report, name), error)


def assert_split(report: Json) -> None:
    for name, truth in (("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)):
        assert_share(report, name, truth)
    assert share(report, "main") > 0.99 and whole(report) > 0.99


def folded(*arguments: object) -> dict[tuple[str, ...], int]:
    lines = (line.rpartition(" ") for line in pmp(arguments[0], "-f", "folded", *arguments[1:]).stdout.splitlines())
    return {tuple(stack.split(";")): int(count) for stack, _, count in lines}


def has_in_order(stack: tuple[str, ...], *names: str) -> bool:
    rest = iter(stack)
    return stack[0] != "[truncated]" and all(name in rest for name in names)


def share_with(stacks: dict[tuple[str, ...], int], *names: str) -> float:
    return sum(count for stack, count in stacks.items() if has_in_order(stack, *names)) / sum(stacks.values())


def assert_nested_handlers(stacks: dict[tuple[str, ...], int]) -> None:
    """The samples that are not in the inner handler are in raise(), waiting for gdbserver to pass the signal on."""
    inner = {stack: count for stack, count in stacks.items() if "inner_handler" in stack}
    assert share_with(stacks, "main") > 0.95 and sum(inner.values()) > sum(stacks.values()) / 3
    assert share_with(inner, "main", "provoke", "outer_handler", "inner_handler") > 0.95


def assert_refused(words: str, *arguments: object, status: int = 1, **options: Any) -> None:
    result = pmp(*arguments, status=status, **options)
    assert result.stdout == "" and result.stderr.count("\n") == 1 and words in result.stderr, result.stderr


def assert_holders(recording: str, truth: dict[str, int]) -> None:
    """Of the lock in targets/control.c, for which the program has timed the waits."""
    lock = profile("report", recording, "--locks", "--thread", "control")["locks"][0]
    holders = {(each["thread"], each["function"]): each for each in lock["holders"]}
    bus = holders[("bus", "update_device")]
    expected = truth["update_device"] / (truth["update_device"] + truth["clean_up_table"])
    # One clean-up more or less in the run is a tenth of the time.
    assert abs(bus["share"] - expected) < 0.2 and lock["name"] == "devices.lock" and bus["place"] == "control.c:34"
    assert bus["share"] + holders[("housekeeping", "clean_up_table")]["share"] > 0.85, holders


def assert_go_stacks(stacks: dict[tuple[str, ...], int]) -> None:
    """Of tests/programs/collector.go. Through a plain gdbserver, the first stacks are copied before pmp knows that it is Go."""
    assert share_with(stacks) >= 0.98 and not [name for stack in stacks for name in stack if name.startswith("[collector")]
    # That address lies at the top of the system stack, where the clock's reader has no return address.
    assert not [stack for stack in stacks if ("runtime.newproc", "runtime.nanotime1") in zip(stack, stack[1:])]
    assert share_with(stacks, "runtime.goexit", "runtime.systemstack") > 0.01 and share_with(stacks, "runtime.goexit", "main.readClock") > 0.005
