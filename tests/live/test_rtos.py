"""The tasks of the firmware in targets/firmware/rtos, through QEMU's stub."""

import math

import pytest

from checks import assert_refused, codes, folded, whole
from firmware_checks import BRISK, SHARES, assert_five_tasks, assert_waiting_tasks, entries_of, thread
from harness.firmware import emulated
from harness.processes import pmp, profile

FIRST_HANDLER = 100_001


@pytest.mark.parametrize("firmware", [
    "freertos cortex-m0", "freertos cortex-m4f", "freertos cortex-m33", "freertos riscv32", "threadx cortex-m4f", "threadx riscv64",
    "zephyr cortex-m4f", "zephyr riscv32",
])
def test_shares_stacks_states_and_marks(firmware: str) -> None:
    with emulated(firmware) as machine:
        assert_five_tasks(machine, machine.address, 600)
        assert_waiting_tasks(machine, machine.address, 600)


def test_handlers_on_a_separate_interrupt_stack() -> None:
    with emulated("zephyr riscv32", "-DINTERRUPT_STACK") as machine:
        assert_five_tasks(machine, machine.address, 600)
        pmp("remote", machine.address, "--exe", machine.elf, *BRISK, "-n", 3000, "--mode", "wall", "-o", "wall.pmp")
    assert ("trap_entry", "on_trap", "on_outer", "work") in folded("report", "cpu.pmp", "--thread", "trap_entry")
    # The interrupted task's control block still has the registers from its last switch.
    assert any("[saved registers not understood]" in stack for stack in folded("report", "wall.pmp", "--thread", "ui"))
    assert whole(profile("report", "wall.pmp")) > 0.97
    assert "a task's registers were not found" in pmp("report", "wall.pmp").stdout


def test_dump_and_the_words_of_the_report() -> None:
    with emulated("freertos cortex-m3", "-DDEEP") as machine:
        target = (machine.address, "--exe", machine.elf)
        text = pmp("remote", *target, *BRISK, "-n", 100, "--threads").stdout
        dumps = [profile("dump", "--remote", *target) for _ in range(12)]
        assert_refused("no such tasks", "remote", *target, "--rtos", "zephyr")
        machine.assert_unharmed()
    assert "task stacks" in text and "net has had only" in text and "[stack-nearly-full]" in text
    assert text.count(" · held ") == 1, "a halt holds all tasks alike"
    states = {(each["name"], each["state"], each.get("waits_for", {}).get("name")) for dump in dumps for each in dump["threads"]}
    assert states >= {("sensor", "blocked", None), ("logger", "suspended", None), ("motor", "blocked", "bus"), ("net", "blocked", "packets"),
                      ("ui", "ready", None)}


def test_a_task_that_is_between_two_lists_still_has_its_stack_measured() -> None:
    """This firmware spends much of its time updating its lists, so some of the runs end there."""
    with emulated("freertos cortex-m3", "-DSLOW_LISTS") as machine:
        for _ in range(40):
            report = profile("remote", machine.address, "--exe", machine.elf, *BRISK, "-n", 5)
            assert {each["name"] for each in report["threads"] if each.get("stack_free_bytes")} == set(SHARES)


@pytest.mark.parametrize("kernel", ["freertos", "threadx", "zephyr"])
def test_tasks_that_come_and_go_while_the_lists_change(kernel: str) -> None:
    with emulated(f"{kernel} cortex-m3", "-DCHURN", "-DSLOW_LISTS") as machine:
        for mode, samples in (("cpu", 400), ("wall", 1500)):
            pmp("remote", machine.address, "--exe", machine.elf, *BRISK, "-n", samples, "--mode", mode, "-o", f"{mode}.pmp")
        machine.assert_unharmed()
    entries = {"sensor": "device_task", "motor": "device_task", "logger": "logger_task", "net": "net_task", "ui": "ui_task", "odd": "odd_task",
               "even": "even_task"}
    for recording in ("cpu.pmp", "wall.pmp"):
        names = {each["name"] for each in profile("report", recording)["threads"] if each["tid"] < FIRST_HANDLER}
        assert names == set(entries)
        for name in ("odd", "even", "net"):
            stacks = folded("report", recording, "--thread", name)
            # This firmware lists a new task before it has given it a stack.
            assert entries_of(stacks) == {entries[name]}, stacks


@pytest.mark.parametrize("kernel, pointer", [("freertos", "kernel_list_item(kJob)"), ("threadx", "0x40004000"), ("zephyr", "kernel_list_item(2)")])
def test_a_corrupt_list_is_reported(kernel: str, pointer: str) -> None:
    with emulated(f"{kernel} cortex-m3", f"-DCORRUPT_TO={pointer}") as machine:
        run = pmp("remote", machine.address, "--exe", machine.elf, *BRISK, "-n", 300, "--mode", "wall", "--trace-packets", "-o", "run.pmp")
        machine.assert_unharmed()
    report = profile("report", "run.pmp")
    assert "tasks-unseen" in codes(report) and "-> m4000" not in run.stderr and "-> m2000" in run.stderr and whole(report) > 0.95
    assert all(math.isclose(thread(report, name)["seconds"], report["duration_s"], rel_tol=0.2) for name in SHARES)


def test_a_stack_is_read_again_only_if_its_task_has_run() -> None:
    with emulated("threadx cortex-m3", "-DCORRUPT_TO=kernel_list_item(0)") as machine:
        report = profile("remote", machine.address, "--exe", machine.elf, *BRISK, "-n", 300, "--mode", "wall")
    # The sixth task never runs.
    assert report["samples"]["reused"] >= thread(report, "even")["count"] - 1 > 20


def test_it_says_when_it_sees_only_the_running_task() -> None:
    with emulated("freertos cortex-m3", "-g0") as machine:
        warnings = profile("remote", machine.address, "--exe", machine.elf, "-n", 20)["warnings"]
        assert_refused("build the kernel with -g", "remote", machine.address, "--exe", machine.elf, "--rtos", "freertos")
    assert any("Build the kernel with -g" in each["message"] for each in warnings)
    with emulated("cortex-m3") as machine:
        assert "tasks-unseen" in codes(profile("remote", machine.address, "--exe", machine.elf, "-n", 20, "--mode", "wall"))
        assert "tasks-unseen" not in codes(profile("remote", machine.address, "--exe", machine.elf, "-n", 20))
