"""Starts programs, and ends only those that it started."""

import contextlib
import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, TypeVar

PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PMP_BUILD", PROJECT / "build"))
PMP = BUILD / "pmp"
DEADLINE = 60.0
# Where the scripts keep the boards' packages, and servers that Debian does not have.
BOARD_CACHE = Path(os.environ.get("PMP_BOARD_CACHE") or Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pmp/board")

T = TypeVar("T")
Json = dict[str, Any]


def wait_for(condition: Callable[[], Optional[T]], what: str, deadline: float = DEADLINE) -> T:
    end = time.monotonic() + deadline
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"waited {deadline} s for {what}")
        time.sleep(pause := min(pause * 1.1, 0.1))
    return result


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def built(name: str) -> Path:
    """A workload or a test program."""
    return next(path for path in (BUILD / "targets" / name, BUILD / "tests" / name, BUILD / name) if path.exists())


def counts_in(line: str) -> dict[str, int]:
    return {key: int(value) for key, _, value in (word.partition("=") for word in line.split())}


class Process(contextlib.AbstractContextManager["Process"]):
    """A child in a process group of its own, whose output is read line by line with a deadline."""

    def __init__(self, *command: object, merge_errors: bool = False, **options: Any) -> None:
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("process_group", 0)
        if merge_errors:
            options["stderr"] = subprocess.STDOUT
        self.popen = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, **options)
        self.pid = self.popen.pid
        self._unread = b""

    def line(self, deadline: float = DEADLINE) -> str:
        assert self.popen.stdout
        end = time.monotonic() + deadline
        while b"\n" not in self._unread:
            if not select.select([self.popen.stdout], [], [], max(end - time.monotonic(), 0))[0]:
                raise TimeoutError(f"{self.popen.args!r} printed no line")
            if not (more := os.read(self.popen.stdout.fileno(), 1 << 20)):
                raise EOFError(f"{self.popen.args!r} ended after {self._unread!r}")
            self._unread += more
        first, _, self._unread = self._unread.partition(b"\n")
        return first.decode(errors="replace")

    def line_is_ready(self) -> bool:
        assert self.popen.stdout
        return b"\n" in self._unread or bool(select.select([self.popen.stdout], [], [], 0)[0])

    def line_with(self, text: str, deadline: float = DEADLINE) -> str:
        while text not in (found := self.line(deadline)):
            pass
        return found

    def let_it_talk(self) -> None:
        """Makes room for a megabyte of output that nobody reads."""
        assert self.popen.stdout
        fcntl.fcntl(self.popen.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)

    def send(self, number: int) -> None:
        self.popen.send_signal(number)

    def finish(self) -> dict[str, int]:
        """Asks a workload to end, and gives the counts that it prints."""
        self.send(signal.SIGTERM)
        return counts_in(self.line_with("="))

    def __exit__(self, *_: object) -> None:
        if self.popen.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.kill()
        self.popen.wait(DEADLINE)
        for stream in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if stream:
                stream.close()


@contextlib.contextmanager
def workload(program: "str | Path", *arguments: object, prefix: tuple[object, ...] = (), **options: Any) -> Iterator[Process]:
    with Process(*prefix, built(program) if isinstance(program, str) else program, *arguments, **options) as process:
        process.line_with("ready")
        yield process


@contextlib.contextmanager
def gdbserver(*arguments: object, options: tuple[str, ...] = (), prefix: tuple[object, ...] = (),
              program: object = "gdbserver") -> Iterator[tuple[str, Process]]:
    """Gives its address on the loopback interface."""
    confined = ("env", f"LD_PRELOAD={built('libloopback_only.so')}", program)
    with Process(*prefix, *confined, *options, "127.0.0.1:0", *arguments, merge_errors=True) as server:
        port = server.line_with("Listening on port").split()[-1]
        server.let_it_talk()  # It writes a few lines for each connection.
        yield f"127.0.0.1:{port}", server


def pmp(*arguments: object, status: Optional[int] = 0, deadline: float = 300, prefix: tuple[str, ...] = (),
        program: Path = PMP, **options: Any) -> "subprocess.CompletedProcess[str]":
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run([str(word) for word in (*prefix, program, *arguments)], stderr=subprocess.PIPE, encoding="utf-8",
                            timeout=deadline, **options)
    if status is not None and result.returncode != status:
        raise AssertionError(f"pmp ended with {result.returncode}, not {status}:\n{result.stderr}")
    return result


def profile(command: str, *arguments: object, **options: Any) -> Json:
    return dict(json.loads(pmp(command, "-f", "json", *arguments, **options).stdout))


def thread_states(pid: int) -> list[tuple[str, int]]:
    """The state letter and the tracer of each thread."""
    states = []
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(OSError):
            fields = dict(line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line)
            states.append((fields["State"][0], int(fields["TracerPid"])))
    return states


def is_running(pid: int) -> bool:
    states = [state for state, _ in thread_states(pid)]
    return bool(set(states) & set("RSD")) and not set(states) & set("tT")


def is_free(pid: int) -> bool:
    return is_running(pid) and not any(tracer for _, tracer in thread_states(pid))
