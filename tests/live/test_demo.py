"""pmp demo. Its numbers are random, so the bounds here are wide."""

import math
import re
import signal
import subprocess
from pathlib import Path

import pytest

from checks import assert_refused
from harness.processes import PMP, Process, pmp, wait_for

Estimate = tuple[str, float, float, float, float]


def estimates_in(text: str) -> list[Estimate]:
    """The label, the estimate, the ends of its interval and the truth, in percent."""
    rows = re.findall(r"^  (\S.*?) +[\d,]+ +([\d.]+)% +([\d.]+) – +([\d.]+) +([\d.]+)%", text, re.MULTILINE)
    return [(label, float(share), float(low), float(high), float(truth)) for label, share, low, high, truth in rows]


def is_near_truth(row: Estimate) -> bool:
    """Within three half-widths, which is six standard errors."""
    _, share, low, high, truth = row
    return abs(share - truth) < 1.5 * (high - low)


def assert_basics(text: str) -> None:
    rows = estimates_in(text)
    assert re.findall(r"After ([\d,]+) samples", text) == ["5", "30", "300", "3,000"] and len(rows) == 12
    assert [row[0] for row in rows[-3:]] == ["checksum", "parse_frame", "log_line"]
    assert all(is_near_truth(row) for row in rows[-3:]) and math.isclose(sum(row[4] for row in rows[-3:]), 100, abs_tol=0.2)
    assert rows[-3][3] - rows[-3][2] < (rows[0][3] - rows[0][2]) / 3
    assert text.count("main_loop ← ") == 5
    of_thirty = re.findall(r"^  \w+ +(\d+) +([\d.]+)%", text.partition("After 30 ")[2].partition("After 300")[0], re.MULTILINE)
    assert [share for _, share in of_thirty] == [f"{int(count) / 0.3:.1f}" for count, _ in of_thirty] and len(of_thirty) == 3


def assert_flame_graph(text: str) -> None:
    table = {name: (float(own), float(total)) for name, own, total in re.findall(r"^  (\w+) +([\d.]+)% +([\d.]+)%$", text, re.MULTILINE)}
    assert max(table, key=lambda name: table[name][0]) == "copy_bytes"
    assert table["handle_request"][1] > 3 * table["handle_request"][0]
    assert [is_near_truth(row) for row in estimates_in(text)] == [True, True]
    bars = [(bar[1], len(bar[0])) for bar in re.finditer(r"\[(\w+) [^\]]*\]", text)]
    assert [name for name, _ in bars] == ["main_loop", "handle_request", "save_log", "build_reply", "checksum", "copy_bytes", "copy_bytes"]
    assert bars[1][1] / bars[0][1] == pytest.approx(table["handle_request"][1] / table["main_loop"][1], abs=0.03)


def test_the_basics() -> None:
    assert_basics(pmp("demo").stdout)
    assert_refused("no recording", "report")


def test_through_gdbserver_each_packet_is_explained() -> None:
    text = pmp("demo", "--remote").stdout
    assert_basics(text)
    sample = re.findall(r"→ (\S+) +← (.*)\n {6}\S", text.partition("This is one sample")[2])
    requests = [request for request, _ in sample]
    assert requests[:2] == ["QNonStop:0", "?"] and "g" in requests and ("vCont;c", "OK") in sample and requests[-1].startswith("D;")
    assert "A question about the stub" not in text.partition("This is one sample")[2]


def test_every_lesson_is_listed_and_makes_its_point() -> None:
    names = [line.split()[0] for line in pmp("demo", "--list").stdout.splitlines()]
    assert names == ["basics", "flame-graph", "few-samples", "fixed-rate", "start-up", "cpu-wall", "locks", "stops", "regression"]
    text = {name: pmp("demo", name).stdout for name in names[1:]}
    few = estimates_in(text["few-samples"])
    assert len(few) == 11 and is_near_truth(few[-1])
    inside, outside, at_random = estimates_in(text["fixed-rate"])
    assert inside[1] > outside[1] + 30 and is_near_truth(at_random)
    start_up = [row for row in estimates_in(text["start-up"]) if row[0] == "load_settings"]
    assert start_up[0][1] > 90 and start_up[1][1] < 50
    assert start_up[1][3] - start_up[1][2] < 10
    assert "load_settings until" in " ".join(text["start-up"].split())
    assert_flame_graph(text["flame-graph"])
    waiting = [row for row in estimates_in(text["cpu-wall"]) if row[0] == "wait_for_sensor"]
    assert waiting[0][1] < 20 and waiting[1][1] > waiting[0][1] + 10
    stops = [int(count.replace(",", "")) for count in re.findall(r"([\d,]+) stops,", text["stops"])]
    assert len(stops) == 3 and stops[0] < stops[2]
    assert len(re.findall(r" to +[-+][\d.]+ +(?:undecided|same|more|less)$", text["regression"], re.MULTILINE)) == 8


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_step_waits_for_enter_and_nothing_is_left_behind(ending: int) -> None:
    with Process(PMP, "demo", "--step", stdin=subprocess.PIPE) as demo:
        demo.line_with("The first five")
        subject = Path("/proc") / Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().strip()
        for _ in range(7):
            demo.line()
        with pytest.raises(TimeoutError):
            demo.line(deadline=0.5)
        assert demo.popen.stdin
        demo.popen.stdin.write(b"\n")
        demo.popen.stdin.flush()
        demo.line_with("After 5 samples")
        demo.send(ending)
        assert demo.popen.wait(60) == (0 if ending == signal.SIGINT else -ending)

    def has_ended() -> bool:
        try:
            return (subject / "stat").read_text().rpartition(")")[2].split()[0] == "Z"
        except OSError:
            return True

    wait_for(has_ended, "the demo's process to end")


def test_mistakes() -> None:
    assert_refused("did you mean 'fixed-rate'?", "demo", "fixed_rate", status=2)
    assert_refused("needs gdbserver", "demo", "--remote", env={"PATH": "/nowhere"})
