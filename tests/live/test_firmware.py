"""The firmware of targets/firmware, through QEMU's real stub."""

import signal
from pathlib import Path

import pytest

from checks import assert_refused, assert_share, folded, has_in_order, result_of, row, sampling, share, wait_for_more_samples, whole
from harness.firmware import build_firmware, emulated
from harness.processes import PROJECT, pmp, profile
from harness.proxy import Proxy

CALLERS = {
    "filter": ("control_step",),
    "checksum": ("format",),
    "receive": ("control_step", "raise_outer", "on_outer"),
    "urgent": ("control_step", "raise_outer", "on_outer", "raise_inner", "on_inner"),
}


def assert_callers(stacks: dict[tuple[str, ...], int], root: str = "") -> None:
    for leaf, callers in CALLERS.items():
        task = root or ("logger_task" if leaf == "checksum" else "control_task")
        found = {stack: count for stack, count in stacks.items() if leaf in stack}
        right = sum(count for stack, count in found.items() if stack[0] == task and has_in_order(stack, *callers, leaf))
        assert found and right >= 0.97 * sum(found.values()) - 1, found


@pytest.mark.parametrize("cpu", ["cortex-m0", "cortex-m3", "cortex-m4f", "cortex-m33", "riscv32", "riscv64"])
def test_known_shares_with_whole_stacks(cpu: str) -> None:
    with emulated(cpu) as machine:
        pmp("remote", machine.address, "--exe", machine.elf, "-n", 1000, "-r", 300, "--max-overhead", "30%", "-o", "run.pmp")
        machine.assert_unharmed()
    report = profile("report", "run.pmp")
    in_loops = sum(share(report, name) for name in CALLERS)
    assert in_loops > 0.9
    for name, truth in (("filter", 0.4), ("checksum", 0.3), ("receive", 0.2), ("urgent", 0.1)):
        assert_share(report, name, truth * in_loops)
    assert whole(report) >= 0.99 and report["target"]["arch"] == ("cortex-m" if "cortex" in cpu else cpu)
    assert_callers(folded("report", "run.pmp"))
    # On Cortex-M, the debug information of a function that the linker dropped lies over these.
    source = (PROJECT / "targets/firmware/tasks.c").read_text().splitlines()
    assert all(f"WORK {name}(" in source[row(report, name)["line"] - 1] for name in CALLERS)
    lines = profile("report", "run.pmp", "--by", "line")["rows"]
    assert sum(each["self"]["share"] for each in lines if (each["file"] or "").endswith("tasks.c") and "buffer[" in source[each["line"] - 1]) == 0


@pytest.mark.parametrize("cpu, flags, root", [
    ("cortex-m4f", ("-DNO_TASKS",), "reset_handler"), ("cortex-m3", ("-g0",), ""), ("riscv32", ("-DNO_TASKS", "-g0"), "_start"),
])
def test_the_main_stack_and_no_debug_information(cpu: str, flags: tuple[str, ...], root: str) -> None:
    with emulated(cpu, *flags) as machine:
        assert_callers(folded("remote", machine.address, "--exe", machine.elf, "-n", 400, "-r", 1000, "--max-overhead", "30%"), root)


@pytest.mark.parametrize("cpu", ["cortex-m3", "riscv32"])
def test_wfi_is_idle(cpu: str) -> None:
    with emulated(cpu, "-DIDLE") as machine:
        stacks = folded("remote", machine.address, "--exe", machine.elf, "-n", 300, "-r", 500, "--max-overhead", "30%")
    idle = [stack for stack in stacks if "[idle]" in stack]
    assert idle == [("logger_task", "rest", "wait_for_interrupt", "[idle]")] and any("filter" in stack for stack in stacks)


def test_on_a_slow_link_a_sample_is_one_write() -> None:
    writes: list[bytes] = []
    with emulated("riscv32") as machine, Proxy(machine.address, round_trip=0.006) as proxy:
        proxy.pass_request = lambda data: not writes.append(data)
        report = profile("remote", proxy.address, "--exe", machine.elf, "-n", 150, "-r", 99)
        machine.assert_unharmed()
    assert whole(report) > 0.9 and sum(data.startswith(b"\x03$g") and data.endswith(b"$c#63") for data in writes) > 20


def test_the_wrong_firmware_is_refused_and_left_running(tmp_path: Path) -> None:
    build_firmware("cortex-m3", tmp_path / "other.elf", "-DIDLE")
    build_firmware("riscv32", tmp_path / "foreign.elf")
    with emulated("cortex-m3") as machine:
        for words, *arguments in (
            ("give the firmware with --exe",),
            ("does not match the target", "--exe", "other.elf"),
            ("is built for riscv32", "--exe", "foreign.elf"),
            ("cannot read --exe", "--exe", "nothing.elf"),
            ("the target is cortex-m", "--exe", str(machine.elf), "--arch", "armhf"),
            ("reads memory while the core runs", "--exe", str(machine.elf), "--no-halt"),
        ):
            assert_refused(words, "remote", machine.address, *arguments)
            machine.assert_unharmed()
        pmp("remote", machine.address, "--exe", "other.elf", "--no-verify", "-n", 5)


def test_monitor_dump_doctor_and_the_trace() -> None:
    with emulated("cortex-m4f") as machine:
        target = (machine.address, "--exe", machine.elf)
        said = pmp("remote", *target, "-n", 3, "--monitor", "info status", "--trace-packets").stderr
        assert "monitor: VM status: paused" in said and "-> qSupported" in said and "<- T02" in said
        assert len(profile("dump", "--remote", *target)["threads"]) == 1
        found = profile("doctor", *target, "-d", "500ms")
        assert found["stub"].startswith("QEMU") and found["cpu"] == "cortex-m" and found["usable_rate_hz"] > 0
        assert found["without_unwind_tables"] == [] and found["next"].startswith(f"pmp remote {machine.address} --exe")
        machine.assert_unharmed()


def test_an_interrupted_or_reconnected_run_leaves_it_running() -> None:
    with emulated("riscv64") as machine, Proxy(machine.address) as proxy:
        with sampling("remote", proxy.address, "--exe", machine.elf, "--reconnect") as profiler:
            proxy.drop()
            wait_for_more_samples()
            profiler.send(signal.SIGINT)
            report = result_of(profiler)
        machine.assert_unharmed()
    assert report["gaps"]["count"] == 1 and share(report, "control_task") > 0
