"""A profiled program behaves as if pmp weren't there."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from bench.endurance import DISCREPANCIES, ENDINGS, end_at_random_moments
from checks import (Way, calls_until_one_is_restarted, codes, real_time, recorded, result_of, samples_in, sampling, share, wait_for_more_samples, whole)
from harness.processes import (PMP, Json, Process, built, gdbserver, is_free, is_running, pmp, profile, thread_states, wait_for, workload)


def is_stopped(pid: int) -> bool:
    return all(state in "Tt" for state, _ in thread_states(pid))


def cpu_ticks(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


def test_each_signal_arrives_once_with_its_siginfo(way: Way) -> None:
    with workload("signals") as target:
        report = way.profile(target.pid, "-n", 1000 if way.address else 10000, "-r", 500 if way.address else 5000)
        counts = target.finish()
    assert counts["queued"] > 100 and counts["timers"] > 100 and not any(counts[key] for key in DISCREPANCIES), counts
    assert whole(report) > 0.98


@pytest.mark.parametrize("how, ending, status", [("crash", "was killed by SIGSEGV", -11), ("exit", "exited with status 7", 7)])
def test_the_report_says_how_the_target_ended(way: Way, how: str, ending: str, status: int) -> None:
    no_core = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))}
    with workload("life_cycle", how, **no_core) as target, sampling(*way.to(target.pid), "-r", 1000) as profiler:
        target.send(signal.SIGUSR1)
        assert result_of(profiler)["target"]["ending"] == ending
        assert target.popen.wait(60) == status


@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGTSTP])
def test_stop_and_continue_from_outside(way: Way, stop: int) -> None:
    def stop_target() -> None:
        target.send(stop)
        wait_for(lambda: is_stopped(target.pid), "the stop")

    with workload("threads") as target, sampling(*way.to(target.pid), "-r", 300) as profiler:
        stop_target()
        durations = [recorded("live.pmp")["duration_s"]]
        wait_for(lambda: recorded("live.pmp")["duration_s"] > durations[0] + 0.5, "pmp to go on")
        used = cpu_ticks(target.pid)
        wait_for(lambda: recorded("live.pmp")["duration_s"] > durations[0] + 1.3, "pmp to go on")
        assert cpu_ticks(target.pid) == used
        target.send(signal.SIGCONT)
        wait_for_more_samples()
        stop_target()
        profiler.send(signal.SIGINT)
        result_of(profiler)
        wait_for(lambda: all(state == ("T", 0) for state in thread_states(target.pid)), "the target to be stopped and untraced")


@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGTSTP])
def test_no_job_stop_is_lost_among_the_samples(way: Way, stop: int) -> None:
    def is_still() -> bool:
        used = cpu_ticks(target.pid)
        return all(is_stopped(target.pid) for _ in range(200)) and cpu_ticks(target.pid) == used

    with workload("threads") as target, sampling(*way.to(target.pid), "-r", 1000):
        for _ in range(15):
            target.send(stop)
            wait_for(is_still, "the stop")
            target.send(signal.SIGCONT)
            used = cpu_ticks(target.pid)
            wait_for(lambda: cpu_ticks(target.pid) > used + 4 and is_running(target.pid), "the target to go on")
        wait_for_more_samples()


def test_a_stopped_process_stays_stopped() -> None:
    with workload("split") as target, Way("auto") as remote:
        target.send(signal.SIGSTOP)
        wait_for(lambda: is_stopped(target.pid), "the stop")
        used = cpu_ticks(target.pid)
        assert "no-progress" in codes(profile("attach", target.pid, "-d", 0.5))
        assert share(profile("attach", target.pid, "-d", 0.3, "--mode", "wall"), "main") == 1
        assert "is stopped" in pmp(*remote.to(target.pid), status=1).stderr
        assert thread_states(target.pid) == [("T", 0)] and cpu_ticks(target.pid) == used


def test_the_rest_of_the_process_group_is_untouched(way: Way) -> None:
    with workload("split") as leader, workload("split", process_group=leader.pid) as member:
        for target in (leader, member):
            assert way.profile(target.pid, "-n", 20)["samples"]["total"] == 20
        assert leader.popen.poll() is None and member.popen.poll() is None


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_sleepers_are_not_disturbed(default_way: Way, mode: str) -> None:
    with workload("sleepers") as target, sampling(*default_way.to(target.pid), "--mode", mode, "-d", 2, "-r", 300) as profiler:
        report = result_of(profiler)
        counts = target.finish()
    calls = report["stops"]["calls"]
    assert counts["timeouts"] >= 10 and counts["sigints"] == 0 and calls["interrupted"] == 0
    assert counts["interrupted"] + counts["short_writes"] <= calls["interrupted_at_attach_or_detach"]
    if default_way.address:
        assert report["stops"]["method"] == "thread" and "would interrupt" in report["stops"]["reason"]
    else:
        assert calls["interrupted_at_attach_or_detach"] == 0
    if mode == "wall":
        assert all(share(report, name) > 0.1 for name in ("in_epoll", "in_recv", "in_sigwait")) and whole(report) > 0.98
        assert all(thread["stops"]["count"] <= 5 for thread in report["threads"] if thread["name"] in ("recv", "sigwait"))


def test_a_forced_batch_counts_what_it_interrupts() -> None:
    with workload("sleepers") as target, Way("batch") as remote:
        report = remote.profile(target.pid, "-n", 50)
        counts = target.finish()
    calls = report["stops"]["calls"]
    assert 100 < counts["interrupted"] <= calls["interrupted"] + calls["interrupted_at_attach_or_detach"] + 3
    assert "intrusive" in codes(report)


def test_auto_takes_the_batch_where_it_is_harmless() -> None:
    with workload("threads") as target, Way("auto") as remote:
        assert remote.profile(target.pid, "-n", 200)["stops"]["method"] == "batch"


def test_the_race_with_falling_asleep_is_undone(default_way: Way) -> None:
    """From its own CPU a thread can hardly be caught so. At a priority that pmp can't outrank, it is stopped from another."""
    with workload("dozer", 200000, prefix=() if default_way.address else real_time(99)) as target:
        calls = calls_until_one_is_restarted(*default_way.to(target.pid), "-r", 1000 if default_way.address else 10000)
        counts = target.finish()
    assert counts["timeouts"] > 0 and counts["other"] == 0
    assert counts["interrupted"] <= (calls["interrupted"] + 2 if default_way.address else 0)


def sample_a_writer(call: str, prefix: tuple[str, ...] = ()) -> tuple[int, Json]:
    """The writes that the program saw cut short, and the report."""
    with workload("writer", call, prefix=prefix) as target:
        command = (*prefix, PMP, "attach", target.pid, "-n", 500, "-r", 1000, "-f", "json")
        report = json.loads(subprocess.check_output([str(word) for word in command], timeout=300))
        counts = target.finish()
    assert counts["writes"] > 10 and counts["short_writes"] <= report["stops"]["calls"]["short_writes"]
    return counts["short_writes"], report


@pytest.mark.parametrize("call", ["write", "writev", "sendmsg"])
def test_a_running_writer_is_cut_short_only_as_reported(call: str) -> None:
    """Without privileges, pmp can't see that a running thread is in a write."""
    short_writes, report = sample_a_writer(call, ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ())
    assert "intrusive" in codes(report) or short_writes == 0


@pytest.mark.parametrize("call", ["write", "writev", "sendmsg"])
def test_root_seldom_cuts_a_write_short(call: str) -> None:
    if os.geteuid() != 0:
        assert not os.environ.get("CI"), "CI needs the right to read kernel stacks"
        pytest.skip("only root may read kernel stacks")
    short_writes, report = sample_a_writer(call)
    assert short_writes < report["samples"]["total"] / 20


def test_threads_that_come_and_go(way: Way) -> None:
    with workload("life_cycle", "churn") as target:
        report = way.profile(target.pid, "-d", 2, "-r", 500)
        assert target.finish()["threads"] > 100
    assert "short-lived-threads" in codes(report)
    assert way.address or share(report, "brief") > 0.7


@pytest.mark.parametrize("how", ["late-thread", "main-exits"])
def test_a_thread_that_starts_later(way: Way, how: str) -> None:
    with workload("life_cycle", how) as target, sampling(*way.to(target.pid)) as profiler:
        target.send(signal.SIGUSR1)
        wait_for(lambda: share(recorded("live.pmp"), "lasting") > 0, "samples of the new thread")
        profiler.send(signal.SIGINT)
        assert whole(result_of(profiler)) > 0.9
        wait_for(lambda: is_running(target.pid), "the target to run")
        assert share(profile("attach", target.pid, "-n", 5), "lasting") == 1


@pytest.mark.parametrize("how", ["exec", "exec-from-thread"])
def test_profiling_goes_on_after_exec(way: Way, how: str) -> None:
    with workload("life_cycle", how, built("split")) as target, sampling(*way.to(target.pid), "-r", 500) as profiler:
        target.send(signal.SIGUSR1)
        wait_for(lambda: share(recorded("live.pmp"), "sixty") > 0.1, "samples of the new program")
        profiler.send(signal.SIGINT)
        report = result_of(profiler)
        wait_for(lambda: is_free(target.pid), "the target to be free")
    assert share(report, "wait_for_trigger") > 0 and whole(report) > 0.95


def test_an_exec_from_a_thread_that_pmp_is_waiting_for() -> None:
    """The thread takes on the id of its process, and looks like another that is traced. A rival keeps it from stopping."""
    one_cpu = ("taskset", "-c", "0")
    with workload("split", prefix=one_cpu), Process(*one_cpu, "nice", built("life_cycle"), "exec-again-from-thread") as target:
        report = profile("attach", target.pid, "-r", "10khz", "-d", 2)
        wait_for(lambda: is_free(target.pid), "the target to be free")
        assert target.popen.poll() is None
    assert share(report, "start_anew") > 0


@pytest.mark.parametrize("how", ["exec-again", "exec-again-from-thread"])
def test_a_local_attach_waits_for_the_end_of_an_exec(how: str) -> None:
    """For a moment the process has no program, or the thread that pmp has picked is gone."""
    with Process(built("life_cycle"), how) as target:
        for _ in range(60):
            pmp("attach", target.pid, "-n", 1, "-r", "1khz")
        assert target.popen.poll() is None


def test_an_attach_in_the_middle_of_an_exec() -> None:
    """The kernel then sends a SIGTRAP, which must not reach the program."""
    with Process(built("life_cycle"), "exec-again") as target, Way("auto") as remote:
        for _ in range(20):
            pmp(*remote.to(target.pid), "-d", "20ms")
            wait_for(lambda: is_free(target.pid) or target.popen.poll() is not None, "the target to be free")
            assert target.popen.poll() is None


def test_children_are_untouched(way: Way) -> None:
    with workload("life_cycle", "fork") as target:
        report = way.profile(target.pid, "-d", 1.5, "-r", 300)
        counts = target.finish()
    assert counts["children"] > 4 and counts["failed"] == 0 and share(report, "in_child") == 0


def test_subprocesses_are_profiled_on_request() -> None:
    with workload("life_cycle", "fork") as target:
        assert share(profile("attach", target.pid, "--subprocesses", "-n", 300, "-r", 300), "in_child") > 0.5
        assert target.finish()["failed"] == 0


def test_the_others_go_on_beside_a_thread_that_cannot_be_stopped(default_way: Way) -> None:
    with workload("life_cycle", "vfork") as target:
        report = default_way.profile(target.pid, "-d", 2, "--mode", "wall", "--max-hold", "1s")
    assert share(report, "lasting") > 0.3 and report["samples"]["total"] > 50, (report["stops"], report["warnings"])


def test_pmp_may_end_at_any_moment() -> None:
    """In its first moments pmp has no handlers yet, and dies of any signal."""
    assert set(end_at_random_moments(12, seed=1)) <= {0, *(-ending for ending in ENDINGS)}


def test_pmp_may_end_in_the_midst_of_sampling() -> None:
    assert end_at_random_moments(12, seed=2, after_first_samples=True) == {0: 9, -signal.SIGKILL: 3}


def test_gdbserver_s_own_sigstop_never_reaches_the_program() -> None:
    """Attaching in a storm of signals makes gdbserver report it now and then."""
    with workload("signals") as target, Way("batch") as remote:
        for _ in range(40):
            pmp(*remote.to(target.pid), "-d", "30ms", "-r", "2khz")
            wait_for(lambda: is_free(target.pid), "the target to be free", 10)


def test_ctrl_z_lets_go_first(way: Way) -> None:
    with workload("threads") as target, sampling(*way.to(target.pid), "-r", "5khz") as profiler:
        for _ in range(3):
            profiler.send(signal.SIGTSTP)
            wait_for(lambda: is_stopped(profiler.pid), "pmp to stop")
            wait_for(lambda: is_running(target.pid) if way.address else is_free(target.pid), "the target to run", 5)
            profiler.send(signal.SIGCONT)
            wait_for(lambda: not is_stopped(profiler.pid), "pmp to go on")
        wait_for_more_samples()


def test_a_closed_pipe(way: Way) -> None:
    with workload("split") as target, Process(PMP, *way.to(target.pid), "-d", 1, "-f", "recording", merge_errors=True) as profiler:
        assert profiler.popen.stdout
        profiler.popen.stdout.close()
        assert profiler.popen.wait(60) == 0
        wait_for(lambda: is_free(target.pid), "the target to be free")


def test_a_full_disk_loses_no_sample() -> None:
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12000, 12000))}
    with workload("split") as target:
        result = pmp("attach", target.pid, "-n", 3000, "-r", 1000, "-o", "full.pmp", status=1, **limit)
        assert "No space left" in pmp("attach", target.pid, "-n", 5, "-o", "/dev/full", status=1).stderr and is_free(target.pid)
    assert "3,000 samples" in result.stdout and "cannot write full.pmp" in result.stderr
    assert 0 < samples_in("full.pmp") < 3000 and "incomplete-recording" in codes(recorded("full.pmp"))


def test_a_thousand_parked_threads_are_never_stopped() -> None:
    with workload("threads", 1000) as target:
        report = profile("attach", target.pid, "-d", 2, "--mode", "wall")
    parked = [thread for thread in report["threads"] if thread["name"] == "parked"]
    assert len(parked) == 1000 and not any(thread["stops"]["count"] for thread in parked)
    assert share(report, "parked") == pytest.approx(1000 / 1003, abs=0.002) and whole(report) > 0.999


def test_a_real_time_thread_is_sampled_and_noticed(default_way: Way) -> None:
    with workload("split", 30, prefix=("taskset", "-c", 1, *real_time(10))) as target:
        report = default_way.profile(target.pid, "-n", 50, *(("--timeout", 20) if default_way.address else ()))
    assert share(report, "main") == 1 and "real-time" in codes(report)


def test_max_hold_gives_up_with_a_report(way: Way) -> None:
    with workload("split") as target:
        report = way.profile(target.pid, "--max-hold", "1us", status=1)
        wait_for(lambda: is_free(target.pid), "the target to be free")
    assert "--max-hold" in report["failure"] and report["samples"]["total"] >= 1


def test_the_tally_and_its_warnings() -> None:
    with workload("split") as busy, workload("periodic", "sleep") as lazy, gdbserver("--attach", busy.pid) as (address, _):
        report = profile("remote", address, "--sysroot", "/", "-r", "10khz", "-d", 1)
        assert "mostly-blocked" in codes(profile("attach", lazy.pid, "-d", 1))
        assert codes(profile("attach", busy.pid, "-n", 500, "-r", 200)) == set()
    stops = report["stops"]
    assert {"intrusive", "rate-not-reached"} <= codes(report)
    assert sum(bar["count"] for bar in stops["histogram"]) == stops["count"] == report["threads"][0]["stops"]["count"]
    assert stops["longest"]["hold_us"] == stops["hold_us"]["max"]


def test_time_in_which_pmp_is_kept_waiting_is_no_hold() -> None:
    """strace delays the sampling thread's reads of /proc by 0.1 s each, in which the target has their one CPU."""
    one_cpu = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
    delayed = ("strace", "-o", "/dev/null", "-e", "trace=pread64", "-e", "inject=pread64:delay_exit=100000")
    with workload("split", prefix=one_cpu) as target:
        command = (*one_cpu, *delayed, PMP, "attach", target.pid, "-n", 5, "-f", "json")
        report = json.loads(subprocess.check_output([str(word) for word in command], timeout=300))
    assert report["samples"]["total"] == 5 and report["stops"]["hold_us"]["p50"] < 100_000


def test_pause_and_resume() -> None:
    with workload("split") as target, sampling("attach", target.pid, "--paused", "-d", 1, wait=False) as profiler:
        wait_for(lambda: recorded("live.pmp"), "the recording to begin")
        used = cpu_ticks(target.pid)
        wait_for(lambda: cpu_ticks(target.pid) > used + 120, "longer than the duration")
        assert samples_in("live.pmp") == 0
        profiler.send(signal.SIGUSR1)
        report = result_of(profiler)
    assert report["duration_s"] == 1 and report["paused_s"] > 1 and 0 < report["samples"]["seconds"] < 1.1


def test_delay_skips_the_start() -> None:
    report = profile("run", "--delay", "1.5", "-n", 20, "--", "sh", "-c", f"{built('hotspot')} 1; exec {built('split')}")
    assert share(report, "main") == 1 and report["duration_s"] < 1.5
