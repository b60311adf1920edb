"""Whether the numbers are right on real processes, and how reports scale."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

from bench import peers
from bench.holds import on_cpus
from harness.processes import DEADLINE, PMP, Json, Process, built, gdbserver, pmp, profile, workload


def total_of(report: Json, name: str) -> Json:
    nothing = {"share": 0, "low": 0, "high": 0}
    return next((dict(row["total"]) for row in report["rows"] if row["name"] == name), nothing)


def kernel_share(report: Json) -> float:
    """Of the two halves that targets/syscalls.c times; reading the clock is in neither."""
    kernel, user = (float(total_of(report, name)["share"]) for name in ("in_kernel", "in_user"))
    return kernel / (kernel + user)


def periodic_job() -> None:
    runs = 100
    print(f"A job that takes 1 ms of every 10 ms, sampled at 100 Hz for 1.5 s, {runs} times")
    with workload("periodic") as target:
        found = [total_of(profile("attach", target.pid, "-r", 100, "-d", 1.5), "job") for _ in range(runs)]
    covered = sum(estimate["low"] <= 0.1 <= estimate["high"] for estimate in found)
    print(f"  mean share {sum(estimate['share'] for estimate in found) / runs:.2%}, and {covered} of {runs} intervals cover 10%\n")


def own_run() -> None:
    """The program times its own functions, so each run has its own truth."""
    runs = 100
    print(f"targets/inventory.cpp, with two phases and two threads, sampled at 500 Hz for 0.6 s of CPU time, {runs} times")
    found: dict[str, list[tuple[float, Json]]] = {}
    for _ in range(runs):
        result = pmp("run", "-r", 500, "--own", "-f", "json", "--", built("inventory"), 600)
        shares = {row["short_name"]: row["self"] for row in json.loads(result.stdout)["rows"]}
        for name, truth in re.findall(r"^measured (\w+) ([\d.]+)", result.stderr, re.MULTILINE):
            found.setdefault(name, []).append((float(truth), shares[name]))
    for name, pairs in found.items():
        mean = sum(truth for truth, _ in pairs) / runs
        own = sum(share["run_low"] <= truth <= share["run_high"] for truth, share in pairs)
        other = sum(share["low"] <= mean <= share["high"] for _, share in pairs)
        half_width = sum(share["run_high"] - share["run_low"] for _, share in pairs) / runs / 2
        print(f"  {name:16} measured {mean:5.1%}, sampled {sum(share['share'] for _, share in pairs) / runs:5.1%} ±{half_width:.1%};"
              f" {own} cover their own run, and {other} of the wider ones the mean of all")
    print()


def bias() -> None:
    """The program times its own halves, so each run has its own truth."""
    def by_perf(pid: int) -> tuple[float, int]:
        stacks = peers.perf_stacks(pid, 4, 997)
        kernel, user = (sum(name in stack for stack in stacks) for name in ("in_kernel", "in_user"))
        return kernel / (kernel + user), len(stacks)

    def by_pmp(*target: object) -> tuple[float, int]:
        report = profile(str(target[0]), *target[1:], "-r", 500, "-d", 6)
        return kernel_share(report), report["samples"]["total"]

    def through_gdbserver(pid: int, cpus: set[int]) -> tuple[float, int]:
        with on_cpus(cpus), gdbserver(options=("--multi",), prefix=("chrt", "-f", "1")) as (address, _):
            return by_pmp("remote", address, "--pid", pid, "--sysroot", "/")

    one_core = ("taskset", "-c", "0")
    samplers: dict[str, tuple[tuple[object, ...], Callable[[int], tuple[float, int]]]] = {
        "perf": ((), by_perf),
        "pmp attach": ((), lambda pid: by_pmp("attach", pid)),
        "pmp remote, one core": (one_core, lambda pid: through_gdbserver(pid, {0})),
        "pmp remote, two cores": ((), lambda pid: through_gdbserver(pid, {0, 1})),
    }
    for threads in (1, 2, 6):
        print(f"The share of system calls in a program that spends about half its time in them, {threads} busy threads")
        for name, (prefix, sampler) in samplers.items():
            with workload("syscalls", threads, prefix=prefix) as target:
                share, samples = sampler(target.pid)
                print(f"  {name:24}{share:7.1%} of {samples:6,} samples; true {target.finish()['kernel_ppm'] / 1e6:.1%}", flush=True)
    print()


def scale() -> None:
    print("pmp report on a recording with 300 functions and 20,000 distinct stacks")
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.pmp"
        for samples in (1_000_000, 10_000_000):
            subprocess.run([built("simulate"), "recording", str(samples), path], check=True)
            start = time.monotonic()
            with subprocess.Popen([PMP, "report", path], stdout=subprocess.DEVNULL) as report:
                _, status, usage = os.wait4(report.pid, 0)
            assert status == 0
            seconds.append(time.monotonic() - start)
            print(f"  {samples:>10,} samples: {seconds[-1]:.2f} s, {usage.ru_maxrss / 1024:.0f} MB, "
                  f"{path.stat().st_size / samples:.1f} bytes a sample")
    print(f"  ten times the samples take {seconds[1] / seconds[0]:.1f} times as long\n")


def crowd() -> None:
    with workload("crowd", 999, 0) as target, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.pmp"
        with Process(PMP, "attach", target.pid, "-o", path, stderr=subprocess.DEVNULL) as profiler:
            time.sleep(26)  # Among so many, pmp needs several seconds to start.
            target.send(signal.SIGKILL)  # Beside it, the report would take long.
            profiler.popen.wait(DEADLINE)
        report = profile("report", path)
        samples = pmp("report", path, "-f", "jsonl", "--from", 5, "--to", 15).stdout.splitlines()
    ticks = [json.loads(sample)["tick"] for sample in samples]
    print(f"From 5 s to 15 s, {len(samples) / 10:.0f} samples a second, at {(max(ticks) - min(ticks)) / 10:.0f} Hz")
    print(f"1,000 busy threads: {report['rate_hz']['achieved']:.0f} Hz at an overhead of {report['stops']['overhead_share']:.1%}; "
          f"{report['samples']['unsampled_s'] / report['samples']['cpu_s']:.1%} of their CPU time has no sample\n")
