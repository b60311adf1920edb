"""--locks and --stalls, on programs that time their own waits."""

import contextlib
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from bench.gaps import usual_hold
from harness.processes import DEADLINE, PMP, Process, built, counts_in, gdbserver, profile, wait_for, workload


@contextlib.contextmanager
def reaching(way: str, pid: int) -> Iterator[tuple[object, ...]]:
    with gdbserver(options=("--multi",)) as (address, _):
        yield ("attach", pid) if way == "local" else ("remote", address, "--pid", pid, "--sysroot", "/", "--stop", way)


def locks() -> None:
    print("The median hold with --locks against --mode wall, and the holders of a control loop's lock in 8 s")
    for way in ("local", "auto", "agent"):
        with workload("control") as target, reaching(way, target.pid) as (command, *arguments), tempfile.TemporaryDirectory() as folder:
            holds: dict[str, list[float]] = {"--locks": [], "--mode=wall": []}
            for option in list(holds) * 5:
                holds[option].append(usual_hold(profile(str(command), *arguments, "-d", 1, "-r", 500, option)))
            recording = Path(folder) / "run.pmp"
            with Process(PMP, command, *arguments, "--locks", "-d", 8, "-o", recording, stderr=subprocess.DEVNULL) as profiler:
                wait_for(recording.exists, "the run to begin")
                target.send(signal.SIGUSR1)
                profiler.popen.wait(DEADLINE)
            truth = target.finish()
            holders = profile("report", recording, "--locks", "--thread", "control")["locks"][0]["holders"]
        print(f"  {way}: hold {statistics.median(holds['--locks']) / statistics.median(holds['--mode=wall']):.2f} times")
        for each in holders:
            print(f"    {each['function']:18} {each['share']:5.1%} ({each['run_low']:.0%} to {each['run_high']:.0%}), "
                  f"truly {truth.get(each['function'], 0) / (truth['update_device'] + truth['clean_up_table']):.1%}")
    print()


def stalls(runs: int = 20) -> None:
    """The programs are light, so they run side by side."""
    found = planted = alarms = 0
    for _ in range(runs // 4):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder) / f"{index}.pmp" for index in range(8)]
            programs = [Process(PMP, "run", "--mode", "wall", "-o", path, "--", built("stalling"), 5, 50 * (index % 2), stderr=subprocess.DEVNULL)
                        for index, path in enumerate(paths)]
            for path, program in zip(paths, programs):
                with program:
                    count = counts_in(program.line_with("="))["stalls"]
                    program.popen.wait(DEADLINE)
                functions = [each["function"] for each in profile("report", path, "--stalls", "--limit", 0)["stalls"]]
                planted += count
                found += min(functions.count("flush_log") + functions.count("rebuild_index"), count)
                alarms += count == 0 and bool(functions)
    print(f"At 99 Hz, {found} of {planted} stalls of 50 ms were found with their function, and {alarms} of {runs} steady runs had one\n")
