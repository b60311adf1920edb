"""The main job, on this machine."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from bench.accuracy import kernel_share
from bench.calls import WITHOUT_ROOT
from checks import (Way, assert_share, assert_split, codes, folded, result_of, row, sampling, share, share_with, whole)
from harness.processes import PMP, Process, built, free_port, gdbserver, is_free, pmp, profile, wait_for, workload
from harness.proxy import Proxy


def test_known_split(way: Way) -> None:
    with workload("split") as target:
        report = way.profile(target.pid, "-n", 1000, "-r", 400)
        wait_for(lambda: is_free(target.pid), "the target to be free")
    assert_split(report)
    assert report["samples"]["total"] == 1000 and report["stops"]["count"] >= 1000
    assert report["stops"]["estimated"] == (way.name != "local")
    assert (row(report, "sixty")["file"], row(report, "sixty")["module"]) == ("split.c", "split")
    assert all(each["self"]["low"] <= each["self"]["share"] <= each["self"]["high"] for each in report["rows"])
    if way.name != "local":
        assert report["stops"]["by_cause"]["attach"] == report["stops"]["by_cause"]["detach"] == 1


def test_threads_get_the_cpu_time_that_they_had(way: Way) -> None:
    with workload("threads", 1, 5, prefix=("taskset", "-c", 0)) as target:
        report = way.profile(target.pid, "-d", 4, "-r", 200)
        used = target.finish()
    assert share(report, "work_first") == pytest.approx(used["first"] / (used["first"] + used["second"]), abs=0.06)
    # A batch wakes the sleepers, which on a slow machine costs them enough CPU time to be listed without samples.
    assert {thread["name"] for thread in report["threads"] if thread["count"] > 0} == {"first", "second"}
    assert report["samples"]["seconds"] < report["duration_s"] * 1.05


@pytest.mark.parametrize("many", [60, 150], ids=["polled", "searched"])
def test_those_on_a_cpu_are_found_in_a_crowd(many: int) -> None:
    """Most of the crowd is nice, so a pick among the runnable threads would give the few far too little."""
    with workload("crowd", 4, many, prefix=("taskset", "-c", 0)) as target:
        report = profile("attach", target.pid, "-n", 600, "-r", 300)
        used = target.finish()
    assert_share(report, "work_of_the_few", used["few"] / (used["few"] + used["many"]))
    assert whole(report) > 0.9


def test_wall_mode_has_every_thread_for_the_whole_time(way: Way) -> None:
    with workload("threads", 2) as target:
        report = way.profile(target.pid, "-d", 2, "--mode", "wall")
    assert [thread["share"] for thread in report["threads"]] == pytest.approx([0.2] * 5, abs=0.04)
    assert share(report, "parked") == pytest.approx(0.4, abs=0.04) and whole(report) > 0.98
    assert report["samples"]["blocked_share"] == pytest.approx(0.6, abs=0.05)
    assert row(report, "work_first")["blocked_share"] == 0
    assert way.name == "batch" or report["samples"]["reused"] > report["samples"]["total"] / 2


@pytest.mark.parametrize("threads_per_cpu", [0, 1, 3])
def test_samples_are_not_pulled_toward_system_calls(threads_per_cpu: int) -> None:
    with workload("syscalls", max(1, threads_per_cpu * len(os.sched_getaffinity(0)))) as target:
        report = profile("attach", target.pid, "-n", 10000, "-r", "2khz")
        truth = target.finish()["kernel_ppm"] / 1e6
    assert kernel_share(report) == pytest.approx(truth, abs=0.05) and "syscall-bias" not in codes(report)


@pytest.mark.parametrize("prefix", [(), WITHOUT_ROOT], ids=["root", "user"])
def test_samples_are_not_pulled_toward_calls_that_enter_the_scheduler(prefix: tuple[str, ...]) -> None:
    """The program spends about 1% of its time reading its CPU clock. That is where a pmp that waits for the CPU gets it."""
    assert share(profile("run", "--", built("inventory"), 3000, prefix=prefix), "nanoseconds") < 0.09


def test_remote_stops_admit_that_they_are() -> None:
    with workload("syscalls") as target, Way("batch") as remote:
        assert "syscall-bias" in codes(remote.profile(target.pid, "-n", 300, "-r", 300))


def test_a_periodic_job_is_not_locked_onto() -> None:
    with workload("periodic") as target:
        assert_share(profile("attach", target.pid, "-r", 100, "-n", 400), "job", 0.1)


def test_deep_stacks_are_no_rarer(way: Way) -> None:
    """The deep half costs far more to copy, so the budget slows the rate there, and the batch has to find its depth."""
    with workload("recursion", 400, 200) as target:
        report = way.profile(target.pid, "-n", 400, "--max-overhead", "30%" if way.address else "0.5%", "-r", 1000)
    assert_share(report, "deep", 0.5)
    assert whole(report) > 0.97 and "rate-not-reached" in codes(report)


def test_max_overhead_bounds_the_held_share() -> None:
    with workload("split") as target:
        report = profile("attach", target.pid, "-r", "20khz", "--max-overhead", "1%", "-d", 2)
    assert 0.003 < report["stops"]["held_share"] < 0.02


def test_cpp_names_and_inlined_frames() -> None:
    stacks = folded("run", "-n", 50, "--", built("templates"))
    assert share_with(stacks, "main", "geometry::Mesh<int, 8ul>::refine", "geometry::mix<int>") > 0.9
    assert sum(stacks.values()) == 50


def test_python_has_whole_stacks() -> None:
    code = "import json, re\nprint('ready', flush=True)\nwhile True: re.sub('[0-4]+', 'x', json.dumps(sorted(map(str, range(999)))))"
    with workload(Path("/usr/bin/python3"), "-c", code) as target:
        assert whole(profile("attach", "--pid", target.pid, "-n", 1000, "-r", 500)) >= 0.99


def test_redis_has_whole_stacks() -> None:
    port = free_port()
    with Process("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "") as server:
        server.line_with("Ready to accept")
        with Process("redis-benchmark", "-p", port, "-q", "-t", "set,lpush,zadd", "-r", 1000, "-n", 3000000, "-P", 8):
            assert whole(profile("attach", server.pid, "-n", 1000, "-r", 1000)) >= 0.99


def test_run_passes_on_the_status_and_keeps_json_clean() -> None:
    result = pmp("run", "-f", "json", "--", "sh", "-c", "echo from the program; exit 7", status=7)
    assert json.loads(result.stdout)["target"]["exit_status"] == 7 and "from the program" in result.stderr


@pytest.mark.parametrize("keep", [False, True])
def test_run_ends_its_program_unless_kept(keep: bool) -> None:
    pmp("run", "-n", 5, *["--keep"] * keep, "-o", "run.json", "--", "sh", "-c", f"exec {built('split')} 20 >/dev/null 2>&1")
    pid = json.loads(Path("run.json").read_text())["target"]["pid"]
    assert is_free(pid) == keep
    if keep:
        os.kill(pid, signal.SIGKILL)


def test_interrupt_gives_the_report(way: Way) -> None:
    with workload("split") as target, sampling(*way.to(target.pid)) as profiler:
        profiler.send(signal.SIGINT)
        assert result_of(profiler)["samples"]["total"] > 0 and "95% interval" in profiler.line_with("self")


def test_attach_by_name() -> None:
    Path(name := f"named{os.getpid()}").symlink_to(built("split"))
    with workload(Path(name).absolute()) as target, Way("auto") as remote:
        assert profile("attach", "--name", name, "-n", 3)["target"]["pid"] == target.pid
        assert profile("remote", remote.address, "--name", name, "-n", 3)["target"]["pid"] == target.pid


@pytest.mark.parametrize("remote", [False, True])
def test_dump_has_every_thread_once(remote: bool) -> None:
    with workload("threads", 2) as target, Way("auto") as stub:
        where = ("--pid", target.pid, *(("--remote", stub.address) if remote else ()))
        threads = profile("dump", *where)["threads"]
        text = pmp("dump", *where).stdout
    assert "work_second" in text and "of the run" not in text
    assert sorted(thread["name"] for thread in threads) == ["first", "parked", "parked", "second", "threads"]
    assert all(thread["complete"] for thread in threads)


def test_gdbserver_that_launched_the_program(own_cache: Path) -> None:
    """The address alone is enough, the files are fetched once, and 0x03 is never sent."""
    transferred = []
    for _ in range(2):
        replies = bytearray()
        with gdbserver(built("split"), 3) as (address, _), Proxy(address) as proxy:
            proxy.change_reply = lambda data: replies.extend(data) or data
            result = pmp("remote", proxy.address, "-n", 100, "-f", "json")
        assert share(json.loads(result.stdout), "main") > 0.9 and "--multi" in result.stderr
        assert b"\x03" not in proxy.requests
        transferred.append(len(replies))
    assert len(list(own_cache.glob("pmp/files/*/*"))) >= 2 and transferred[1] < transferred[0] - 1_500_000


def test_files_are_still_fetched_after_the_program_has_ended() -> None:
    with gdbserver(built("split"), 4) as (address, _), Proxy(address, 0.04) as proxy:
        report = profile("remote", proxy.address, "--stop", "batch")
    assert report["target"]["exit_status"] == 0 and share(report, "main") > 0.5


def test_a_long_round_trip_keeps_several_batches_in_flight() -> None:
    with workload("split") as target, gdbserver("--attach", target.pid) as (address, _), Proxy(address, 0.05) as proxy:
        report = profile("remote", proxy.address, "--sysroot", "/", "--stop", "batch", "-r", 99, "-n", 200)
    assert whole(report) > 0.99 and report["rate_hz"]["achieved"] > 2 / 0.05


def test_progress_and_colour_only_on_a_terminal() -> None:
    def on_terminal(**environment: str) -> str:
        outer, inner = pty.openpty()
        subprocess.run([PMP, "run", "-d", "1", "--", built("split")], stdout=inner, stderr=inner, check=True, timeout=60,
                       env=os.environ | {"TERM": "xterm"} | environment)
        os.set_blocking(outer, False)
        with open(inner, "rb"), open(outer, "rb") as screen:
            return screen.read().decode()

    assert "sampling" in (shown := on_terminal()) and "\x1b[1m" in shown
    assert "\x1b[1m" not in on_terminal(NO_COLOR="1")
    piped = pmp("run", "-d", 0.5, "--", built("split"))
    assert "\x1b" not in piped.stdout and piped.stderr == ""
