"""The link fails, between pmp and a real gdbserver."""

import contextlib
import itertools
import signal
from typing import Iterator

import pytest

from checks import assert_split, gdbserver_of, result_of, sampling, wait_for_more_samples, whole
from harness.processes import Process, gdbserver, is_free, is_running, pmp, profile, wait_for, workload
from harness.proxy import Proxy


@contextlib.contextmanager
def proxied(piece: int = 1 << 20, version: str = "13") -> Iterator[tuple[Process, Proxy]]:
    with workload("split") as target, gdbserver("--attach", target.pid, program=gdbserver_of(version)) as (address, _):
        with Proxy(address, piece=piece) as proxy:
            yield target, proxy


@pytest.mark.parametrize("method", ["batch", "thread"])
def test_packets_split_into_small_pieces(method: str) -> None:
    with proxied(piece=61) as (_, proxy):
        assert_split(profile("remote", proxy.address, "--sysroot", "/", "--stop", method, "-n", 200, "-r", 200))


def test_bad_checksums_cost_only_their_own_samples() -> None:
    counter = itertools.count()
    with proxied() as (target, proxy), sampling("remote", proxy.address, "--sysroot", "/", "--stop", "batch", "-r", 200) as profiler:
        proxy.change_reply = lambda data: data.replace(b"0", b"1", 1) if b"$OK" not in data and next(counter) % 7 == 0 else data
        wait_for_more_samples()
        proxy.change_reply = lambda data: data
        wait_for_more_samples()
        profiler.send(signal.SIGINT)
        report = result_of(profiler)
        wait_for(lambda: is_free(target.pid), "the target to be free")
    assert report["samples"]["lost"] + report["samples"]["truncated"] > 0 and whole(report) > 0.7


@pytest.mark.parametrize("fault, words", [("drop", "closed the connection"), ("stall", "has not answered for 1.0 s")])
def test_a_failed_link_keeps_the_samples(fault: str, words: str) -> None:
    with proxied() as (target, proxy), sampling("remote", proxy.address, "--sysroot", "/", "--stop", "batch", "--timeout", 1) as profiler:
        proxy.stalled = fault == "stall"
        if fault == "drop":
            proxy.drop()
        report = result_of(profiler, status=1)
        assert report["samples"]["total"] > 0 and (words in report["failure"] or "connection broke" in report["failure"])
        assert "may still be held" in report["failure"] or "the target is running" in report["failure"]
        wait_for(lambda: is_running(target.pid), "the target to run")


def test_the_next_run_frees_a_thread_that_was_left_stopped() -> None:
    with proxied() as (target, proxy):
        with sampling("remote", proxy.address, "--sysroot", "/", "--stop", "thread", "--timeout", 1) as profiler:
            def stall_at_the_resume(data: bytes) -> bool:
                proxy.stalled = b"vCont;c" in data
                return not proxy.stalled

            proxy.pass_request = stall_at_the_resume
            assert "may still be held" in result_of(profiler, status=1)["failure"] and not is_running(target.pid)
        proxy.stalled, proxy.pass_request = False, lambda data: True
        pmp("remote", proxy.address, "--sysroot", "/", "-n", 5)
        wait_for(lambda: is_free(target.pid), "the target to be free")


@pytest.mark.parametrize("version", ["13", "18.1"])
def test_reconnect_carries_on_and_marks_the_gap(version: str) -> None:
    with proxied(version=version) as (target, proxy), sampling("remote", proxy.address, "--sysroot", "/", "--reconnect") as profiler:
        proxy.drop()
        wait_for_more_samples()
        profiler.send(signal.SIGINT)
        report = result_of(profiler)
        wait_for(lambda: is_free(target.pid), "the target to be free")
    assert report["gaps"]["count"] == 1 and report["gaps"]["seconds"] > 0 and whole(report) > 0.95
