"""How long one sample holds the target, as the target itself measures it, beside the floors and the peers."""

import contextlib
import os
from pathlib import Path
from typing import Callable, Iterator

from bench import floors, peers, plot
from bench.gaps import WITH_SYSCALLS, Hold, Run, Sampler, compare
from harness.processes import PMP, Process, built, gdbserver, profile, workload

SAMPLES = 300
RATE = 99
# The "board" is one core, which gdbserver shares with the program. The host has the other.
BOARD, HOST = {0}, {1}


@contextlib.contextmanager
def on_cpus(cpus: set[int]) -> Iterator[None]:
    """For the processes that are started meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def by_pmp(*arguments: object, samples: int = SAMPLES, program: Path = PMP) -> Run:
    report = profile(str(arguments[0]), *arguments[1:], "-n", samples, "--rate", RATE, program=program)
    return Run(report["stops"]["by_cause"]["sample"], report)


def over_link(round_trip_ms: int, client: Callable[[str], Run], board: set[int] = BOARD) -> Sampler:
    def run() -> Run:
        with contextlib.ExitStack() as stack:
            with on_cpus(board):
                address, _ = stack.enter_context(gdbserver(options=("--multi",), prefix=("chrt", "-f", "1")))
            stack.enter_context(on_cpus(HOST))
            line = stack.enter_context(Process("chrt", "-f", 1, built("delay_line"), address.rpartition(":")[2], round_trip_ms * 1000))
            result = client(f"127.0.0.1:{line.line()}")
        return result

    return run


def remote_pmp(pid: int, method: str, samples: int = SAMPLES, program: Path = PMP) -> Callable[[str], Run]:
    return lambda address: by_pmp("remote", address, "--pid", pid, "--stop", method, "--sysroot", "/", samples=samples, program=program)


def bare_and_pmp(pid: int) -> dict[str, Sampler]:
    samples = 2 * SAMPLES
    return {"bare ptrace loop": lambda: floors.by_bare_ptrace(pid, samples, RATE), "pmp": lambda: by_pmp("attach", pid, samples=samples)}


def against_the_floor(hold: dict[str, Hold]) -> str:
    ours, floor = hold["pmp"], hold["bare ptrace loop"]
    return f"  pmp / bare loop = {ours.median / floor.median:.2f}, at p99 {ours.p99 / floor.p99:.2f}"


def local() -> dict[str, Hold]:
    print("Local hold, median, 22 frames")
    with workload("gaps") as target:
        hold = compare(target, bare_and_pmp(target.pid) | {
            "perf record": lambda: peers.by_perf(target.pid, 2000, 997),
            "eu-stack": lambda: peers.by_command(("eu-stack", "-p", target.pid), 20),
            "resident gdb": lambda: peers.by_resident_gdb(30, f"-target-attach {target.pid}"),
            "gdb for each sample": lambda: peers.by_command(("gdb", "-nx", "-batch", "-ex", "bt", "-p", target.pid), 2),
        }, 3)
    print(against_the_floor(hold))
    print("  " + ", ".join(f"{name} / pmp = {hold[name].median / hold['pmp'].median:.1f}" for name in ("perf record", "eu-stack", "resident gdb")) + "\n")
    return hold


def with_system_calls() -> None:
    """There the bare loop is biased, and pmp has a timer on the target's CPU pick the moment."""
    for title, cpus in (("with a CPU to spare", BOARD | HOST), ("all on one CPU", BOARD)):
        print(f"Local hold, median, 22 frames, of a program that makes system calls, {title}")
        with on_cpus(cpus), workload("gaps", prefix=WITH_SYSCALLS) as target:
            print(against_the_floor(compare(target, bare_and_pmp(target.pid), 3)) + "\n")


def remote() -> dict[str, Hold]:
    print("Hold through gdbserver, median, 22 frames")
    with workload("gaps", prefix=("taskset", "-c", "0")) as target:
        def gdb(samples: int) -> Callable[[str], Run]:
            setup = ("-gdb-set sysroot /", f"-file-exec-and-symbols {built('gaps')}")
            return lambda address: peers.by_resident_gdb(samples, *setup, f"-target-select extended-remote {address}", f"-target-attach {target.pid}")

        hold = compare(target, {
            "bare batch loop, no delay": over_link(0, lambda address: floors.by_bare_batch(address, target.pid, 200, RATE, True)),
            "bare batch loop without AVX": over_link(0, lambda address: floors.by_bare_batch(address, target.pid, 200, RATE, False)),
            **{f"pmp, {ms} ms round trip": over_link(ms, remote_pmp(target.pid, "batch", 200)) for ms in (0, 2, 20)},
            "resident gdb, no delay": over_link(0, gdb(20)),
        }, 5) | compare(target, {"resident gdb, 20 ms round trip": over_link(20, gdb(15))}, 1)
    ours = hold["pmp, 20 ms round trip"].median
    print(f"  at 20 ms: pmp / bare loop with no delay = {ours / hold['bare batch loop, no delay'].median:.2f}, "
          f"and without AVX {ours / hold['bare batch loop without AVX'].median:.2f}; gdb / pmp = {hold['resident gdb, 20 ms round trip'].median / ours:.0f}\n")
    return hold


def daemon() -> None:
    print("A daemon with one thread in epoll_wait and two busy ones, through gdbserver: the hold of the one that measures")
    with workload("gaps", 22, 0, 1, 1, prefix=("taskset", "-c", "0")) as target:
        # On the same core, the other busy thread's time slices would drown the holds.
        other = sorted(int(path.name) for path in Path(f"/proc/{target.pid}/task").iterdir())[1]
        os.sched_setaffinity(other, HOST)
        os.sched_setscheduler(other, os.SCHED_IDLE, os.sched_param(0))

        def sampler(method: str, samples: int) -> Callable[[str], Run]:
            def run(address: str) -> Run:
                report = remote_pmp(target.pid, method, samples)(address).report
                assert report
                interrupted[method] += report["stops"]["calls"]["interrupted"]
                own = next(thread for thread in report["threads"] if thread["tid"] == target.pid)
                return Run(own["stops"]["count"], report)

            return run

        interrupted = {"auto": 0, "batch": 0}
        compare(target, {f"--stop {method}, {ms} ms round trip": over_link(ms, sampler(method, 60 if ms == 20 else 200))
                         for method, ms in (("auto", 0), ("auto", 2), ("auto", 20), ("batch", 20))}, 3)
    print(f"  calls interrupted by samples: {interrupted['auto']} with auto, {interrupted['batch']} with batch\n")


def side_by_side() -> None:
    """Both tables, and holds.svg in the current directory."""
    groups = {"On this machine": local(), "Through gdbserver": remote()}
    Path("holds.svg").write_text(plot.dots({title: {name: hold.median for name, hold in holds.items()} for title, holds in groups.items()}))
