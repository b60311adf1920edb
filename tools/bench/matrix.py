"""pmp's shares and its account of its own cost, against what each kind of program measures itself."""

import contextlib
import functools
import itertools
import json
import math
import os
import re
import signal
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from bench.holds import BOARD, HOST, on_cpus
from harness.processes import PMP, Json, Process, built, counts_in, gdbserver, wait_for, workload
from harness.ssh import ssh_server

PROGRAMS = ("busy", "bursts", "daemon", "pool 4 1500", "pool 50 1500", "pool 200 150", "churn", "syscalls")
LARGE_POOLS = ("pool 50", "pool 200")
WAYS = ("local", "batch", "thread", "agent")
# The arguments of delay_line.c.
LINKS = {"ideal": (), "bunching": (0, 0, 2000), "jitter": (4000, 3000), "1 Mbit/s": (2000, 0, 0, 1000), "ssh": ()}
BUDGET = 0.1
SECONDS = 3
EXCUSES = {"unseen-time", "syscall-bias", "late-stops"}
MOST_RUNS = 16
FEWEST_DRIFTS = 3
CONTROLS = 20
# Long enough for the slowest start and the run after it.
CONTROL_SECONDS = 15
# The program can't tell what the host of a virtual machine takes from it from what pmp takes.
MOST_STOLEN = 0.03


def tolerance(lost: float) -> float:
    """How far the reported cost may be from the true one."""
    return max(0.3 * lost, 0.01)


def stolen_seconds() -> float:
    """For how long the host has kept this machine's CPUs from running, in all."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


@dataclass
class Run:
    """One run, and its truth."""

    name: str
    way: str
    report: Json
    lost: float  # The share of its work that the program lost.
    job_share: float
    drift: float | None  # By how much the program's pace differed between before and after the run, if both count.
    stolen: float  # The share of one CPU that the host took in that time.
    seconds: range  # Those that the run covered, counted from when the pace before it was taken.

    @property
    def overhead(self) -> float:
        return float(self.report["stops"]["overhead_share"])

    @property
    def warnings(self) -> set[str]:
        return {warning["code"] for warning in self.report["warnings"]}

    @property
    def job(self) -> Json:
        # A function without samples has no row, and its interval is that of any share of 0.
        rows = self.report["rows"]
        high = 1 - max((row["total"]["run_low"] for row in rows if row["total"]["share"] == 1), default=0)
        return next((dict(row["total"]) for row in rows if row["name"] == "job"), {"share": 0, "run_low": 0, "run_high": high})

    def covers(self) -> bool:
        return bool(self.job["run_low"] <= self.job_share <= self.job["run_high"])

    def knows_its_cost(self) -> bool:
        return abs(self.overhead - self.lost) <= tolerance(self.lost)

    def keeps_budget_or_says_why(self) -> bool:
        return self.lost <= 1.5 * BUDGET or "intrusive" in self.warnings

    def __str__(self) -> str:
        stops = self.report["stops"]
        drift = "" if self.drift is None else f"drift {self.drift:4.1%}"
        return (f"{self.name:42} {self.report['rate_hz']['achieved']:3.0f} Hz  {drift:10}  stolen {self.stolen:4.1%}  "
                f"lost {self.lost:5.1%}, said {self.overhead:5.1%}"
                f"{' ' if self.knows_its_cost() else '!'}{' ' if self.keeps_budget_or_says_why() else '$'}"
                f"(held {stops['held_share']:5.1%}, stub {stops.get('stub_cpu_share', 0):5.1%})  job {self.job_share:5.1%}, said {self.job['share']:5.1%} "
                f"({self.job['run_low']:4.0%} to {self.job['run_high']:4.0%}){' ' if self.covers() else '!'} "
                + " ".join(sorted(self.warnings & (EXCUSES | {"intrusive"}))))


@contextlib.contextmanager
def reaching(link: str, cpus: set[int]) -> Iterator[tuple[object, ...]]:
    """Gives the arguments with which pmp gets to a gdbserver on `cpus`."""
    with contextlib.ExitStack() as stack:
        with on_cpus(cpus):
            if link == "ssh":
                address, client = stack.enter_context(ssh_server(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
            else:
                address, _ = stack.enter_context(gdbserver(options=("--multi",)))
        if LINKS[link]:
            with on_cpus(HOST):
                line = stack.enter_context(Process(built("delay_line"), address.rpartition(":")[2], *LINKS[link]))
            # A real link does not have to wait for the program's CPU.
            with contextlib.suppress(PermissionError):
                os.sched_setscheduler(line.pid, os.SCHED_FIFO, os.sched_param(1))
            address = "127.0.0.1:" + line.line()
        yield (address, "--ssh", client) if link == "ssh" else (address,)


def has_lasting_placement(name: str, cores: int) -> bool:
    """Whether the program's pace depends on which CPU its workers wake up on. Linux leaves them there for many seconds."""
    return cores > 1 and name.startswith(LARGE_POOLS)


def age_for(name: str, cores: int) -> int:
    """On several cores, pmp goes by how long threads have waited for a CPU in their lives. Its own start must not be much of that."""
    return 5 if cores > 1 and name.startswith(("daemon", "pool")) else 1


class Program(contextlib.ExitStack):
    """A kind of program in mix.c, running, with its pace over `age` seconds in which nothing profiles it."""

    def __init__(self, name: str, cores: int, age: float = 1) -> None:
        super().__init__()
        self.name, self.cores, self.age = name, cores, age
        self.cpus = BOARD if cores == 1 else BOARD | HOST
        with on_cpus(self.cpus):
            self.process = self.enter_context(workload("mix", *name.split()))
        self.counts_over(0.3)
        self.began, self.stolen_before = time.monotonic(), stolen_seconds()
        self.pace_before = pace_of(self.counts_over(age))

    def stolen_share(self) -> float:
        return (stolen_seconds() - self.stolen_before) / (time.monotonic() - self.began)

    def counts_over(self, seconds: float) -> dict[str, int]:
        for wait in (0, seconds):
            time.sleep(wait)
            self.process.send(signal.SIGUSR1)
            line = self.process.line()
        return counts_in(line)


def pace_of(counts: dict[str, int]) -> float:
    return counts["work"] / counts["time"]


def measure(program: Program, way: str, link: str, seconds: float = SECONDS, options: tuple[object, ...] = ()) -> Run:
    """The truth is taken from when the recording begins, so the upload of the agent and the report are not in it."""
    pid, called_at = program.process.pid, time.monotonic()
    with contextlib.ExitStack() as stack:
        command: tuple[object, ...] = ("attach", pid)
        if way != "local":
            command = ("remote", *stack.enter_context(reaching(link, program.cpus)), "--pid", pid, "--stop", way, "--sysroot", "/")
        output = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "report.json"
        recording = output.with_suffix(".pmp")
        messages = stack.enter_context(output.with_suffix(".log").open("w"))
        with on_cpus(program.cpus if way == "local" else HOST):
            profiler = stack.enter_context(Process(PMP, *command, *options, "-d", seconds, "-o", output, "-o", recording, stderr=messages))
        wait_for(lambda: profiler.popen.poll() is not None or (recording.exists() and recording.stat().st_size > 0), "the run to begin")
        first_second = round(time.monotonic() - called_at)
        profiled = program.counts_over(seconds)
        assert profiler.popen.wait(60) == 0, Path(messages.name).read_text()
        report = json.loads(output.read_text())
    pace, drift = program.pace_before, None
    # Otherwise the pace after the run would still show a part of its cost.
    if not has_lasting_placement(program.name, program.cores):
        pace_after = pace_of(program.counts_over(1))
        pace = (program.age * program.pace_before + pace_after) / (program.age + 1)
        drift = abs(pace_after - program.pace_before) / pace
    name = f"{program.name}, {way}{'' if way == 'local' else ', ' + link}, {program.cores} core{'s' * (program.cores - 1)}"
    return Run(name, way, report, 1 - pace_of(profiled) / pace, profiled["job"] / profiled["cpu"], drift, program.stolen_share(),
               range(first_second, first_second + math.ceil(seconds)))


class Drifts:
    """The error of a truth that comes from the pace before and after a run. The differences between the two show it."""

    def __init__(self, age: int) -> None:
        self.age = age
        self.drifts: list[float] = []

    def note(self, run: Run) -> None:
        self.drifts.append(run.drift or 0)

    def bias(self, run: Run) -> float:
        return 0

    def error_of_mean(self, runs: list[Run]) -> float:
        if len(self.drifts) < FEWEST_DRIFTS:
            return math.inf
        of_one_second = math.hypot(*self.drifts) / math.sqrt((1 / self.age + 1) * len(self.drifts))
        # The pace varies in the run's own seconds as it does in those that it is set against.
        return of_one_second * math.sqrt((1 / (self.age + 1) + 1 / len(runs[0].seconds)) / len(runs))


class Controls:
    """The error of a truth that comes from the pace before a run alone. Runs with no profiler show it.

    The pace changes with a program's age, so a run is set against the same seconds of theirs.
    """

    def __init__(self, name: str, cores: int) -> None:
        runs = []
        for _ in range(CONTROLS):
            with Program(name, cores, age_for(name, cores)) as program:
                losses = [1 - pace_of(program.counts_over(1)) / program.pace_before for _ in range(CONTROL_SECONDS)]
                runs.append((program.stolen_share(), losses))
        quiet = max(sum(stolen <= MOST_STOLEN for stolen, _ in runs), CONTROLS // 2)
        self.by_second = [losses for _, losses in sorted(runs)[:quiet]]
        for start in range(0, CONTROL_SECONDS, SECONDS):
            losses = self.losses_in(range(start, start + SECONDS))
            print(f"  {name}, {cores} cores, from second {start:2}: {len(losses)} runs with no profiler lose {statistics.fmean(losses):.1%}, "
                  f"with a standard deviation of {statistics.stdev(losses):.1%}", flush=True)

    def losses_in(self, seconds: range) -> list[float]:
        return [statistics.fmean(losses[min(second, CONTROL_SECONDS - 1)] for second in seconds) for losses in self.by_second]

    def note(self, run: Run) -> None:
        """A run with a profiler says nothing of it."""

    def bias(self, run: Run) -> float:
        return statistics.fmean(self.losses_in(run.seconds))

    def error_of_mean(self, runs: list[Run]) -> float:
        return statistics.stdev(self.losses_in(runs[0].seconds)) * math.sqrt(1 / len(runs) + 1 / len(self.by_second))


@functools.cache
def noise_of(name: str, cores: int) -> Drifts | Controls:
    """It is from all runs of this program on as many cores, as that of one run may be small by chance."""
    return Controls(name, cores) if has_lasting_placement(name, cores) else Drifts(age_for(name, cores))


class Cell:
    """As many runs of one kind as it takes to know the true cost well enough. What pmp reports has no say in how many."""

    def __init__(self, name: str, cores: int, way: str, link: str) -> None:
        self.noise = noise = noise_of(name, cores)
        # These have a tick or two a second. In a short run, the truth would depend on which of them it includes.
        is_slow = link == "1 Mbit/s" and way in ("batch", "thread") and name.startswith(LARGE_POOLS)
        tried: list[Run] = []
        self.runs: list[Run] = []
        while len(tried) < MOST_RUNS and (not self.runs or self.error_of_truth() > tolerance(self.lost()) / 3):
            with Program(name, cores, age_for(name, cores)) as program:
                tried.append(measure(program, way, link, 10 if is_slow else SECONDS))
            tried[-1].lost -= noise.bias(tried[-1])
            if tried[-1].stolen <= MOST_STOLEN:
                self.runs.append(tried[-1])
                noise.note(tried[-1])
        self.runs = self.runs or [min(tried, key=lambda run: run.stolen)]
        self.first = self.runs[0]

    def lost(self) -> float:
        return statistics.fmean(run.lost for run in self.runs)

    def overhead(self) -> float:
        return statistics.fmean(run.overhead for run in self.runs)

    def error_of_truth(self) -> float:
        """The standard error that comes from not knowing the pace which the program would have had."""
        return self.noise.error_of_mean(self.runs)

    def knows_its_cost(self) -> bool:
        return abs(self.overhead() - self.lost()) <= tolerance(self.lost())

    def __str__(self) -> str:
        if len(self.runs) == 1:
            return str(self.first)
        return (f"{self.first}\n{'mean of ' + str(len(self.runs)):>45} runs:  lost {self.lost():5.1%} ± {self.error_of_truth():.1%}, "
                f"said {self.overhead():5.1%}{'' if self.knows_its_cost() else '!'}")


def matrix() -> None:
    """PMP_BENCH_CELLS can give patterns that a cell's name must match, with commas between them."""
    wanted = [word for word in os.environ.get("PMP_BENCH_CELLS", "").split(",") if word]
    print(f"Each run has the default budget of {BUDGET:.0%}. ! marks a wrong figure, and $ a broken budget.")
    cells = []
    for name, cores, way, link in itertools.product(PROGRAMS, (1, 2), WAYS, LINKS):
        if (way != "local" or link == "ideal") and all(re.search(pattern, f"{name} {way} {link} {cores} core") for pattern in wanted):
            cells.append(Cell(name, cores, way, link))
            print(f"  {cells[-1]}", flush=True)
    for way in WAYS:
        own = [cell for cell in cells if cell.first.way == way]
        print(f"{way:7} of {len(own)} cells: the overhead is right in {sum(cell.knows_its_cost() for cell in own)} "
              f"({sum(cell.first.knows_its_cost() for cell in own)} by their first run alone; {sum(len(cell.runs) > 1 for cell in own)} had more), "
              f"the budget holds or is explained in every run of {sum(all(run.keeps_budget_or_says_why() for run in cell.runs) for cell in own)}, "
              f"the first run's interval covers in {sum(cell.first.covers() for cell in own)}, "
              f"and a warning of bias stands in {sum(bool(cell.first.warnings & EXCUSES) for cell in own)}; "
              f"the host disturbed every run of {sum(cell.first.stolen > MOST_STOLEN for cell in own)}")
    print()
