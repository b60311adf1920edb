"""Reads what targets/gaps.c has measured of its own holds."""

import bisect
import signal
import statistics
import time
from dataclasses import dataclass
from typing import Callable, Optional

from harness.processes import Json, Process

# To put before the command, for a loop that makes a system call in each round.
WITH_SYSCALLS = ("env", "GAPS_SYSCALLS=1")
KINDS: dict[str, tuple[str, ...]] = {"without system calls": (), "with system calls": WITH_SYSCALLS}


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
    stops: list[int]  # Those of the events in which it was stopped.

    @property
    def lost_share(self) -> float:
        return sum(self.events) / 1e9 / self.seconds

    def __add__(self, other: "Watch") -> "Watch":
        return Watch(self.seconds + other.seconds, self.rounds + other.rounds, sorted(self.events + other.events), sorted(self.stops + other.stops))


NOTHING = Watch(0, 0, [], [])


@dataclass
class Hold:
    """In microseconds."""

    median: float
    p99: float
    tally: float = 0


Sampler = Callable[[], Run]


def watch(target: Process, action: Sampler) -> tuple[Watch, Run]:
    target.send(signal.SIGUSR1)
    target.line()
    start = time.monotonic()
    run = action()
    target.send(signal.SIGUSR1)
    seconds = time.monotonic() - start
    rounds, *events = target.line().split()
    stops = [int(event[1:]) for event in events if event.startswith("s")]
    return Watch(seconds, int(rounds), sorted(int(event.lstrip("s")) for event in events), sorted(stops)), run


def unprofiled(seconds: float = 1) -> Run:
    time.sleep(seconds)
    return Run(0)


def hold_at(quantile: float, seen: Watch, quiet: Watch, samples: int) -> float:
    """In microseconds. The target knows its stops from noise. Of perf's interrupts, what an unprofiled run has is taken away."""
    if len(seen.stops) >= samples / 2:
        # The longest count: a peer may add short stops of its own at the start.
        return seen.stops[-1 - int(min(samples, len(seen.stops)) * (1 - quantile))] / 1000
    for index, length in enumerate(reversed(seen.events)):
        noise = (len(quiet.events) - bisect.bisect_left(quiet.events, length)) * seen.seconds / quiet.seconds
        if index + 1 - noise >= samples * (1 - quantile):
            return length / 1000
    return float("nan")


def usual_hold(report: Json) -> float:
    """The median in microseconds. Where replies arrive in bunches, pmp gives only the mean."""
    return float(report["stops"]["hold_us"]["p50"] or report["stops"]["hold_us"]["mean"])


def whole_share(reports: list[Json]) -> float:
    return float(sum(each["samples"]["complete"] for each in reports) / sum(each["samples"]["total"] + each["samples"]["lost"] for each in reports))


def compare(target: Process, samplers: dict[str, Sampler], rounds: int = 5) -> dict[str, Hold]:
    """Runs the samplers by turns, and prints the median over the rounds for each."""
    quiet = NOTHING
    results: dict[str, list[tuple[Watch, Run]]] = {name: [] for name in samplers}
    for _ in range(rounds):
        quiet += watch(target, unprofiled)[0]
        for name, sampler in samplers.items():
            results[name].append(watch(target, sampler))
    holds = {}
    for name, runs in results.items():
        holds[name] = hold = Hold(*(statistics.median(hold_at(quantile, seen, quiet, run.samples) for seen, run in runs) for quantile in (0.5, 0.99)))
        line = f"  {name:32}{hold.median:11,.1f} µs"
        line += f"   p99 {hold.p99:8,.1f}" if runs[0][1].samples >= 100 else ""
        if reports := [run.report for _, run in runs if run.report]:
            hold.tally = statistics.median(map(usual_hold, reports))
            rate = statistics.median(report["rate_hz"]["achieved"] for report in reports)
            line += f"   tally {hold.tally:8,.1f} ({hold.tally / hold.median:.2f}×), {rate:.1f} Hz, {whole_share(reports):.1%} whole"
        print(line, flush=True)
    return holds
