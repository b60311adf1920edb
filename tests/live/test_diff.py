"""pmp diff on real processes, whose functions do all their work in one shared leaf."""

import re

import pytest

from checks import row
from harness.processes import built, pmp, profile


def record(path: str, samples: int, *arguments: int) -> str:
    pmp("run", "-r", 2000, "-n", samples, "-o", path, "--", built("shared_leaf"), *arguments)
    return path


def test_more_work_in_a_later_phase_is_found_and_fails_the_gate() -> None:
    before, after = record("before.pmp", 4000, 10, 20, 0, 500), record("after.pmp", 4000, 25, 20, 0, 500)
    assert [phase["name"] for phase in profile("report", before, "--phases")["phases"]][0] == "load"
    diff = profile("diff", before, after)
    assert (diff["changes"][0]["name"], diff["changes"][0]["verdict"]) == ("parse", "more")
    parse = row(diff["phases"][-1], "parse")["total"]
    assert (parse["before"], parse["after"]) == pytest.approx((10 / 30, 25 / 45), abs=0.1)
    gate = pmp("diff", before, after, "--fail-above", "2%", status=3)
    assert "parse has grown" in gate.stderr
    assert re.search(r"^change +parse \(shared_leaf.c:\d+\) takes more", gate.stdout, re.M)


def test_a_fix_that_cuts_cpu_use_is_less() -> None:
    before, after = record("before.pmp", 1500, 100, 10, 3000), record("after.pmp", 400, 2, 10, 3000)
    diff = profile("diff", before, after, "--fail-above", "2%")
    assert diff["cpu_per_s"]["verdict"] == "less"
    assert (diff["changes"][0]["name"], diff["changes"][0]["verdict"]) == ("parse", "less")
    assert row(diff, "send_reply")["total"]["verdict"] == "more"
    assert pmp("diff", before, after).stdout.startswith("cpu ")
