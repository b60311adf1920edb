"""What a halt costs on a debug probe, counted at the debug port behind a real OpenOCD."""

from typing import Callable

from bench.peers import resident_gdb
from harness.debug_port import Core, DebugPort
from harness.firmware import emulated
from harness.probe_servers import openocd
from harness.processes import pmp

HALTS = 60


def transfers_per_halt(sample: Callable[[str, object, int], object], *commands: str) -> float:
    """The difference between a long and a short run, which leaves out the start and the end."""
    totals = []
    with emulated("freertos cortex-m3") as machine, openocd(port := DebugPort([Core(machine.address)]), *commands) as address:
        for count in (HALTS, 2 * HALTS):
            before = port.transfers_in_halts, port.cores[0].halts
            sample(address, machine.elf, count)
            totals.append((port.transfers_in_halts - before[0], port.cores[0].halts - before[1]))
    return (totals[1][0] - totals[0][0]) / (totals[1][1] - totals[0][1])


def by_pmp(*options: object, samples_in_halt: int = 1) -> Callable[[str, object, int], object]:
    return lambda address, elf, count: pmp("remote", address, "--exe", elf, "-n", count * samples_in_halt, "--max-overhead", "40%", *options)


def by_gdb(address: str, elf: object, count: int) -> None:
    with resident_gdb(f"-file-exec-and-symbols {elf}", f"-target-select extended-remote {address}", program="gdb-multiarch") as gdb:
        for _ in range(count):
            gdb.sample(0.02)


def transfers() -> None:
    print("Transfers on the debug port in each halt, with five tasks")
    gdb = transfers_per_halt(by_gdb, "chip.core0 configure -rtos FreeRTOS")
    for name, count in (("a resident gdb's bt, with OpenOCD's -rtos FreeRTOS", gdb), ("the same without tasks", transfers_per_halt(by_gdb)),
                        ("pmp in cpu mode, with tasks", transfers_per_halt(by_pmp())), ("the same without tasks", transfers_per_halt(by_pmp("--rtos", "none"))),
                        ("pmp in wall mode", transfers_per_halt(by_pmp("--mode", "wall", samples_in_halt=5)))):
        print(f"  {name:52} {count:5.0f}  {count / gdb:.2f} times")
    print()
