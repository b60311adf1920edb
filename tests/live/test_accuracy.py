"""A few cells of the benchmark `matrix`, with margins that noise can't cross."""

import pytest

from bench.holds import BOARD, HOST, on_cpus
from bench.matrix import EXCUSES, Program, measure
from harness.processes import workload


@pytest.mark.parametrize("name, cores, way", [("pool 200 150", 2, "local"), ("pool 200 150", 1, "agent"), ("churn", 1, "agent")])
def test_short_jobs_get_their_share(name: str, cores: int, way: str) -> None:
    with Program(name, cores) as program:
        run = measure(program, way, "ideal")
    assert abs(run.job["share"] - run.job_share) < 0.15 and run.report["samples"]["cpu_s"] > 0, str(run)


def test_a_worker_that_competes_for_its_cpu_is_sampled_late_in_a_request_too() -> None:
    """After an interruption, the scheduler tends to pass over it. Both halves of a request are equally long."""
    with Program("daemon", 1) as program:
        run = measure(program, "local", "ideal", 8, ("-r", 200))
    count = {row["name"]: row["total"]["count"] for row in run.report["rows"]}
    assert (count["work"] - count["job"]) / run.report["samples"]["total"] > run.job_share - 0.06, str(run)


def test_a_thread_that_has_only_just_woken_is_not_taken_to_be_running() -> None:
    with Program("loop 1000 300", 1) as program:
        run = measure(program, "local", "ideal", 5)
    asleep = sum(row["self"]["share"] for row in run.report["rows"] if "nanosleep" in row["name"])
    assert asleep < 0.25, str(run)


def test_short_lived_threads_are_sampled_on_every_cpu() -> None:
    with Program("churn", 2) as program:
        run = measure(program, "local", "ideal", 6)
    assert run.report["samples"]["unsampled_s"] < 0.3 * run.report["samples"]["cpu_s"], str(run)


def test_what_gdbserver_misses_is_said_and_allowed_for() -> None:
    """The budget can cut the rate to about 10 Hz, and it takes some 70 ticks to tell missing time from chance."""
    with Program("pool 200 150", 2) as program:
        run = measure(program, "thread", "ideal", 8)
    assert run.warnings & {"unseen-time", "syscall-bias"} or abs(run.job["share"] - run.job_share) < 0.15, str(run)
    assert run.job["run_high"] > run.job_share - 0.15, str(run)


def test_stops_that_miss_the_start_of_bursts_are_said_and_allowed_for() -> None:
    with Program("bursts", 1) as program:
        run = measure(program, "thread", "ssh", 4)
    assert run.warnings & EXCUSES or abs(run.job["share"] - run.job_share) < 0.2, str(run)
    assert run.job["run_low"] - 0.1 < run.job_share < run.job["run_high"] + 0.1, str(run)
    assert run.overhead < 0.9 * run.report["stops"]["held_share"] + run.report["stops"]["stub_cpu_share"] / 2, str(run)


def test_a_link_does_not_change_the_cost_that_is_reported() -> None:
    with Program("busy", 2) as program:
        for link in ("bunching", "1 Mbit/s"):
            run = measure(program, "batch", link, 2)
            assert 0.05 < run.report["stops"]["held_share"] / run.report["stops"]["stub_cpu_share"] < 10, str(run)


@pytest.mark.parametrize("name, way, link", [("busy", "thread", "ssh"), ("pool 50 1500", "batch", "1 Mbit/s")])
def test_replies_that_come_late_are_no_cost(name: str, way: str, link: str) -> None:
    with Program(name, 1) as program:
        run = measure(program, way, link, 2)
    assert run.overhead < 2 * max(run.lost, run.report["stops"]["stub_cpu_share"]) + 0.1, str(run)


def test_the_cost_of_tracing_new_threads_is_reported() -> None:
    with Program("churn", 1) as program:
        run = measure(program, "thread", "ideal", 2)
    assert run.overhead > run.lost / 4 and run.overhead > 0.03, str(run)


def test_the_cost_of_tracing_includes_the_waits_on_a_busy_machine() -> None:
    with on_cpus(BOARD | HOST), workload("mix", "busy"), Program("churn", 2) as program:
        run = measure(program, "thread", "ideal", 2)
    stub = run.report["stops"]["stub_cpu_share"]
    assert run.overhead > 1.2 * stub or run.lost < 1.7 * stub, str(run)
