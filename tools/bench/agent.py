"""The agent beside local pmp, the bare loop, perf and gdbserver's own stops. The targets measure the truth."""

import contextlib
import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Callable

from bench import floors, peers
from bench.accuracy import kernel_share, total_of
from bench.endurance import DISCREPANCIES
from bench.gaps import WITH_SYSCALLS, Run, compare, whole_share
from bench.holds import BOARD, HOST, RATE, by_pmp, on_cpus, over_link, remote_pmp
from harness.agent import agents_of, uploads_of
from harness.processes import PMP, Json, Process, counts_in, gdbserver, is_free, pmp, profile, wait_for, workload
from harness.proxy import Proxy
from harness.serial_line import gdbserver_on_serial

AGENT = ("--stop", "agent", "--sysroot", "/")


def through(method: str, cpus: set[int], pid: int, *arguments: object) -> Json:
    """gdbserver runs on `cpus`."""
    with contextlib.ExitStack() as stack:
        with on_cpus(cpus):
            address, _ = stack.enter_context(gdbserver(options=("--multi",), prefix=("chrt", "-f", "1")))
        with on_cpus(HOST if cpus == BOARD else cpus):
            report = profile("remote", address, "--pid", pid, "--stop", method, "--sysroot", "/", *arguments)
    return report


def holds() -> None:
    print("A daemon with one busy thread and one in epoll_wait, on a board with two cores: median hold")
    with workload("gaps", 22, 0, 0, 1) as target:
        hold = compare(target, {
            "bare ptrace loop": lambda: floors.by_bare_ptrace(target.pid, 200, RATE),
            "perf record": lambda: peers.by_perf(target.pid, 1000, 997),
            "pmp attach": lambda: by_pmp("attach", target.pid, samples=200),
            **{f"agent, {ms} ms round trip": over_link(ms, remote_pmp(target.pid, "agent", 200), BOARD | HOST) for ms in (0, 20, 200)},
            "--stop thread, 20 ms": over_link(20, remote_pmp(target.pid, "thread", 30), BOARD | HOST),
        }, 3)
    print("  agent / pmp attach = " + ", ".join(f"{hold[f'agent, {ms} ms round trip'].median / hold['pmp attach'].median:.2f}" for ms in (0, 20, 200)) +
          f"; at 20 ms, --stop thread / agent = {hold['--stop thread, 20 ms'].median / hold['agent, 20 ms round trip'].median:.0f}\n")


def one_core() -> None:
    print("The program, gdbserver and the agent on one core; the program makes system calls")
    with on_cpus(BOARD), workload("gaps", prefix=WITH_SYSCALLS) as target:
        hold = compare(target, {
            "bare ptrace loop": lambda: floors.by_bare_ptrace(target.pid, 300, RATE),
            "pmp attach": lambda: by_pmp("attach", target.pid),
            "agent": over_link(0, remote_pmp(target.pid, "agent")),
        }, 3)
    floor = hold.pop("bare ptrace loop")
    print("  " + "; ".join(f"{name} / bare loop = {each.median / floor.median:.2f}, at p99 {each.p99 / floor.p99:.2f}" for name, each in hold.items()) + "\n")


def rates() -> None:
    def at_a_kilohertz(address: str) -> Run:
        return Run(0, profile("remote", address, "--pid", target.pid, *AGENT, "-r", 1000, "-d", 4))

    with workload("gaps", 22, 0, 0, 1) as target:
        report = over_link(20, at_a_kilohertz, BOARD | HOST)().report
        assert report
        print(f"At a 20 ms round trip: {report['samples']['total'] / report['duration_s']:.0f} samples a second, {report['samples']['lost']} lost")
        with gdbserver_on_serial() as line:
            report = profile("remote", line.host, "--pid", target.pid, *AGENT, "-r", 99, "-d", 10)
        print(f"At 115,200 baud, 22 frames: {report['samples']['total'] / report['duration_s']:.0f} samples a second, "
              f"{report['stops']['bytes_per_sample']:.0f} bytes each, tally {report['stops']['hold_us']['p50']:.0f} µs, {whole_share([report]):.1%} whole")
        with gdbserver(options=("--multi",)) as (address, _):
            def whole_run() -> float:
                start = time.monotonic()
                pmp("remote", address, "--pid", target.pid, *AGENT, "-n", 1, "-r", 1000)
                return time.monotonic() - start

            print(f"A whole run of one sample, on loopback: {statistics.median(whole_run() for _ in range(5)):.2f} s\n")


def shares() -> None:
    print("Shares through gdbserver and with the agent, and the truth of each run")
    for method in ("auto", "agent"):
        for cpus in (BOARD, BOARD | HOST):
            with on_cpus(cpus), workload("syscalls") as target:
                share = kernel_share(through(method, cpus, target.pid, "-r", 1000, "-d", 4))
                print(f"  --stop {method:5} system calls, {len(cpus)} cores: {share:.1%}, truly {target.finish()['kernel_ppm'] / 1e6:.1%}", flush=True)
        with workload("pool", 50, 1500) as target:
            report = through(method, BOARD | HOST, target.pid, "-r", 500, "-d", 5)
            truth = target.finish()
        pool, main = (total_of(report, name)["share"] for name in truth)
        print(f"  --stop {method:5} a pool of 50 workers: {pool / (pool + main):.1%}, truly {truth['pool_job'] / sum(truth.values()):.1%}", flush=True)
    print()


def costs() -> None:
    def speed_during(action: Callable[[], object]) -> float:
        server.send(signal.SIGUSR1)
        server.line()
        action()
        server.send(signal.SIGUSR1)
        counts = counts_in(server.line())
        return counts["served"] / counts["microseconds"]

    with workload("requests") as server, gdbserver(options=("--multi",)) as (address, _):
        for method in ("auto", "agent"):
            def profiled() -> None:
                pmp("remote", address, "--pid", server.pid, "--stop", method, "--sysroot", "/", "-r", RATE, "-d", 1.5)

            kept = statistics.median(speed_during(profiled) / speed_during(lambda: time.sleep(1)) for _ in range(5))
            print(f"A server with a thread for each request loses {1 - kept:.1%} of its work to --stop {method} at {RATE} Hz", flush=True)
    with workload("pool", 49, 1500) as target, gdbserver(options=("--multi",)) as (address, stub), tempfile.NamedTemporaryFile(suffix=".json") as output:
        with Process(PMP, "remote", address, "--pid", target.pid, *AGENT, "-r", RATE, "-d", 5, "-o", output.name, stderr=subprocess.DEVNULL) as profiler:
            status = Path(f"/proc/{wait_for(lambda: agents_of(stub.pid), 'the agent')[0]}/status")
            time.sleep(4.5)
            peak = int(status.read_text().partition("VmHWM:")[2].split()[0])
            profiler.popen.wait()
        report = profile("report")
    print(f"With 50 threads at {RATE} Hz, gdbserver and the agent use {report['stops']['stub_cpu_share']:.1%} of a core, and the agent {peak / 1000:.1f} MB\n")


def kill_at_random_moments(trials: int, seed: int) -> Counter[str]:
    """Kills pmp, gdbserver, the agent or the link. Raises if a thread is left stopped, or an agent or a file is left."""
    chance = random.Random(seed)
    outcomes: Counter[str] = Counter()
    stubs = []
    with workload("signals") as target:
        for trial in range(trials):
            victim = ("pmp", "gdbserver", "agent", "link")[trial % 4]
            with gdbserver(options=("--multi",)) as (address, stub), Proxy(address, round_trip=0.002) as link:
                stubs.append(stub.pid)
                command = ("remote", link.address, "--pid", target.pid, *AGENT, "--rate", "2khz", "--timeout", "500ms")
                with Process(PMP, *command, stderr=subprocess.DEVNULL) as profiler:
                    # Half of the moments fall into the start, where the file exists.
                    wait_for(lambda: agents_of(stub.pid) if victim == "agent" else link.requests, "the run to begin")
                    time.sleep(chance.uniform(0, chance.choice((0.08, 0.3))))
                    victims: dict[str, list[int]] = {"pmp": [profiler.pid], "gdbserver": [stub.pid], "agent": agents_of(stub.pid)}
                    for pid in victims.get(victim, []):
                        os.kill(pid, signal.SIGKILL)
                    if victim == "link":
                        link.drop()
                    profiler.popen.wait(60)
                # An agent whose file is still there has not begun, and without gdbserver it may never. The next run ends it.
                wait_for(lambda: not agents_of(stub.pid) or (victim == "gdbserver" and uploads_of(stub.pid)),
                         f"the agent to end after trial {trial}, of {victim}", 20)
                wait_for(lambda: is_free(target.pid), f"the target to be free after trial {trial}, of {victim}", 10)
                outcomes["cut off an upload" if uploads_of(stub.pid) else "left nothing"] += 1
        with gdbserver(options=("--multi",)) as (address, _):
            pmp("remote", address, "--pid", target.pid, *AGENT, "-n", 1)
        counts = target.finish()
    wait_for(lambda: not any(agents_of(stub_pid) for stub_pid in stubs), "all agents to end", 20)
    assert not any(counts[key] for key in DISCREPANCIES), counts
    assert not [path for stub_pid in stubs for path in uploads_of(stub_pid)]
    return outcomes


def kills() -> None:
    outcomes = kill_at_random_moments(200, random.randrange(1 << 32))
    print(f"200 trials killed pmp, gdbserver, the agent or the link at a random moment: {dict(outcomes)}.")
    print("  No thread was left stopped, no agent was left, and the next run removed those uploads.\n")


def everything() -> None:
    for part in (holds, one_core, rates, shares, costs):
        part()
