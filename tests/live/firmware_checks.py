"""What pmp must find in the firmware of targets/firmware/rtos, through any server."""

import math
from typing import Iterable

from checks import folded
from harness.firmware import Machine
from harness.processes import Json, pmp, profile

SHARES = {"sensor": 0.3, "logger": 0.2, "motor": 0.2, "net": 0.15, "ui": 0.1}
ENTRIES = {"sensor": "device_task", "logger": "logger_task", "motor": "device_task", "net": "net_task", "ui": "ui_task"}
BRISK = ("-r", 1000, "--max-overhead", "40%")


def thread(report: Json, name: str) -> Json:
    return dict(next(each for each in report["threads"] if each["name"] == name))


def entries_of(stacks: Iterable[tuple[str, ...]]) -> set[str]:
    """The functions with which the whole ones of a task's stacks begin, behind Zephyr's own."""
    return {name for stack in stacks for name in (stack[1:2] if stack[0] == "z_thread_entry" else stack[:1])} - {"[truncated]"}


def is_nearly_all_whole(report: Json) -> bool:
    """99%. In a short run, two halts in the middle of a switch of tasks would be more than the rest."""
    return bool(report["samples"]["truncated"] <= max(0.01 * report["samples"]["total"], 3))


def assert_five_tasks(machine: Machine, address: str, samples: int) -> None:
    def free_bytes() -> list[int]:
        machine.assert_unharmed()
        return [machine.variable("free_bytes", index) for index in range(len(SHARES))]

    before = free_bytes()
    pmp("remote", address, "--exe", machine.elf, *BRISK, "-n", samples, "-o", "cpu.pmp")
    after = free_bytes()
    report = profile("report", "cpu.pmp")
    assert is_nearly_all_whole(report)
    # What the timer and the task switch take depends on the host, as QEMU translates them anew after each halt.
    scale = sum(thread(report, name)["share"] for name in SHARES) / sum(SHARES.values())
    assert scale > 0.7
    for (name, nominal), most, least in zip(SHARES.items(), before, after):
        task, truth = thread(report, name), nominal * scale
        # Five standard errors, and a little for samples of unequal weight.
        assert abs(task["share"] - truth) < 5 * math.sqrt(truth * (1 - truth) / samples) + 0.01, (name, task)
        assert most >= task["stack_bytes"] - task["stack_used_bytes"] >= least and task["stack_bytes"] in (1024, 2048)
    handler = "trap_entry" if "riscv" in report["target"]["arch"] else "on_outer"
    assert {stack[0] for stack in folded("report", "cpu.pmp", "--thread", handler)} <= {handler, "[truncated]"}
    assert not [stack for stack in folded("report", "cpu.pmp", "--thread", "ui") if "on_outer" in stack]


def assert_waiting_tasks(machine: Machine, address: str, samples: int) -> None:
    pmp("remote", address, "--exe", machine.elf, *BRISK, "-n", samples, "--locks", "-o", "wall.pmp")
    machine.assert_unharmed()
    report = profile("report", "wall.pmp", "--locks")
    assert is_nearly_all_whole(report) and report["samples"]["lost"] == 0
    for name, entry in ENTRIES.items():
        stacks = folded("report", "wall.pmp", "--thread", name)
        assert entries_of(stacks) == {entry} and any("end_turn" in stack for stack in stacks), stacks
    bus, packets = report["locks"]
    assert (bus["name"], bus["kind"], packets["name"], packets["kind"]) == ("bus", "lock", "packets", "queue")
    names = [{party["thread"] for party in parties} for parties in (bus["waiters"], bus["holders"], packets["waiters"])]
    assert names == [{"motor"}, {"logger"}, {"net"}], report["locks"]
