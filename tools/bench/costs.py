"""What a local run costs the target and the host."""

import itertools
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench.gaps import KINDS, NOTHING, WITH_SYSCALLS, Run, hold_at, unprofiled, watch, whole_share
from harness.board import compile_program
from harness.processes import PMP, Json, Process, built, pmp, profile, wait_for, workload


def status_number(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"\n{field}:")[2].split()[0])


def measured_run(*arguments: object) -> tuple[Json, float, float]:
    """The report, pmp's CPU time as a share of the run, and its peak memory in MB."""
    with subprocess.Popen([str(word) for word in (PMP, *arguments, "-f", "json")], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return report, (usage.ru_utime + usage.ru_stime) / report["duration_s"], usage.ru_maxrss / 1024


def slowdown() -> None:
    print("Slowdown of a fixed job: 20 pairs of half seconds, with sampling paused and on")
    for (kind, prefix), rate in itertools.product(KINDS.items(), (99, 1000)):
        with tempfile.TemporaryDirectory() as folder, workload("gaps", prefix=prefix) as target:
            output = Path(folder) / "report.json"
            with Process(PMP, "attach", target.pid, "-r", rate, "--paused", "-o", output, stderr=subprocess.DEVNULL) as profiler:
                unprofiled(0.3)
                halves = []
                for _ in range(40):
                    halves.append(watch(target, lambda: unprofiled(0.5))[0])
                    profiler.send(signal.SIGUSR1)
                    unprofiled(0.03)
                profiler.send(signal.SIGINT)
                profiler.popen.wait()
            pairs = list(zip(halves[::2], halves[1::2]))
            slower = statistics.median(1 - on.rounds / on.seconds / (off.rounds / off.seconds) for off, on in pairs)
            lost = statistics.median(on.lost_share - off.lost_share for off, on in pairs)
            print(f"  {kind}, {rate:4} Hz: {slower:.2%} less work done, {lost:.2%} of the time lost in gaps, "
                  f"{whole_share([json.loads(output.read_text())]):.1%} whole")
    print()


def top_rate() -> None:
    print("10 kHz")
    for title, program, prefix, seconds in (("for a minute", "split", (), 60), ("with system calls", "gaps", WITH_SYSCALLS, 10)):
        with workload(program, prefix=prefix) as target:
            report, cpu, _ = measured_run("attach", target.pid, "-r", "10khz", "-d", seconds)
        print(f"  {title}: {report['rate_hz']['achieved']:,.0f} ticks and {report['samples']['total'] / seconds:,.0f} samples a second, "
              f"{report['samples']['lost']} lost, {whole_share([report]):.1%} whole, pmp used {cpu:.0%} of a core")
    print()


def large_debug_binary(folder: Path) -> Path:
    """gaps with over 100 MB of DWARF: one unit of many types, linked again and again."""
    (folder / "types.c").write_text("".join(f"struct s{i} {{ int a, b, c, d; long e, f; struct s{i}* next; }};\n" for i in range(9000)))
    subprocess.run(["gcc", "-g", "-fno-eliminate-unused-debug-types", "-c", "types.c"], cwd=folder, check=True)
    return compile_program("gaps", folder / "large", *["types.o"] * 120)


def first_stop_ms(pid: int) -> float:
    switches = status_number(pid, "voluntary_ctxt_switches")
    start = time.monotonic()
    with Process(PMP, "attach", pid, "-n", 1, stderr=subprocess.DEVNULL) as profiler:
        while status_number(pid, "voluntary_ctxt_switches") == switches and profiler.popen.poll() is None:
            time.sleep(0.0005)
        return (time.monotonic() - start) * 1000


def tail() -> None:
    print("The longest holds at 1 kHz over four runs of 2 s, attach and detach included, and the time to the first sample")
    with tempfile.TemporaryDirectory() as folder:
        for program in (built("gaps"), large_debug_binary(Path(folder))):
            with workload(program) as target:
                quiet = seen = NOTHING
                reports = []
                for _ in range(4):
                    quiet += watch(target, lambda: unprofiled(2))[0]
                    more, run = watch(target, lambda: Run(0, profile("attach", target.pid, "-r", 1000, "-d", 2)))
                    seen += more
                    reports.append(run.report or {})
                first = statistics.median(first_stop_ms(target.pid) for _ in range(9))
            p999 = hold_at(0.999, seen, quiet, sum(report["stops"]["count"] for report in reports))
            print(f"  {program.stat().st_size / 1e6:5.1f} MB binary: p99.9 {p999:.0f} µs, longest {seen.events[-1] / 1000:,.0f} µs "
                  f"(unprofiled: {quiet.events[-1] / 1000:,.0f} µs), first sample after {first:.0f} ms, {whole_share(reports):.1%} whole")
    print()


def own_cost() -> None:
    print("pmp's own cost")
    for kind, prefix in KINDS.items():
        with workload("gaps", prefix=prefix) as target:
            _, short, _ = measured_run("attach", target.pid, "-d", 1)
            report, cpu, memory = measured_run("attach", target.pid, "-d", 16)
        steady = (cpu * 16 - short) / 15
        print(f"  at 99 Hz, {kind}: {steady:.2%} of a core, and {(short - steady) * 1000:.0f} ms to start and to report, {memory:.0f} MB, "
              f"{whole_share([report]):.1%} whole")
    with workload("gaps") as target:
        print("  " + subprocess.check_output([built("unwind_speed"), str(target.pid)], text=True))


def long_run() -> None:
    print("pmp's memory over 10 million samples (1,000 parked threads in wall mode at 5 kHz)")
    with tempfile.TemporaryDirectory() as folder, workload("gaps", 22, 1000) as target:
        path = Path(folder) / "long.pmp"
        with Process(PMP, "attach", target.pid, "--mode", "wall", "-r", "5khz", "-n", 10_000_000, "-o", path, stderr=subprocess.DEVNULL) as profiler:
            sizes: list[int] = []

            def has_ended() -> bool:
                resident, shared = map(int, Path(f"/proc/{profiler.pid}/statm").read_text().split()[1:3])
                sizes.append((resident - shared) * os.sysconf("SC_PAGE_SIZE") // 1024)
                return profiler.line_is_ready()

            wait_for(has_ended, "the samples", 600)
            assert profiler.popen.wait() == 0
        total = json.loads(pmp("report", path, "-f", "json").stdout)["samples"]["total"]
    print("  " + ", ".join(f"{sizes[len(sizes) * tenth // 10] / 1024:.0f} MB at {tenth}0%" for tenth in (1, 5, 9)) + f" of {total:,} samples\n")
