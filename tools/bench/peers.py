"""The other ways to take a stack, for comparison."""

import contextlib
import subprocess
import tempfile
import time
from typing import Iterator

from bench.gaps import Run
from harness.processes import Process


class ResidentGdb:
    """One gdb that stays attached, driven through its machine interface."""

    def __init__(self, process: Process) -> None:
        self._process = process

    def command(self, text: str, until: str = "^") -> str:
        assert self._process.popen.stdin
        self._process.popen.stdin.write(text.encode() + b"\n")
        self._process.popen.stdin.flush()
        while not (line := self._process.line()).startswith((until, "^error")):
            pass
        return line

    def sample(self, pause: float, names_only: bool = False) -> str:
        self.command("-exec-continue", "*running")
        time.sleep(pause)
        self.command("-exec-interrupt", "*stopped")
        return self.command("-stack-list-frames" if names_only else "bt")


@contextlib.contextmanager
def resident_gdb(*setup: str, program: str = "gdb") -> Iterator[ResidentGdb]:
    with Process(program, "-nx", "-q", "-i=mi", stdin=subprocess.PIPE, merge_errors=True) as process:
        gdb = ResidentGdb(process)
        for command in ("-gdb-set mi-async on", *setup):
            gdb.command(command, "*stopped" if command.startswith("-target-attach") else "^")
        yield gdb
        gdb.command("-target-detach")


def by_resident_gdb(samples: int, *setup: str) -> Run:
    with resident_gdb(*setup) as gdb:
        for _ in range(samples):
            gdb.sample(0.03)
    return Run(samples)


def by_command(command: tuple[object, ...], samples: int) -> Run:
    """A program that is started for each sample."""
    for _ in range(samples):
        subprocess.run([str(word) for word in command], capture_output=True, check=True)
        time.sleep(0.01)
    return Run(samples)


@contextlib.contextmanager
def perf_data(pid: int, seconds: float, rate: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock", "-F", str(rate), "--call-graph", "dwarf", "-o", f"{folder}/perf.data"]
        subprocess.run(["perf", "record", *options, "-p", str(pid), "--", "sleep", str(seconds)], check=True)
        yield f"{folder}/perf.data"


def by_perf(pid: int, samples: int, rate: int) -> Run:
    with perf_data(pid, samples / rate, rate):
        return Run(samples)


def perf_stacks(pid: int, seconds: float, rate: int) -> list[list[str]]:
    with perf_data(pid, seconds, rate) as path:
        text = subprocess.check_output(["perf", "script", "-i", path, "--no-inline", "-F", "ip,sym"], text=True)
    return [[line.split()[1] for line in block.splitlines() if line.strip()] for block in text.split("\n\n") if block.strip()]
