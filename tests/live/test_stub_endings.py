"""A real gdbserver ends, or comes back, at an awkward moment."""

import json
import os
import signal
from pathlib import Path

from checks import result_of, sampling
from harness.processes import built, is_free, pmp, wait_for, workload

TRACE = ("trace", "--sysroot", "/", "--allow-breakpoints", "-o", "trace.json", "-e", "counted", "-n", 5)


def test_the_process_is_gone_when_the_stub_comes_back() -> None:
    # The second stub starts only when the process has gone.
    stub = "| while [ -e stub.pid ]; do sleep 0.01; done; echo $$ >stub.pid; exec gdbserver --once --multi - 2>/dev/null"
    with workload("split") as target, sampling("remote", stub, "--pid", target.pid, "--sysroot", "/", "--reconnect") as profiler:
        os.kill(int(Path("stub.pid").read_text()), signal.SIGKILL)
        target.popen.kill()
        target.popen.wait()
        Path("stub.pid").unlink()
        report = result_of(profiler, status=1)
    assert report["samples"]["total"] > 0
    assert f"process {target.pid} has ended" in report["failure"]


def test_a_trace_succeeds_though_the_stub_ends_at_the_detach() -> None:
    with workload("calls", "loop") as program:
        pmp(*TRACE, "--remote", f"| gdbserver --once --attach - {program.pid} 2>/dev/null")
        assert json.loads(Path("trace.json").read_text())["calls"] == 5
        wait_for(lambda: is_free(program.pid), "the program to be free")
        assert program.finish()["wrong"] == 0


def test_a_trace_succeeds_though_the_stub_falls_silent_at_the_detach() -> None:
    try:
        pmp(*TRACE, "--remote", f"| exec gdbserver --once - {built('calls')} loop 2>stub.log")
    finally:
        os.kill(int(Path("stub.log").read_text().partition("pid = ")[2].split()[0]), signal.SIGKILL)
    assert json.loads(Path("trace.json").read_text())["calls"] == 5


def test_a_traced_thread_that_reuses_an_id_has_its_own_name() -> None:
    own_ids = "unshare --map-root-user --pid --fork --mount-proc --kill-child"
    pmp(*TRACE, "--remote", f"| exec {own_ids} gdbserver --once - {built('id_reuse')} 2>/dev/null")
    (function,) = json.loads(Path("trace.json").read_text())["rows"]
    assert sorted((thread["tid"], thread["name"]) for thread in function["threads"]) == [(500, "first"), (500, "second")]
