"""Scripted debug probes, and stubs that are out to do harm."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import Callable, Iterator, Optional

import pytest

from checks import assert_refused, codes, folded, share, whole
from harness.firmware import emulated
from harness.probes import RAM, BlackMagic, JLink, Minimal, OpenOcd, Probe, ProbeRs, PyOcd, State, StUtil, record_states
from harness.processes import built, gdbserver, is_running, pmp, profile, wait_for, workload
from harness.proxy import Proxy
from harness.scripted_stub import ScriptedStub

Recorded = tuple[list[State], Path]
FAST = ("-n", 120, "-r", 1000)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory: pytest.TempPathFactory) -> Recorded:
    with emulated("cortex-m3") as machine:
        return record_states(machine, 120), Path(shutil.copy(machine.elf, tmp_path_factory.mktemp("firmware")))


@contextlib.contextmanager
def serving(kind: type[Probe], recorded: Recorded) -> Iterator[tuple[Probe, tuple[object, ...]]]:
    with kind(*recorded) as probe:
        yield probe, (probe.address, "--exe", recorded[1], *(("--monitor", "swdp_scan") if kind is BlackMagic else ()))
        probe.wait_for_the_end()
    assert probe.running and probe.mistakes == []


@pytest.mark.parametrize("kind", [OpenOcd, PyOcd, BlackMagic, JLink, ProbeRs])
def test_whole_stacks_and_left_running(kind: type[Probe], recorded: Recorded) -> None:
    with serving(kind, recorded) as (probe, target):
        report = profile("remote", *target, *FAST, "--stop", "interrupt")
    assert whole(report) == 1 and share(report, "control_task") + share(report, "logger_task") == pytest.approx(1, abs=1e-3)
    assert share(report, "on_inner") > 0 and not [request for request in probe.requests if "CRC" in request]


def test_short_reads_and_a_polling_server(recorded: Recorded) -> None:
    with serving(StUtil, recorded) as (_, target):
        report = profile("remote", *target, "-n", 12)
    assert whole(report) == 1 and report["stops"]["hold_us"]["p50"] < 100_000


def test_only_the_stack_in_use_is_read(recorded: Recorded) -> None:
    with serving(JLink, recorded) as (probe, target):
        pmp("remote", *target, "-n", 200, "-r", 200, "--stop", "interrupt")
    sizes = sorted(size for address, size in probe.reads if address in RAM)
    assert sizes[len(sizes) // 2] <= 96


def test_one_write_after_the_halt(recorded: Recorded) -> None:
    with serving(PyOcd, recorded) as (_, target):
        report = profile("remote", *target, "-n", 240, "-r", 200, "--stop", "batch")
    assert whole(report) > 0.9 and report["stops"]["method"] == "halt and batch"


def test_a_stub_with_no_features_and_no_psp(recorded: Recorded) -> None:
    with serving(Minimal, recorded) as (_, target):
        stacks = folded("remote", *target, *FAST)
    assert all((stack[0] == "[truncated]") == ("on_outer" in stack) for stack in stacks) and len(stacks) > 2


def test_tasks_are_threads(recorded: Recorded) -> None:
    with serving(OpenOcd, recorded) as (_, target):
        pmp("remote", *target, *FAST, "--mode", "wall", "-o", "run.pmp")
    assert whole(profile("report", "run.pmp")) == 1
    for name in ("control", "logger"):
        assert {stack[0] for stack in folded("report", "run.pmp", "--thread", name)} == {name + "_task"}


def test_zeros_for_a_failed_read_are_no_end_of_the_stack(recorded: Recorded) -> None:
    with serving(OpenOcd, recorded) as (probe, target):
        assert isinstance(probe, OpenOcd)
        probe.unreadable = RAM
        stacks = folded("remote", *target, *FAST)
    assert all(stack[0] in ("[truncated]", "control_task", "logger_task") for stack in stacks)


def test_a_wild_stack_pointer_reads_no_peripheral(recorded: Recorded) -> None:
    states = [State([*state.registers[:13], 0x40004000, *state.registers[14:17], 0x40004000, 0xe000e000], state.memory) for state in recorded[0]]
    with serving(OpenOcd, (states, recorded[1])) as (_, target):
        report = profile("remote", *target, "-n", 20)
    assert any("outside the known RAM" in note for note in report["target"]["notes"])


@pytest.mark.parametrize("kind", [OpenOcd, PyOcd])
def test_no_halt(kind: type[Probe], recorded: Recorded) -> None:
    with serving(kind, recorded) as (probe, target):
        report = profile("remote", *target, *FAST, "--no-halt")
    assert "\x03" not in probe.requests and report["stops"]["by_cause"]["sample"] == 0 and "truncated-stacks" not in codes(report)
    assert sum(share(report, name, "self") for name in ("filter", "checksum", "receive", "urgent")) > 0.5


def test_what_a_probe_can_not_do(recorded: Recorded) -> None:
    with serving(BlackMagic, recorded) as (_, target):
        assert "reads memory while the core runs" in pmp("remote", *target, "--no-halt", "--timeout", 1, status=1).stderr
    with serving(OpenOcd, recorded) as (probe, target):
        probe.pc_sample = 0
        assert_refused("missing or switched off", "remote", *target, "--no-halt")
    with serving(OpenOcd, recorded) as (_, target):
        assert "refused --monitor 'nonsense'" in pmp("remote", *target, "--monitor", "nonsense", status=1).stderr
    with BlackMagic(*recorded) as probe:
        assert_refused("--monitor swdp_scan", "remote", probe.address, "--exe", recorded[1])
    with serving(JLink, recorded) as (probe, target):
        setattr(probe, "interrupted", lambda: None)
        assert "did not stop its target within 1.0 s" in pmp("remote", *target, "--timeout", 1, status=1).stderr


def xml(text: str) -> Callable[[str], Optional[str]]:
    return lambda request: "l" + text if request.startswith("qXfer:features") else None


@pytest.mark.parametrize("words, fault", [
    ("nests more than 16 deep", xml("<target><xi:include href='target.xml'/></target>")),
    ("nests more than 16 deep", xml("<feature>" * 20000 + "</feature>" * 20000)),
    ("more than 64 files", lambda request: "l<target>" + "<xi:include href='a'/>" * 99 * ("target.xml" in request) + "</target>"
     if request.startswith("qXfer:features") else None),
    ("impossible name", xml("<target><xi:include href='../../etc/passwd'/></target>")),
    ("has no end", lambda request: "m<!-- -->" if request.startswith("qXfer:features") else None),
    ("over 8,192 registers", xml("<target>" + "<reg name='r' bitsize='32'/>" * 9000 + "</target>")),
    ("a packet of over", lambda request: "0" + "*~" * 20000 if request == "g" else None),
    ("over 1,024 threads", lambda request: "m1,2,3" if request.endswith("ThreadInfo") else None),
], ids=["recursion", "depth", "includes", "path", "endless", "registers", "runs", "threads"])
def test_a_hostile_probe(words: str, fault: Callable[[str], Optional[str]], recorded: Recorded) -> None:
    class Hostile(JLink):
        def answer(self, request: str) -> Optional[str]:
            return fault(request) or super().answer(request)

    with Hostile(*recorded) as probe:
        assert words in pmp("remote", probe.address, "--exe", recorded[1], "--mode", "wall", "-n", 5, status=1).stderr
        probe.wait_for_the_end()
    assert probe.running and set(os.listdir()) <= {"cache"}


@pytest.mark.parametrize("words, reply", [("over 10,000 stopped threads", "T00"), ("has not answered", None)], ids=["stops", "output"])
def test_a_gdbserver_that_never_stops_talking(words: str, reply: Optional[str]) -> None:
    def answer(request: str) -> Optional[str]:
        if request.startswith("qSupported"):
            return "PacketSize=1000;QNonStop+;multiprocess+;QStartNoAckMode+"
        while request == "?" and reply is None:
            stub.send("O41")
        return reply if request in ("?", "vStopped") else "OK"

    with ScriptedStub(answer) as stub:
        assert_refused(words, "remote", stub.address, "--timeout", 2)


def test_a_path_that_climbs_is_refused(tmp_path: Path) -> None:
    (tmp_path / "-0").mkdir()
    program = Path(shutil.copy(built("split"), tmp_path / "-0" / "t"))
    with workload(program) as target, gdbserver("--attach", target.pid) as (address, _), Proxy(address) as proxy:
        # The two have the same checksum.
        proxy.change_reply = lambda data: data.replace(b"/-0/t", b"/../u")
        assert_refused("'..' in its path", "remote", proxy.address, "--sysroot", tmp_path)
        wait_for(lambda: is_running(target.pid), "the target to run")
    assert sorted(os.listdir()) in (["-0"], ["-0", "cache"])
