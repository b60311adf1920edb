"""Whether the target comes through many stops, and through pmp's death, unharmed."""

import contextlib
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness.processes import PMP, Json, Process, gdbserver, is_free, pmp, profile, wait_for, workload

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)
DISCREPANCIES = ("missing", "unmatched", "bad_info", "wrong_results")


def end_at_random_moments(trials: int, seed: int, after_first_samples: bool = False) -> Counter[int]:
    """Raises if a target is left stopped or traced, or has seen anything amiss. Counts pmp's exit statuses."""
    # A background job inherits an ignored SIGINT, and pmp would then miss one that comes in its first moments.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    chance = random.Random(seed)
    statuses: Counter[int] = Counter()
    with workload("signals") as target, gdbserver(options=("--multi",)) as (address, _), tempfile.TemporaryDirectory() as folder:
        for trial in range(trials):
            samples = Path(folder, f"{trial}.jsonl")
            way = ("local", "batch", "thread")[trial % 3]
            ending = ENDINGS[trial // 3 % len(ENDINGS)]
            where = ("attach",) if way == "local" else ("remote", address, "--stop", way, "--sysroot", "/")
            with Process(PMP, *where, "--pid", target.pid, "--rate", "2khz", "-o", samples, stderr=subprocess.PIPE) as profiler:
                if after_first_samples:
                    wait_for(lambda: samples.exists() and samples.stat().st_size > 0, "the first samples")
                time.sleep(chance.uniform(0, 0.25))
                profiler.send(ending)
                last_words = profiler.popen.communicate(timeout=60)[1]
            if way != "local" and ending == signal.SIGKILL:
                # The documented exception: gdbserver stays attached until the next client.
                pmp("remote", address, "--pid", target.pid, "--sysroot", "/", "-n", 1)
            wait_for(lambda: is_free(target.pid), f"the target to be free after {ending.name}, {way}, trial {trial}: {last_words!r}", 10)
            statuses[profiler.popen.returncode] += 1
        counts = target.finish()
    assert not any(counts[key] for key in DISCREPANCIES), counts
    return statuses


def kills() -> None:
    trials = 504
    statuses = end_at_random_moments(trials, random.randrange(1 << 32))
    print(f"{trials} trials ended pmp at a random moment, {trials // 3 // len(ENDINGS)} for each way and signal. Exit statuses: {dict(statuses)}")
    print("  No target was left stopped or traced, and it saw every signal once.\n")


def stop_often(program: str, way: str, stops: int) -> tuple[dict[str, int], Json]:
    """What the program counted, and what pmp reported."""
    with workload(program) as target, contextlib.ExitStack() as stack:
        where: tuple[str, ...] = ("attach",)
        if way != "local":
            where = ("remote", stack.enter_context(gdbserver(options=("--multi",)))[0], "--stop", way, "--sysroot", "/")
        report = profile(*where, "--pid", target.pid, "-n", stops, "--rate", "5khz" if way == "local" else "500", deadline=900)
        counts = target.finish()
    return counts, report


def many_stops() -> None:
    print("What programs that check themselves see, beside what pmp reports")
    for program, way, stops in (("signals", "local", 100_000), ("sleepers", "local", 100_000),
                                ("signals", "batch", 20_000), ("signals", "thread", 10_000), ("sleepers", "auto", 10_000)):
        counts, report = stop_often(program, way, stops)
        print(f"  {program}, {way}, {report['stops']['by_cause']['sample']:,} stops: {counts}\n    pmp: {report['stops']['calls']}", flush=True)
    print()
