"""How long one sample holds the target, as the target itself measures it."""

import bisect
import signal
import statistics
import time
from dataclasses import dataclass
from typing import Callable, Optional

from bench.peers import resident_gdb
from harness.processes import Json, Process, built, gdbserver, profile, workload
from harness.proxy import Proxy

ROUNDS = 5
SAMPLES = 200
# Gaps that are closer than this are one interruption, and add up.
SAME_EVENT_NS = 150_000


@dataclass
class Run:
    samples: int
    report: Optional[Json] = None


@dataclass
class Watch:
    """What the target saw in a stretch of time."""

    seconds: float
    rounds: int
    events: list[int]


def watch(target: Process, action: Callable[[], Run]) -> tuple[Watch, Run]:
    target.send(signal.SIGUSR1)
    target.line()
    start = time.monotonic()
    run = action()
    target.send(signal.SIGUSR1)
    seconds = time.monotonic() - start
    rounds, *gaps = target.line().split()
    events: list[int] = []
    last_end = 0
    for begin, length in (map(int, gap.split(":")) for gap in gaps):
        if begin - last_end > SAME_EVENT_NS:
            events.append(0)
        events[-1] += length
        last_end = begin + length
    return Watch(seconds, int(rounds), sorted(events)), run


def unprofiled(seconds: float = 1) -> Run:
    time.sleep(seconds)
    return Run(0)


def median_hold(seen: Watch, quiet: Watch, samples: int) -> float:
    """In microseconds: the length that half of the samples exceed, after taking away what an unprofiled run has."""
    for index, length in enumerate(reversed(seen.events)):
        noise = (len(quiet.events) - bisect.bisect_left(quiet.events, length)) * seen.seconds / quiet.seconds
        if index + 1 - noise >= samples / 2:
            return length / 1000
    return float("nan")


def by_pmp(*arguments: object) -> Run:
    report = profile(str(arguments[0]), *arguments[1:], "-n", SAMPLES)
    return Run(report["stops"]["by_cause"]["sample"], report)


def by_bare_ptrace(pid: int) -> Run:
    with Process(built("bare_ptrace"), pid, SAMPLES, 99) as loop:
        assert loop.popen.wait() == 0
    return Run(SAMPLES)


def by_gdb(pid: int) -> Run:
    samples = 40
    with resident_gdb(f"-target-attach {pid}") as gdb:
        for _ in range(samples):
            gdb.sample(0.01)
    return Run(samples)


def through_gdbserver(pid: int, round_trip: float, method: str) -> Run:
    with gdbserver(options=("--multi",)) as (address, _), Proxy(address, round_trip) as proxy:
        return by_pmp("remote", proxy.address, "--pid", pid, "--stop", method, "--rate", 49, "--sysroot", "/")


def compare(target: Process, samplers: dict[str, Callable[[], Run]]) -> dict[str, float]:
    """Runs the samplers by turns, and prints the median over the rounds for each."""
    results: dict[str, list[tuple[float, Run]]] = {name: [] for name in samplers}
    for _ in range(ROUNDS):
        quiet, _ = watch(target, unprofiled)
        for name, sampler in samplers.items():
            seen, run = watch(target, sampler)
            results[name].append((median_hold(seen, quiet, run.samples), run))
    medians = {name: statistics.median(hold for hold, _ in runs) for name, runs in results.items()}
    for name, runs in results.items():
        line = f"  {name:34}{medians[name]:9.1f} µs"
        if reports := [run.report for _, run in runs if run.report]:
            tally = statistics.median(report["stops"]["hold_us"]["p50"] for report in reports)
            whole = sum(report["samples"]["complete"] for report in reports) / sum(report["samples"]["total"] for report in reports)
            line += f"    pmp's tally {tally:8.1f} µs, {whole:.1%} whole stacks"
        print(line, flush=True)
    return medians


def local() -> None:
    for title, prefix in (("free to move", ()), ("pinned to one CPU", ("taskset", "-c", "0"))):
        print(f"Local hold, median, 22 frames, target {title}")
        with workload("gaps", prefix=prefix) as target:
            hold = compare(target, {
                "bare ptrace loop": lambda: by_bare_ptrace(target.pid),
                "pmp": lambda: by_pmp("attach", target.pid),
                "resident gdb": lambda: by_gdb(target.pid),
            })
        print(f"  pmp / bare loop = {hold['pmp'] / hold['bare ptrace loop']:.2f}, gdb / pmp = {hold['resident gdb'] / hold['pmp']:.0f}\n")


def remote() -> None:
    print("Hold through gdbserver, median, 22 frames")
    with workload("gaps") as target:
        hold = compare(target, {
            "batch, no delay": lambda: through_gdbserver(target.pid, 0, "batch"),
            "batch, 20 ms round trip": lambda: through_gdbserver(target.pid, 0.02, "batch"),
            "one thread, no delay": lambda: through_gdbserver(target.pid, 0, "thread"),
        })
    print(f"  batch at 20 ms / with no delay = {hold['batch, 20 ms round trip'] / hold['batch, no delay']:.2f}\n")


def many_threads() -> None:
    print("One busy thread beside 1,000 parked ones, at 99 Hz")
    with workload("gaps", 22, 1000) as target:
        lost: dict[str, list[float]] = {"quiet": [], "cpu": [], "wall": []}
        rates: dict[str, list[float]] = {"cpu": [], "wall": []}
        for _ in range(ROUNDS):
            for mode, shares in lost.items():
                seen, run = watch(target, (lambda: unprofiled(3)) if mode == "quiet" else
                                  (lambda: Run(0, profile("attach", target.pid, "-d", 3, "--mode", mode))))
                shares.append(sum(seen.events) / 1e9 / seen.seconds)
                if run.report:
                    rates[mode].append(run.report["rate_hz"]["achieved"])
    for mode, achieved in rates.items():
        slowdown = statistics.median(lost[mode]) - statistics.median(lost["quiet"])
        print(f"  {mode} mode: {statistics.median(achieved):.1f} Hz, and the busy thread loses {slowdown:.2%} of its time")
    print()
