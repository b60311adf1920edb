"""Whether the numbers are right on real processes, and how reports scale."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness.processes import PMP, Json, built, profile, workload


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


def syscall_share() -> None:
    print("A program that spends half its time in system calls, 5,000 samples")
    with workload("syscalls") as target:
        report = profile("attach", target.pid, "-r", 1000, "-n", 5000)
        print(f"  true {target.finish()['kernel_ppm'] / 1e6:.1%}, pmp {kernel_share(report):.1%}\n")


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
