"""This build's holds beside those of another build of pmp, by turns in one run."""

from pathlib import Path
from typing import Callable

from bench.gaps import KINDS, Run, Sampler, compare
from bench.holds import BOARD, HOST, by_pmp, on_cpus, over_link, remote_pmp
from harness.processes import PMP, Process, workload


def against(other: Path) -> None:
    def both(title: str, target: Process, sampler: Callable[[Path], Sampler]) -> None:
        print(title)
        hold = compare(target, {"the other build": sampler(other), "this build": sampler(PMP)}, 5)
        print(f"  this / the other = {hold['this build'].median / hold['the other build'].median:.2f}\n")

    def locally(program: Path) -> Callable[[], Run]:
        return lambda: by_pmp("attach", target.pid, samples=150, program=program)

    for kind, cpus in (("without system calls", BOARD | HOST), ("with system calls", BOARD | HOST), ("with system calls", BOARD)):
        with on_cpus(cpus), workload("gaps", prefix=KINDS[kind]) as target:
            both(f"Local hold, median, {kind}, CPUs: {len(cpus)}", target, locally)
    with workload("gaps", prefix=("taskset", "-c", "0")) as target:
        for method in ("batch", "thread"):
            both(f"Through gdbserver, --stop {method}", target, lambda program: over_link(0, remote_pmp(target.pid, method, 100, program)))
