"""Whether stops change the results of system calls, and whether pmp reports each change."""

import itertools
import os
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from harness.board import COMPILERS, Board, boot, compile_program
from harness.processes import PMP, Json, built, profile, workload

# Without capabilities, root can't read kernel stacks, and is in this like any other user.
WITHOUT_ROOT = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()
# A stop leaves these as they are, or pmp undoes what it did.
SLEEPS = ("select", "ppoll", "sleep_until", "poll", "nanosleep", "futex", "epoll_wait", "sigtimedwait", "semtimedop", "recv_timeout", "io_getevents")
UNCHANGED = ("file", "mmap", "pipe", "to_the_end", "no_wait", "getrandom", "urandom", "zero")
# A stop inside one of these can't be undone.
TRANSFERS = ("write", "send", "sendmsg", "waitall", "recvmmsg", "sendfile", "copy_range", "io_uring")


@dataclass
class Trial:
    """The threads of tests/programs/each_call.c are named after their calls."""

    counts: dict[str, int]
    report: Json

    @property
    def stops(self) -> int:
        return int(self.report["stops"]["by_cause"]["sample"])

    @property
    def differed(self) -> Counter[str]:
        return +Counter({key.removesuffix("_differed"): count for key, count in self.counts.items() if key.endswith("_differed")})

    @property
    def reported(self) -> Counter[str]:
        return sum((Counter({harm["thread"]: harm["count"]}) for harm in self.report["stops"]["harmed"]), Counter())

    @property
    def unreported(self) -> Counter[str]:
        return self.differed - self.reported


def stop_in_calls(calls: Sequence[str], *options: object, prefix: tuple[str, ...] = (), program: "str | Path" = "each_call") -> Trial:
    with workload(program, *calls, prefix=prefix) as target:
        report = profile("attach", target.pid, *options, prefix=prefix)
        return Trial(target.finish(), report)


def stop_on_board(board: Board, calls: Sequence[str], *options: object) -> Trial:
    with board.program(f"each_call {' '.join(calls)}") as pid:
        report = profile("remote", board.address, "--pid", pid, "--stop", "agent", "--timeout", 60, *options, deadline=900)
        return Trial(board.finish(pid), report)


def summarise(title: str, trials: Sequence[Trial]) -> None:
    def total(name: str) -> dict[str, int]:
        return dict(sum((getattr(trial, name) for trial in trials), Counter[str]()))

    restarted = sum(trial.report["stops"]["calls"]["restarted"] for trial in trials)
    print(f"  {title}: {sum(trial.stops for trial in trials):,} stops, {restarted:,} calls issued again")
    print("\n".join(f"    {name}: {total(name)}" for name in ("differed", "reported", "unreported")), flush=True)


def here() -> None:
    print(f"System calls under the stops of {PMP.name} attach, one kind at a time")
    calls = subprocess.check_output([built("each_call"), "--list"], text=True).split()
    for title, prefix, options in (("as root", (), ()), ("as a user", WITHOUT_ROOT, ()), ("with --accept-risk", (), ("--accept-risk",))):
        summarise(title, [stop_in_calls([call], "-r", "5khz", "-n", 2500, "-d", 2, *options, prefix=prefix) for call in calls])
    summarise("in a sandbox", [stop_in_calls(["--sandbox", call], "-r", "5khz", "-n", 2000, "-d", 2) for call in SLEEPS])
    print()


def on_board(arch: str, old: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = compile_program("each_call", Path(folder, "each_call"), "-static", compiler=COMPILERS[arch])
        with boot(arch, [program], old=old, cpus=1 if arch == "mipsel" else 2) as board:
            trials: list[Trial] = []
            groups = itertools.cycle((("--sandbox", *SLEEPS), UNCHANGED, TRANSFERS, SLEEPS))
            while sum(trial.stops for trial in trials) < 10_000 or len(trials) < 4:
                trials.append(stop_on_board(board, next(groups), "-r", 500, "-d", 10))
            summarise(f"{arch}, Linux {board.run('uname -r')}", trials)


def on_boards() -> None:
    print("System calls under the agent's stops, on boards with two CPUs (mipsel: one)")
    for arch, old in (("armhf", False), ("armhf", True), ("aarch64", False), ("mipsel", False)):
        on_board(arch, old)
    print()
