"""--locks and --stalls, on programs that time their own waits."""

import signal
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from harness.processes import DEADLINE, PMP, Json, Process, built, counts_in, gdbserver, profile, wait_for, workload


def holders_of(report: Json) -> dict[str, Json]:
    """Of targets/control.c's lock, by function."""
    return {holder["function"]: holder for holder in report["locks"][0]["holders"]}


def ways(pid: int) -> Iterator[tuple[str, tuple[object, ...]]]:
    yield "local", ("attach", pid)
    with gdbserver(options=("--multi",)) as (address, _):
        for stop in ("auto", "agent"):
            yield stop, ("remote", address, "--pid", pid, "--sysroot", "/", "--stop", stop)


def locks() -> None:
    print("Holders of the control loop's lock in 8 s, and the median hold with and without --locks")
    with workload("control") as target:
        for way, (command, *arguments) in ways(target.pid):
            holds: dict[bool, list[float]] = {False: [], True: []}
            for with_locks in (False, True) * 5:
                options = ("--locks",) if with_locks else ("--mode", "wall")
                holds[with_locks].append(profile(str(command), *arguments, "-d", 1, "-r", 500, *options)["stops"]["hold_us"]["p50"])
            print(f"  {way:6} hold {statistics.median(holds[True]) / statistics.median(holds[False]):.2f} times")
    for index in range(3):
        with workload("control") as target, tempfile.TemporaryDirectory() as folder:
            for way, arguments in (each for number, each in enumerate(ways(target.pid)) if number == index):
                recording = Path(folder) / "run.pmp"
                with Process(PMP, *arguments, "--locks", "-d", 8, "-o", recording, stderr=subprocess.DEVNULL) as profiler:
                    wait_for(recording.exists, "the run to begin")
                    target.send(signal.SIGUSR1)
                    profiler.popen.wait(DEADLINE)
                truth = target.finish()
                found = holders_of(profile("report", recording, "--locks", "--thread", "control"))
                total = truth["update_device"] + truth["clean_up_table"]
                print(f"  {way:6} " + "; ".join(f"{name} {truth[name] / total:.1%}, said {found[name]['share']:.1%} "
                                                f"({found[name]['run_low']:.0%} to {found[name]['run_high']:.0%})" for name in ("update_device", "clean_up_table"))
                      + "".join(f"; {name} {each['share']:.1%}" for name, each in found.items() if name not in truth))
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
