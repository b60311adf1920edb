"""pmp trace: exact counts, and no harm, on this machine, through gdbserver and on the board."""

import contextlib
import json
import os
import pstats
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from checks import SLOW_GDBSERVER, assert_refused, codes, row
from harness.board import COMPILERS, compile_program
from harness.processes import (DEADLINE, PMP, PROJECT, Json, Process, built, gdbserver, is_free, pmp, thread_states,
                               wait_for, workload)
from harness.proxy import Proxy
from harness.serial_line import SerialLine
from harness.ssh import ssh_server

# For each case of awkward.c: what to trace, and its calls.
AWKWARD = {
    "loops": ("count_down", 100),
    "jumps": ("leaving", 100),
    "faults": ("peek", 100),
    "signals": ("tiny", 200),
    "traps": ("tiny", 100),
    "children": ("tiny", 100),
    "execs": ("tiny", 101),
    "libraries": ("compressBound@libz", 100),
}


def plain_output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, timeout=DEADLINE)


def launched(*arguments: object) -> tuple[Json, str]:
    """The report, and what the program has printed."""
    result = pmp("trace", "-o", "trace.json", *arguments)
    return json.loads(Path("trace.json").read_text()), result.stdout.partition(" · trace · ")[0].rpartition("\n")[0] + "\n"


@contextlib.contextmanager
def tracing(*arguments: object) -> Iterator[Process]:
    with Process(PMP, "trace", "--allow-breakpoints", "-o", "trace.json", *arguments, merge_errors=True) as tracer:
        assert tracer.line().startswith("pmp: tracing")
        yield tracer


def report_of(tracer: Process, status: int = 0, deadline: float = DEADLINE) -> Json:
    assert tracer.popen.wait(deadline) == status, tracer.popen.communicate()[0]
    return dict(json.loads(Path("trace.json").read_text()))


@pytest.fixture(params=["local", "remote"])
def route(request: pytest.FixtureRequest) -> Iterator[tuple[str, ...]]:
    if request.param == "local":
        yield ()
        return
    with gdbserver(options=("--multi",)) as (address, _):
        yield ("--remote", address, "--sysroot", "/")


def calls_by_caller(function: Json) -> dict[str, int]:
    return {caller["name"]: caller["calls"] for caller in function["callers"]}


def assert_thousand(report: Json) -> None:
    counted = row(report, "counted")
    assert counted["calls"] == 1000 and counted["recursive_calls"] == 600
    assert calls_by_caller(counted) == {"counted": 600, "flat": 200, "deep": 200}
    assert [(thread["name"], thread["calls"]) for thread in counted["threads"]] == [("worker", 250)] * 4
    assert report["stops"]["by_cause"]["breakpoint"] >= 2000


def code_of(pid: int, program: Path, function: str) -> bytes:
    start, size = next([int(word, 16) for word in line.split()[:2]]
                       for line in plain_output("nm", "-S", program).splitlines() if line.endswith(" " + function))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(int(Path(f"/proc/{pid}/maps").read_text().partition("-")[0], 16) + start)
        return memory.read(size)


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("gcc", ("-O0", "-static")), ("clang", ("-fuse-ld=lld",)),
                                             (COMPILERS["i386"], ("-static",))])
def test_a_thousand_calls_of_a_started_program(compiler: str, flags: tuple[str, ...], tmp_path: Path) -> None:
    program = compile_program("calls", tmp_path / "calls", *flags, compiler=compiler)
    report, output = launched("-e", "counted", "--", program)
    assert_thousand(report)
    assert output == plain_output(program)


def test_a_thousand_calls_of_a_running_program(route: tuple[str, ...]) -> None:
    with workload("calls", "wait") as program, tracing("-e", "count*", "--pid", program.pid, *route) as tracer:
        program.send(signal.SIGUSR1)
        assert_thousand(report_of(tracer))
        assert program.line() in plain_output(built("calls")).splitlines()


def test_a_program_that_gdbserver_has_started() -> None:
    with gdbserver(built("calls")) as (address, server), tracing("-e", "counted", "-e", "puts", "--remote", address) as tracer:
        report = report_of(tracer)
        assert_thousand(report)
        assert calls_by_caller(row(report, "puts")) == {"begin": 1}
        assert server.line_with("sum=") in plain_output(built("calls")).splitlines()


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_calls(case: str, route: tuple[str, ...]) -> None:
    pattern, calls = AWKWARD[case]
    with workload("awkward", case, "wait") as program, tracing("-e", pattern, "--pid", program.pid, *route) as tracer:
        program.send(signal.SIGUSR1)
        assert report_of(tracer)["calls"] == calls
        assert program.line() + "\n" == plain_output(built("awkward"), case)


def test_first_instructions_and_tail_calls() -> None:
    report, output = launched("-e", "first_*", "--", built("awkward"), "firsts")
    assert output == plain_output(built("awkward"), "firsts") and "not-traced" not in codes(report)
    callers = ("firsts", "first_jump", "first_call", "first_far_call", "first_far_jump")
    assert calls_by_caller(row(report, "first_load")) == dict.fromkeys(callers, 10)


def test_all_of_a_c_library_leaves_the_output_unchanged() -> None:
    command = ("sort", "-r", PROJECT / "LICENSE")
    report, output = launched("-e", "*@libc", "--", *command)
    assert output == plain_output(*command)
    assert row(report, "__libc_start_main")["calls"] == 1 and row(report, "malloc")["calls"] > 0
    assert len(report["rows"]) > 1500


def test_times_are_given_only_well_above_the_cost_of_a_stop() -> None:
    report, _ = launched("-e", "tiny", "-e", "slow", "-o", "t.pstats", "-o", "t.callgrind", "--", built("awkward"), "times")
    slow, tiny = row(report, "slow"), row(report, "tiny")
    assert slow["calls"] == slow["time"]["calls"] == 10 and slow["time"]["per_call_us"] > 45000
    assert slow["time"]["total_s"] < report["duration_s"]
    assert tiny["calls"] == 100 and tiny["time"] is None and "too-short" in codes(report)
    stats = {key[2]: value for key, value in pstats.Stats("t.pstats").stats.items()}
    assert stats["tiny"][:4] == (100, 100, 0, 0) and stats["slow"][3] == pytest.approx(slow["time"]["total_s"])
    assert {key[2]: value[0] for key, value in stats["tiny"][4].items()} == {"times": 100}
    assert "tiny (100x)" in plain_output("callgrind_annotate", "--tree=calling", "--inclusive=yes", "--threshold=100", "t.callgrind")

    counted, _ = launched("-e", "tiny", "--no-times", "--", built("awkward"), "times")
    assert counted["calls"] == counted["stops"]["by_cause"]["breakpoint"] - 2 == 100  # The loader stops twice.


def test_inlining_is_reported() -> None:
    report, _ = launched("-e", "partly", "-e", "nonesuch", "--", built("awkward"), "inlining")
    assert row(report, "partly")["calls"] == row(report, "partly")["inlined_copies"] == 1
    assert {"inlined", "no-match"} <= codes(report)
    assert_refused("inlined everywhere", "trace", "-e", "folded", "--", built("awkward"), "inlining")


def test_mistakes() -> None:
    assert_refused("matches 'nonesuch'", "trace", "-e", "nonesuch", "--", built("calls"))
    assert_refused("only chooses among versions", "trace", "-e", "strlen", "--", built("calls"))
    assert_refused("cannot run ./nonesuch", "trace", "-e", "f", "--", "./nonesuch")
    assert_refused("either a program", "trace", "-e", "f", status=2)
    assert_refused("can't write folded", "trace", "-e", "f", "-f", "folded", "--", "true", status=2)
    with workload("calls", "wait") as program:
        assert_refused("--allow-breakpoints", "trace", "-e", "counted", "--pid", program.pid, status=2)
        assert_refused("matches 'nonesuch'", "trace", "-e", "nonesuch", "--pid", program.pid, "--allow-breakpoints")
        wait_for(lambda: is_free(program.pid), "the program to be free")


def test_a_wrapper_and_its_exit_status() -> None:
    result = pmp("trace", "-e", "counted@calls", "-f", "json", "--", "env", built("calls"))
    assert_thousand(json.loads(result.stdout))
    assert "1 call of 1 function" in pmp("trace", "-e", "__libc_start_main", "--", "false", status=1).stdout


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTSTP, None])
def test_every_ending_removes_the_breakpoints(ending: "signal.Signals | None", route: tuple[str, ...]) -> None:
    with workload("calls", "loop") as program:
        before = code_of(program.pid, built("calls"), "counted")
        with tracing("-e", "counted", "--pid", program.pid, *route, *(() if ending else ("-n", 500))) as tracer:
            if ending:
                wait_for(lambda: code_of(program.pid, built("calls"), "counted")[1:] != before[1:], "a return's breakpoint")
                tracer.send(ending)
            assert report_of(tracer)["calls"] >= (1 if ending else 500)
        assert code_of(program.pid, built("calls"), "counted") == before
        wait_for(lambda: is_free(program.pid), "the program to be free")
        assert program.finish()["wrong"] == 0


def test_each_signal_that_would_end_pmp_ends_the_trace() -> None:
    names = "SIGQUIT SIGABRT SIGALRM SIGSTKFLT SIGXCPU SIGVTALRM SIGPROF SIGIO SIGPWR SIGSYS SIGRTMIN SIGRTMAX"
    with workload("calls", "loop") as program:
        for name in names.split():
            with tracing("-e", "counted", "--pid", program.pid) as tracer:
                tracer.send(getattr(signal, name))
                assert tracer.popen.wait(DEADLINE) == 0, name
        assert program.finish()["wrong"] == 0


@pytest.mark.parametrize("keep", [False, True])
def test_a_started_program_ends_with_the_trace_unless_it_is_kept(keep: bool) -> None:
    with Process(PMP, "trace", "-e", "counted", "-n", 10, "-o", "trace.json", *["--keep"] * keep, "--", built("calls"), "loop") as tracer:
        pid = report_of(tracer)["target"]["pid"]
        if keep:
            try:
                wait_for(lambda: is_free(pid), "the program to be free")
            finally:
                os.kill(pid, signal.SIGKILL)
        else:
            assert thread_states(pid) == []


def test_a_job_stop_holds_until_it_is_continued(route: tuple[str, ...]) -> None:
    with workload("calls", "wait") as program, tracing("-e", "counted", "--pid", program.pid, *route) as tracer:
        program.send(signal.SIGSTOP)
        wait_for(lambda: all(state in "tT" for state, _ in thread_states(program.pid)), "the stop")
        program.send(signal.SIGUSR1)
        with pytest.raises(TimeoutError):
            program.line(deadline=0.3)
        program.send(signal.SIGCONT)
        assert_thousand(report_of(tracer))


def test_a_dropped_link_is_made_again_to_remove_the_breakpoints() -> None:
    with gdbserver(options=("--multi",)) as (address, _), Proxy(address) as proxy, workload("calls", "wait") as program:
        with tracing("-e", "counted", "--pid", program.pid, "--remote", proxy.address, "--sysroot", "/") as tracer:
            proxy.drop()
            assert "link to the stub failed" in report_of(tracer, status=1)["failure"]
        program.send(signal.SIGUSR1)
        assert program.line() in plain_output(built("calls")).splitlines()


def test_a_damaged_reply_ends_the_trace_and_frees_the_threads() -> None:
    with gdbserver(options=("--multi",)) as (address, _), Proxy(address) as proxy, workload("awkward", "times", "wait") as program:
        def damage_once(data: bytes) -> bytes:
            if b"swbreak" in data:
                proxy.change_reply = lambda later: later
            return data.replace(b"swbreak", b"swbreal")

        with tracing("-e", "tiny", "--pid", program.pid, "--remote", proxy.address, "--sysroot", "/") as tracer:
            proxy.change_reply = damage_once
            program.send(signal.SIGUSR1)
            assert "damaged" in report_of(tracer, status=1)["failure"]
        assert program.line() == "result=100 seen=0"


def test_a_download_that_gdbserver_cuts_short_does_not_end_the_trace() -> None:
    with workload("handlers") as program:
        result = pmp("trace", "--allow-breakpoints", "-e", "raise@libc", "-n", 10, "--pid", program.pid, "--remote", SLOW_GDBSERVER,
                     "--trace-packets", "-f", "json")
    assert "<- (damaged)" in result.stderr and json.loads(result.stdout)["calls"] == 10


def test_a_link_that_stays_down_is_reported() -> None:
    with gdbserver(options=("--multi",)) as (address, _), Proxy(address) as proxy, workload("calls", "wait") as program:
        with tracing("-e", "counted", "--pid", program.pid, "--remote", proxy.address, "--sysroot", "/", "--timeout", 2) as tracer:
            proxy.__exit__()
            assert "may still have breakpoints" in report_of(tracer, status=1)["failure"]


def test_a_stub_behind_a_pipe() -> None:
    with workload("calls", "wait") as program:
        with tracing("-e", "counted", "--pid", program.pid, "--remote", "| gdbserver --multi - 2>/dev/null", "--sysroot", "/") as tracer:
            program.send(signal.SIGUSR1)
            assert_thousand(report_of(tracer))


def test_ctrl_c_over_ssh_removes_the_breakpoints(tmp_path: Path) -> None:
    with ssh_server(tmp_path) as (address, client), workload("calls", "loop") as program:
        before = code_of(program.pid, built("calls"), "counted")
        with tracing("-e", "counted", "--pid", program.pid, "--remote", address, "--ssh", client, "--sysroot", "/") as tracer:
            wait_for(lambda: code_of(program.pid, built("calls"), "counted")[1:] != before[1:], "a return's breakpoint")
            os.killpg(tracer.pid, signal.SIGINT)
            assert report_of(tracer)["calls"] > 0
        assert code_of(program.pid, built("calls"), "counted") == before
        wait_for(lambda: is_free(program.pid), "the program to be free")
        assert program.finish()["wrong"] == 0


class LineWithOneFault(SerialLine):
    """Puts a wrong byte at the end of the first match of `pattern`, once that is set."""
    pattern = b""

    def _damage(self, data: bytes, chance: random.Random) -> bytes:
        found = re.search(self.pattern, data) if self.pattern and self.faults == 0 else None
        if not found:
            return data
        self.faults += 1
        return data[:found.end() - 1] + b"z" + data[found.end():]


# A fault in the checksum of a request makes gdbserver start afresh.
@pytest.mark.parametrize("pattern, status", [(b"", 0), (rb"\$vStopped#.", 0), (rb"\$vCont;c:[^#]*#.", 0), (rb"\$O", 1),
                                             (rb"%Stop:T", 1), (rb"%(?=Stop:)", 1)])
def test_a_serial_line(pattern: bytes, status: int) -> None:
    with workload("awkward", "loops", "wait") as program, LineWithOneFault(4000000) as line:
        with Process("gdbserver", "--multi", line.board, merge_errors=True) as server:
            server.line_with("Remote debugging using")
            with tracing("-e", "count_down", "-n", 3, "--pid", program.pid, "--remote", line.host, "--sysroot", "/") as tracer:
                line.pattern = pattern
                program.send(signal.SIGUSR1)
                report = report_of(tracer, status)
            assert "so the trace was ended" in report["failure"] if status else report["calls"] == 3
            assert program.line() == "result=100 seen=0" and line.faults == (1 if pattern else 0)


def test_a_breakpoint_within_the_instruction_of_another_is_removed(route: tuple[str, ...]) -> None:
    with workload("awkward", "firsts", "wait") as program:
        before = code_of(program.pid, built("awkward"), "first_locked")
        with tracing("-e", "first_*locked", "--pid", program.pid, *route) as tracer:
            assert code_of(program.pid, built("awkward"), "first_locked")[:2] == b"\xcc\xcc"
            tracer.send(signal.SIGINT)
            report_of(tracer)
        assert code_of(program.pid, built("awkward"), "first_locked") == before


def trace_without_privileges(*arguments: object) -> "subprocess.CompletedProcess[str]":
    prefix = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()
    return subprocess.run([str(word) for word in (*prefix, PMP, "trace", "-o", "trace.json", *arguments)], capture_output=True, text=True,
                          timeout=DEADLINE)


def test_an_exec_of_a_program_that_cannot_be_read_lets_it_run(tmp_path: Path) -> None:
    program = Path(shutil.copy(built("calls"), tmp_path))
    program.chmod(0o111)
    result = trace_without_privileges("-e", "execvp", "--keep", "--", "env", program)
    assert result.returncode == 1 and "check that its program can be read" in result.stderr and "breakpoints" not in result.stderr
    assert "wrong=0" in result.stdout


def test_children_whose_memory_is_closed_are_taken_past_the_breakpoints() -> None:
    result = trace_without_privileges("-e", "tiny", "--", built("awkward"), "secretive")
    assert result.returncode == 0 and result.stdout.startswith(plain_output(built("awkward"), "secretive"))
    assert json.loads(Path("trace.json").read_text())["calls"] == 100


def test_sleepers_are_not_disturbed_locally() -> None:
    with workload("calls", "wait") as program:
        wait_for(lambda: {state for state, _ in thread_states(program.pid)} == {"S"}, "all to sleep")
        report = json.loads(pmp("trace", "-e", "counted", "-p", program.pid, "--allow-breakpoints", "-d", "50ms", "-f", "json").stdout)
        assert report["calls"] == report["stops"]["count"] == 0
