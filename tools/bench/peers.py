"""The other ways to take a stack, for comparison."""

import contextlib
import subprocess
import time
from typing import Iterator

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
