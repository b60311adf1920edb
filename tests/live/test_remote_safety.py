"""What pmp finds out before gdbserver attaches, and what gdbserver's stops do to system calls."""

import ctypes
import json
import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from bench.calls import Trial
from bench.holds import BOARD, HOST, on_cpus
from checks import assert_refused, codes, gdbserver_of, real_time, result_of, sampling, share
from harness.processes import DEADLINE, PMP, Json, gdbserver, is_free, pmp, profile, thread_states, wait_for, workload
from test_stubs import piped

LOCAL_FILES = ("--sysroot", "/")
SANDBOXED = ("each_call", "--sandbox", "poll", "nanosleep")


def harmed(report: Json) -> set[tuple[str, str, str]]:
    return {(harm["thread"], harm["call"], harm["effect"]) for harm in report["stops"]["harmed"]}


def test_an_old_gdbserver_gets_the_agent_for_sleepers() -> None:
    with workload("sleepers") as target:
        result = pmp("remote", piped("8.2"), "--pid", target.pid, "-n", 100, "-f", "json", *LOCAL_FILES)
        assert len(profile("dump", "--remote", piped("8.2"), "--pid", target.pid, *LOCAL_FILES)["threads"]) == 5
        assert "would interrupt epoll_wait in thread epoll" in pmp("doctor", piped("8.2"), "--pid", target.pid, "-d", 0.2, *LOCAL_FILES).stdout
        counts = target.finish()
    assert "sending the agent" in result.stderr and json.loads(result.stdout)["stops"]["method"] == "agent"
    assert (counts["interrupted"], counts["short_writes"]) == (0, 0)


@pytest.mark.parametrize("version, program", [("8.2", "threads"), ("13", "sleepers"), ("18.1", "sleepers")])
def test_no_agent_where_samples_do_no_harm(version: str, program: str) -> None:
    with workload(program) as target:
        assert profile("remote", piped(version), "--pid", target.pid, "-n", 5, *LOCAL_FILES)["stops"]["method"] != "agent"


@pytest.mark.parametrize("option", [("--no-agent",), ("--stop", "thread")])
def test_without_the_agent_each_broken_sleep_is_named(option: tuple[str, ...]) -> None:
    with workload("sleepers") as target:
        report = profile("remote", piped("8.2"), "--pid", target.pid, "-n", 20, *option, *LOCAL_FILES)
        assert target.finish()["interrupted"] > 20
    assert {("epoll", "epoll_wait", "EINTR"), ("write", "write", "short count"), ("sigwait", "rt_sigtimedwait", "possible EINTR")} <= harmed(report)
    assert "intrusive" in codes(report)


@pytest.mark.parametrize("version, attached", [("13", False), ("13", True), ("8.2", False), ("18.1", True)])
def test_vector_registers_survive_gdbservers_stops(version: str, attached: bool) -> None:
    """On an AMD CPU with AVX-512, gdbserver before 14 clears some of them if it is told that its client knows them."""
    with workload("copier") as target:
        command = f"| {gdbserver_of(version)} --attach - {target.pid} 2>/dev/null" if attached else piped(version)
        report = profile("remote", command, "--pid", target.pid, "-n", 100, "-r", 500, "--no-agent", *LOCAL_FILES)
        assert target.finish()["wrong"] == 0 and share(report, "main") > 0.9


def test_the_attach_is_counted_for_sleepers_that_are_slow_to_get_back_to_sleep() -> None:
    real_time(1)  # Skips the test without that right.
    with on_cpus(BOARD), workload("sleepers") as target, on_cpus(HOST), gdbserver(options=("--multi",)) as (address, _):
        os.sched_setscheduler(target.pid, os.SCHED_FIFO, os.sched_param(1))  # The main thread now starves the others.
        report = profile("remote", address, "--pid", target.pid, "--stop", "thread", "-d", 3, *LOCAL_FILES)
        counts = target.finish()
    assert 0 < counts["interrupted"] + counts["short_writes"] <= report["stops"]["calls"]["interrupted_at_attach_or_detach"]


def test_gdbservers_own_attach_is_counted_beside_the_agent() -> None:
    with workload("sleepers") as target, gdbserver(target.pid, options=("--attach",)) as (address, _):
        report = profile("remote", address, "--stop", "agent", "-n", 20, *LOCAL_FILES)
        counts = target.finish()
    assert 0 < counts["interrupted"] + counts["short_writes"] <= report["stops"]["calls"]["interrupted_at_attach_or_detach"]
    assert ("epoll", "epoll_wait", "possible EINTR") in harmed(report)


def test_a_sandboxed_program_gets_the_agent() -> None:
    with workload(*SANDBOXED) as target:
        result = pmp("remote", piped("13"), "--pid", target.pid, "-d", 0.5, "-f", "json", *LOCAL_FILES)
        assert len(profile("dump", "--remote", piped("13"), "--pid", target.pid, *LOCAL_FILES)["threads"]) == 3
        assert target.finish()["poll_differed"] == 0
    assert "seccomp filter" in result.stderr and json.loads(result.stdout)["stops"]["method"] == "agent"


@pytest.mark.parametrize("option", [("--no-agent",), ("--stop", "thread"), ("--stop", "batch"), ("--stop", "interrupt"), ()])
def test_a_sandboxed_program_is_refused_without_the_agent(option: tuple[str, ...], monkeypatch: pytest.MonkeyPatch) -> None:
    if not option:
        monkeypatch.setenv("PMP_AGENTS", str(Path.cwd()))
    with workload(*SANDBOXED) as target:
        assert_refused("--accept-risk", "remote", piped("13"), "--pid", target.pid, "-d", 1, *option)
        assert target.finish()["poll_differed"] == 0


def test_a_sandboxed_programs_death_is_explained() -> None:
    with workload(*SANDBOXED) as target:
        result = pmp("remote", piped("13"), "--pid", target.pid, "-d", 30, "--stop", "batch", "--accept-risk", *LOCAL_FILES, status=None)
        assert target.popen.wait(DEADLINE) == -signal.SIGSYS
    assert "killed by SIGSYS" in result.stdout + result.stderr and "restart_syscall" in result.stdout + result.stderr


def allow_every_call() -> None:
    """A seccomp filter for this process and its children, as a container has."""
    step = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000))
    program = ctypes.create_string_buffer(struct.pack("HP", 1, ctypes.addressof(step)))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, program) == 0


def test_a_containers_filter_is_no_obstacle() -> None:
    with workload("threads", preexec_fn=allow_every_call) as target:
        assert "Seccomp:\t2" in Path(f"/proc/{target.pid}/status").read_text()
        report = profile("remote", piped("13"), "--pid", target.pid, "-n", 5, *LOCAL_FILES, preexec_fn=allow_every_call)
    assert report["stops"]["method"] != "agent"


@pytest.mark.parametrize("call", ["getrandom", "urandom", "write", "sendmsg", "waitall", "sendfile", "copy_range"])
def test_a_transfer_is_cut_short_seldom_and_as_reported(call: str) -> None:
    with workload("each_call", call) as target:
        report = profile("remote", piped("13"), "--pid", target.pid, "-d", 1, "-r", 300, *LOCAL_FILES)
        trial = Trial(target.finish(), report)
    # gdbserver's attach and detach find a running thread in its call without pmp's seeing it.
    assert trial.differed[call] <= 6 and trial.unreported[call] <= 2
    assert report["samples"]["total"] > 10 and ("left-alone" in codes(report) or call not in ("getrandom", "urandom", "copy_range"))


@pytest.mark.parametrize("call", ["to_the_end", "no_wait", "file", "pipe"])
def test_a_usual_short_count_is_no_harm(call: str) -> None:
    with workload("each_call", call) as target:
        report = profile("remote", piped("13"), "--pid", target.pid, "-n", 150, "-r", 500, "--max-overhead", "50%", *LOCAL_FILES)
    assert all(effect != "short count" for _, _, effect in harmed(report)) and share(report, "repeat") > 0.9


@pytest.mark.parametrize("method", ["batch", "thread"])
def test_an_uninterruptible_sleep_leaves_nothing_stopped(method: str) -> None:
    """gdbserver answers nothing while it waits for the thread to stop, and must outlive pmp to take its SIGSTOP back."""
    with workload("slow_to_stop", stdin=subprocess.PIPE, bufsize=0) as target:
        assert target.popen.stdin
        with sampling("remote", piped("13"), "--pid", target.pid, "--stop", method, "--timeout", 1, *LOCAL_FILES) as profiler:
            target.popen.stdin.write(b"1")
            wait_for(lambda: thread_states(target.pid)[0][0] == "D", "the uninterruptible sleep")
            profiler.send(signal.SIGINT)
            report = result_of(profiler, status=profiler.popen.wait(DEADLINE))
            assert "kill -CONT" in json.dumps(report)
            target.popen.stdin.write(b"2")
            target.line_with("awake")
            wait_for(lambda: is_free(target.pid), "the target to be free")


def test_a_stranger_with_the_same_pid_is_not_profiled() -> None:
    """In a pid namespace of its own, the target and its gdbserver end while pmp is suspended."""
    script = f"""
        sleep 600 & target=$!
        {PMP} remote "| echo \\$\\$ >stub; exec gdbserver --attach - $target" --reconnect --mode wall -o run.pmp -o report.json -d 30 & profiler=$!
        until [ -s run.pmp ]; do sleep 0.01; done
        kill -STOP $profiler; kill -9 $(cat stub) $target; wait $target
        sleep 0.05  # Start times are in steps of 10 ms.
        echo $((target - 1)) >/proc/sys/kernel/ns_last_pid
        sleep 600 & [ $! = $target ] || exit 1
        kill -CONT $profiler; wait $profiler; [ $? = 1 ]"""
    namespace = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child")
    subprocess.run([*namespace, "sh", "-c", script], check=True, timeout=DEADLINE)
    assert "has ended" in json.loads(Path("report.json").read_text())["failure"]
