"""How the hold and pmp's own cost grow with the target."""

import shutil
import tempfile
from pathlib import Path

from bench.costs import measured_run
from bench.gaps import Run, hold_at, unprofiled, watch, whole_share
from harness.processes import built, workload


def measure(title: str, *shape: object, mode: str = "cpu", shares_core: bool = False) -> None:
    costs: list[float] = []

    def sample() -> Run:
        report, cpu, memory = measured_run("attach", target.pid, "-d", 4, "--mode", mode)
        costs.extend((cpu, memory))
        return Run(report["stops"]["count"], report)

    with workload("gaps", *shape) as target:
        if shares_core:
            by_target, run = "-", sample()
        else:
            quiet = watch(target, lambda: unprofiled(1.5))[0]
            seen, run = watch(target, sample)
            by_target = f"{hold_at(0.5, seen, quiet, run.samples):.0f} µs, {seen.lost_share - quiet.lost_share:.2%}"
    assert run.report
    print(f"  {title:30}{by_target:>16}{run.report['stops']['hold_us']['p50']:7.0f} µs{run.report['rate_hz']['achieved']:7.1f} Hz"
          f"{run.report['samples']['total'] / run.report['duration_s']:11,.0f}"
          f"{costs[0]:8.1%}{costs[1]:5.0f} MB{whole_share([run.report]):8.1%}", flush=True)


def growth() -> None:
    print(f"At 99 Hz for 4 s{'hold, time lost':>32}{'tally':>10}{'rate':>10}{'samples/s':>11}{'CPU':>8}{'memory':>8}{'whole':>8}")
    for depth in (10, 100, 1000):
        measure(f"{depth} frames", depth)
    for parked in (10, 100, 1000):
        measure(f"{parked} parked threads", 22, parked)
    measure("1000 parked threads, wall mode", 22, 1000, mode="wall")
    for busy in (10, 100, 1000):
        measure(f"{busy} busy threads", 22, 0, busy - 1, shares_core=True)
    with tempfile.TemporaryDirectory() as folder:
        libraries = [shutil.copy(built("libalpha.so"), Path(folder) / f"lib{i}.so") for i in range(1000)]
        for count in (100, 1000):
            measure(f"{count} libraries", 22, 0, 0, 0, *libraries[:count])
    print()
