"""Runs the benchmarks that are named, or the quick ones."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Callable

from bench import accuracy, agent, baseline, calls, costs, endurance, growth, holds, latency, matrix, optimising, page, probe, serial_bytes, tracing
from bench import unwinding
from harness.processes import built

QUICK: dict[str, Callable[[], object]] = {
    "local": holds.local,
    "syscalls": holds.with_system_calls,
    "remote": holds.remote,
    "daemon": holds.daemon,
    "slowdown": costs.slowdown,
    "tail": costs.tail,
    "cost": costs.own_cost,
}
SLOW: dict[str, Callable[[], object]] = {
    "statistics": lambda: subprocess.run([built("simulate")], check=True),
    "periodic": accuracy.periodic_job,
    "coverage": accuracy.own_run,
    "plot": holds.side_by_side,
    "rate": costs.top_rate,
    "memory": costs.long_run,
    "growth": growth.growth,
    "bias": accuracy.bias,
    "matrix": matrix.matrix,
    "scale": accuracy.scale,
    "page": page.opening,
    "optimising": optimising.loop,
    "probe": probe.transfers,
    "locks": latency.locks,
    "stalls": latency.stalls,
    "crowd": accuracy.crowd,
    "tracing": tracing.cost,
    "serial": serial_bytes.serial_bytes,
    "steps": unwinding.single_steps,
    "board": unwinding.on_the_board,
    "board-armel": lambda: unwinding.on_the_board("armel"),
    "board-mipsel": lambda: unwinding.on_the_board("mipsel"),
    "kills": endurance.kills,
    "stops": endurance.many_stops,
    "agent": agent.everything,
    "agent-kills": agent.kills,
    "calls": calls.here,
    "board-calls": calls.on_boards,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"quick: {', '.join(QUICK)}; slow: {', '.join(SLOW)}")
    parser.add_argument("--against", type=Path, metavar="PMP", help="compare the holds with those of this other build of pmp")
    arguments = parser.parse_args()
    names = arguments.names or ([] if arguments.against else list(QUICK))
    if unknown := [name for name in names if name not in QUICK | SLOW]:
        parser.error(f"there is no benchmark {unknown[0]}")
    home_cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    os.environ.setdefault("PMP_BOARD_CACHE", f"{home_cache}/pmp/board")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        if arguments.against:
            baseline.against(arguments.against)
        for name in names:
            (QUICK | SLOW)[name]()


main()
