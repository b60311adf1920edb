"""Starting a program through gdbserver, waiting for one, and --exe for a program that is yet to run."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Iterator

import pytest

from checks import assert_refused, codes, result_of, sampling, share, whole
from harness.agent import agents_of
from harness.processes import DEADLINE, PMP, Process, built, gdbserver, is_free, pmp, profile, wait_for, workload
from test_stubs import lldb_server, piped

HERE = ("--sysroot", "/")
WAYS = ("local", "auto", "agent")


@pytest.fixture
def address() -> Iterator[str]:
    with gdbserver(options=("--multi",)) as (found, server):
        yield found
        wait_for(lambda: not agents_of(server.pid), "the agent to end")


def attach(way: str, address: str) -> tuple[str, ...]:
    return ("attach",) if way == "local" else ("remote", address, "--stop", way, *HERE)


def is_gone(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    return True


@pytest.mark.parametrize("version", ["8.2", "13", "18.1"])
def test_arguments_arrive_unchanged_and_the_status_is_passed_on(version: str) -> None:
    words = ["two words", "", "it's", '"quoted"', "$HOME `id` *", "back\\slash", "line\nbreak", "größe", "x" * 30000]
    script = ("import json, os, sys; json.dump([sys.argv[1:], list(os.environ), open('/proc/self/personality').read()], open('seen', 'w'));"
              "sys.exit(7)")
    report = profile("remote", piped(version), *HERE, "--", sys.executable, "-c", script, *words, status=7)
    arguments, environment, personality = json.loads(Path("seen").read_text())
    assert arguments == words
    assert not [name for name in environment if name.startswith("PMP_SCRIPT")]
    assert int(personality, 16) == 0  # Addresses are still random.
    assert report["target"]["ending"] == "exited with status 7"


@pytest.mark.parametrize("version", ["8.2", "13", "18.1"])
def test_a_program_is_sampled_before_main_and_ends_with_the_run(version: str) -> None:
    report = profile("remote", piped(version), *HERE, "-r", 500, "-n", 30, "--", built("slow_start"))
    assert report["target"]["program"] == "slow_start"
    assert share(report, "before_main") > 0.5 and whole(report) > 0.8
    assert is_gone(report["target"]["pid"])


def test_keep_leaves_it_running(address: str) -> None:
    pid = profile("remote", address, *HERE, "-n", 1, "--keep", "--", built("split"))["target"]["pid"]
    try:
        wait_for(lambda: is_free(pid), "the program to be free")
    finally:
        os.kill(pid, signal.SIGKILL)


def test_it_gets_sigterm_first_and_then_sigkill(address: str) -> None:
    script = "trap 'echo >asked' TERM; while :; do :; done"
    report = profile("remote", address, *HERE, "-n", 20, "--", "sh", "-c", script)
    assert Path("asked").exists() and is_gone(report["target"]["pid"])


@pytest.mark.parametrize("version", ["8.2", "13", "18.1"])
def test_a_program_that_cannot_be_run_is_told(version: str) -> None:
    Path("data").write_text("text")
    assert_refused("cannot run /no/such on the target: it or its loader was not found", "remote", piped(version), "--", "/no/such")
    assert_refused("chmod +x", "remote", piped(version), "--", "./data")


def test_gdbserver_serves_on_after_each_start(address: str) -> None:
    assert_refused("not found", "remote", address, "--", "no-such-program")
    for _ in range(2):
        assert profile("remote", address, *HERE, "--", "false", status=1)["target"]["exit_status"] == 1
        assert is_gone(profile("remote", address, *HERE, "-n", 1, "--", built("split"))["target"]["pid"])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may make gdbserver real-time")
def test_it_does_not_inherit_real_time_priority() -> None:
    with gdbserver(options=("--multi",), prefix=("chrt", "-f", 1)) as (address, _):
        report = profile("remote", address, *HERE, "--", "sh", "-c", "chrt -p $$ >policy")
    assert "SCHED_OTHER" in Path("policy").read_text()
    assert report["target"]["program"] == Path("/bin/sh").resolve().name


def test_stubs_that_cannot_start_a_program_say_so() -> None:
    with workload("split") as target:
        with lldb_server(target.pid) as address:
            assert_refused("can't start programs", "remote", address, "--", "true")
        wait_for(lambda: is_free(target.pid), "the target to be free")
        with gdbserver(target.pid, options=("--attach",)) as (address, _):
            assert_refused(f"already had process {target.pid}", "remote", address, "--", "true")
            wait_for(lambda: is_free(target.pid), "the target to be free")


@pytest.mark.parametrize("way", WAYS)
def test_waiting_for_a_process(way: str, address: str) -> None:
    program = Path(shutil.copy(built("split"), f"w{os.getpid()}")).resolve()
    with sampling(*attach(way, address), "--name", program.name, "--wait", "-n", 20, wait=False) as profiler:
        assert profiler.popen.stderr and b"waiting for a process named" in profiler.popen.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            profiler.popen.wait(0.5)
        with workload(program) as target:
            report = result_of(profiler)
            assert report["target"]["pid"] == target.pid and share(report, "main") > 0.5
            wait_for(lambda: is_free(target.pid), "the target to be free")


@pytest.mark.parametrize("way", WAYS)
def test_ctrl_c_ends_the_wait(way: str) -> None:
    with gdbserver(options=("--multi",)) as (address, server):
        with Process(PMP, *attach(way, address), "--name", "never-there", "--wait", merge_errors=True) as profiler:
            profiler.line_with("waiting")
            wait_for(lambda: way != "agent" or agents_of(server.pid), "the agent")
            profiler.send(signal.SIGINT)
            assert "interrupted before a process named 'never-there' appeared" in profiler.line()
            assert profiler.popen.wait(DEADLINE) == 1
        wait_for(lambda: not agents_of(server.pid), "the agent to end")
        assert server.popen.poll() is None


@pytest.mark.parametrize("way", WAYS)
def test_exe_may_name_the_program_that_a_script_execs(way: str, address: str) -> None:
    subprocess.run(["strip", "-o", "app", built("split")], check=True)
    start = (*(("run",) if way == "local" else attach(way, address)), "-r", 500, "-d", "700ms")
    script = ("--", "sh", "-c", "sleep 0.2; exec ./app >/dev/null")
    report = profile(*start, "--exe", built("split"), *script)
    assert share(report, "sixty") > 0 and "build-mismatch" not in codes(report)
    assert "does not match any program that was sampled" in pmp(*start, "--exe", built("hotspot"), *script, status=1).stderr


def test_another_build_of_the_running_program_is_refused_at_once() -> None:
    shutil.copy(built("hotspot"), "split")
    assert "does not match the target's" in pmp("run", "--exe", "split", "--", built("split"), status=1).stderr


def test_options_that_do_not_go_together() -> None:
    assert_refused("add --name", "attach", "--pid", 1, "--wait", status=2)
    assert_refused("--stop interrupt", "remote", "| false", "--stop", "interrupt", "--", "true", status=2)
