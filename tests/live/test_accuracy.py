"""A few cells of the benchmark `matrix`, with margins that noise can't cross."""

import pytest

from bench.matrix import EXCUSES, Program, measure


@pytest.mark.parametrize("name, cores, way", [("pool 200 150", 2, "local"), ("churn", 1, "agent")])
def test_short_jobs_get_their_share(name: str, cores: int, way: str) -> None:
    with Program(name, cores) as program:
        cell = measure(program, way, "ideal")
    assert abs(cell.job["share"] - cell.job_share) < 0.15 and cell.report["samples"]["cpu_s"] > 0, str(cell)


def test_what_gdbserver_misses_is_said_and_allowed_for() -> None:
    with Program("pool 200 150", 2) as program:
        cell = measure(program, "thread", "ideal", 2)
    assert (cell.warnings & EXCUSES or abs(cell.job["share"] - cell.job_share) < 0.15) and cell.job["run_high"] > cell.job_share - 0.15, str(cell)


def test_a_link_does_not_change_the_cost_that_is_reported() -> None:
    with Program("busy", 2) as program:
        for link in ("bunching", "1 Mbit/s"):
            cell = measure(program, "batch", link, 2)
            assert 0.05 < cell.report["stops"]["held_share"] / cell.report["stops"]["stub_cpu_share"] < 10, str(cell)


def test_the_cost_of_tracing_new_threads_is_reported() -> None:
    with Program("churn", 1) as program:
        cell = measure(program, "thread", "ideal", 2)
    assert cell.overhead > cell.lost / 4 and cell.overhead > 0.03, str(cell)
