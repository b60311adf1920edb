"""Real OpenOCD and pyOCD, on an emulated Cortex-M3."""

from checks import codes, folded, share, whole
from firmware_checks import BRISK, ENTRIES, assert_five_tasks, assert_waiting_tasks
from harness.debug_port import Core, DebugPort
from harness.firmware import emulated
from harness.probe_servers import openocd, pyocd
from harness.processes import pmp, profile


def test_openocd_with_the_kernels_own_lists() -> None:
    with emulated("freertos cortex-m3") as machine, openocd(port := DebugPort([Core(machine.address)])) as address:
        assert_five_tasks(machine, address, 300)
        assert_waiting_tasks(machine, address, 150)
        halts = port.cores[0].halts
        flat = profile("remote", address, "--exe", machine.elf, "--no-halt", "-n", 50, "-r", 200)
        machine.assert_unharmed()
    assert share(flat, "work") > 0.8 and port.cores[0].halts <= halts + 1 and port.cores[0].strays == []


def test_openocd_is_told_the_symbols_and_lists_the_tasks() -> None:
    with emulated("freertos cortex-m3") as machine, openocd(DebugPort([Core(machine.address)]), "chip.core0 configure -rtos FreeRTOS") as address:
        pmp("remote", address, "--exe", machine.elf, *BRISK, "-n", 100, "--rtos", "server", "--mode", "wall", "-o", "run.pmp")
        machine.assert_unharmed()
    report = profile("report", "run.pmp")
    assert report["target"]["rtos"] == "server" and whole(report) > 0.9 and "tasks-unseen" not in codes(report)
    for name, entry in ENTRIES.items():
        # In the middle of a switch, the server's idea of the running task is not yet the core's.
        stacks = folded("report", "run.pmp", "--thread", name)
        assert sum(count for stack, count in stacks.items() if stack[0] == entry) > 0.7 * sum(stacks.values()), stacks


def test_an_openocd_that_halts_only_one_of_two_cores() -> None:
    smp = ("chip.core0 configure -rtos hwthread", "chip.core1 configure -rtos hwthread", "target smp chip.core0 chip.core1")
    with emulated("cortex-m3") as first, emulated("cortex-m3") as second:
        with openocd(DebugPort([Core(first.address), Core(second.address)]), *smp) as address:
            report = profile("remote", address, "--exe", first.elf, *BRISK, "-n", 60)
            first.assert_unharmed()
            second.assert_unharmed()
    names = {each["name"] for each in report["threads"]}
    assert "chip.core0" in names and "chip.core1" not in names and "cores-unseen" in codes(report) and whole(report) > 0.9


def test_pyocd_serves_one_run_after_another() -> None:
    # pyOCD takes the size of a list from the distance to the next variable.
    with emulated("freertos cortex-m3", "-fno-toplevel-reorder") as machine, pyocd(port := DebugPort([Core(machine.address)])) as address:
        target = (address, "--exe", machine.elf)
        # It lists tasks only if its first client has told it the symbols.
        by_server = profile("remote", *target, *BRISK, "-n", 20, "--rtos", "server", "--mode", "wall")
        assert_five_tasks(machine, address, 300)
        flat = profile("remote", *target, "--no-halt", "-n", 50, "-r", 100)
        assert_waiting_tasks(machine, address, 60)
    assert {each["name"] for each in by_server["threads"]} >= set(ENTRIES) and by_server["target"]["stub"] == "pyOCD"
    assert share(flat, "work") > 0.8 and port.cores[0].strays == []
