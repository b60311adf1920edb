"""Recordings, views and comparisons, on real runs."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from checks import assert_refused, codes, folded, recorded, row, samples_in, sampling, share, wait_for_more_samples
from harness.board import compile_program
from harness.processes import PMP, PROJECT, built, pmp, profile, workload


def record(path: Path, program: str, *arguments: object, options: tuple[object, ...] = ()) -> Path:
    with workload(program, *arguments) as target:
        pmp("attach", target.pid, "-n", 2000, "-r", 1000, "-o", path, *options)
    return path


@pytest.fixture(scope="module")
def runs(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    folder = tmp_path_factory.mktemp("runs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        return {
            "split": record(folder / "split.pmp", "split", options=("--note", "the usual split")),
            "shifted": record(folder / "shifted.pmp", "split", 0, 35, 30, 35),
            "library": record(folder / "library.pmp", "library_calls"),
            "wall": record(folder / "wall.pmp", "threads", options=("--mode", "wall")),
        }


def test_a_report_is_exactly_what_the_live_run_gave() -> None:
    Path("app").write_bytes(built("threads").read_bytes())
    Path("app").chmod(0o755)
    live = pmp("run", "-d", 1, "--mode", "wall", "--threads", "-o", "a.pmp", "-o", "a.txt", "-o", "a.json", "-o", "a.folded", "--", "./app")
    Path("app").unlink()
    for ending, name in ((".txt", "table"), (".json", "json"), (".folded", "folded")):
        for command in (("report", "a.pmp"), ("replay",)):
            assert pmp(*command, "--threads", "-f", name).stdout == Path("a" + ending).read_text()
    assert live.stdout.endswith(Path("a.txt").read_text())


def test_each_released_format_version_opens_whole() -> None:
    report = profile("report", PROJECT / "tests/recordings/version-1.pmp")
    assert report["samples"]["total"] == report["samples"]["complete"] == 300 and report["note"] == "format version 1"
    assert [(each["name"], each["file"]) for each in report["rows"][:3]] == [(name, "split.c") for name in ("sixty", "thirty", "ten")]
    assert report["stops"]["count"] >= 300 and "incomplete-recording" not in codes(report)
    second = (PROJECT / "tests/recordings/version-2.pmp", "--locks")
    report = profile("report", *second)
    assert report["samples"]["total"] == report["samples"]["complete"] == 450 and report["note"] == "format version 2"
    assert {holder["function"] for holder in report["locks"][0]["holders"]} >= {"update_device", "clean_up_table"} and report["samples"]["cpu_s"] > 0
    assert "futex" in pmp("report", second[0], "--by", "syscall").stdout
    assert "imul" in pmp("report", second[0], "--by", "instruction", "--focus", "clean_up_table").stdout


def test_a_killed_run_opens_with_a_warning() -> None:
    with workload("split") as target, sampling("attach", target.pid) as profiler:
        wait_for_more_samples()
        before = samples_in("live.pmp")
        profiler.send(signal.SIGKILL)
        profiler.popen.wait(60)
    assert samples_in("live.pmp") >= before and "incomplete-recording" in codes(recorded("live.pmp")) & codes(profile("report"))


def test_damage_and_later_versions(runs: dict[str, Path]) -> None:
    good = runs["split"].read_bytes()
    assert len(good) < 2000 * 16
    Path("flipped.pmp").write_bytes(good[:-100] + bytes([good[-100] ^ 1]) + good[-99:])
    assert 0 < samples_in("flipped.pmp") <= 2000 and "incomplete-recording" in codes(recorded("flipped.pmp"))
    Path("later.pmp").write_bytes(good[:8] + b"\x09" + good[9:])
    assert_refused("format version 9", "report", "later.pmp")
    assert_refused("not a pmp recording", "report", built("split"))
    with runs["split"].open("rb") as file:
        assert profile("report", "-", stdin=file)["note"] == "the usual split"


@pytest.mark.parametrize("view", ["--by function", "--by line", "--by file", "--by module", "--threads", "--exclude libc",
                                  "--include libm.so.6", "--from 0.5 --to 1", "--sort total"])
def test_totals_add_up(runs: dict[str, Path], view: str) -> None:
    report = profile("report", runs["library"], *view.split())
    assert sum(each["self"]["share"] for each in report["rows"]) == pytest.approx(1)
    assert sum(each["self"]["count"] for each in report["rows"]) == report["samples"]["total"]
    assert all(each["self"]["share"] - 1e-9 <= each["total"]["share"] <= 1 for each in report["rows"])
    assert sum(folded("report", runs["library"], *view.split()).values()) == report["samples"]["total"]


def test_excluded_time_goes_to_the_nearest_included_caller(runs: dict[str, Path]) -> None:
    everything = profile("report", runs["library"])
    own = profile("report", runs["library"], "--include", "library_calls.c")
    assert share(own, "compute", "self") == pytest.approx(share(everything, "compute"))
    assert {each["module"] for each in own["rows"]} == {"library_calls"}
    only = profile("report", runs["split"], "--include", "t*")
    assert share(only, "[no included code]") == pytest.approx(1 - share(only, "thirty") - share(only, "ten"))


def test_choosing_threads_and_rows(runs: dict[str, Path]) -> None:
    assert share(profile("report", runs["wall"], "--thread", "second"), "work_second") > 0.99
    assert_refused("it has ", "report", runs["wall"], "--thread", "third")
    assert [each["name"] for each in profile("report", runs["split"], "-l", 2)["rows"]] == ["sixty", "thirty"]
    assert "blocked" in pmp("report", runs["wall"]).stdout


def test_trees(runs: dict[str, Path]) -> None:
    def indent(text: str, name: str) -> int:
        return next(line.index(name) for line in text.splitlines() if line.endswith(" " + name))

    down, up = (pmp("report", runs["split"], "-f", "tree", *flag).stdout for flag in ((), ("--inverted",)))
    assert indent(down, "sixty") == indent(down, "ten") == indent(down, "main") + 2 and indent(up, "main") == indent(up, "sixty") + 2


def test_no_ranking_from_a_handful() -> None:
    report = profile("run", "-n", 12, "--", built("split"))
    assert "few-samples" in codes(report) and {each["rank"] for each in report["rows"]} == {None}


def test_phases_of_a_real_run() -> None:
    report = profile("run", "--subprocesses", "-r", 300, "--phases", "--", "sh", "-c", f"{built('hotspot')} 2; {built('split')} 2")
    first, second = report["phases"][0], report["phases"][-1]
    assert "phases" in codes(report) and any(abs(change - 2) < 0.2 for change in report["change_points_s"])
    assert (first["rows"][0]["name"], second["rows"][0]["name"]) == ("checksum", "sixty")
    windows = profile("report", "--window", "1s")["windows"]
    assert len(windows) == 4 and sum(window["samples"] for window in windows) == report["samples"]["total"]


def test_until_precision() -> None:
    report = profile("run", "--until-precision", "2%", "-r", 1000, "--", built("split"))
    estimate = row(report, "sixty")["self"]
    assert 0.01 < (estimate["high"] - estimate["low"]) / 2 < 0.025


def test_plan() -> None:
    needed = profile("plan", "--share", "1%", "--within", "0.1%", "-r", 100, "--threads", 4)
    assert needed["samples"] == 38031 and needed["seconds"] == pytest.approx(95.08, abs=0.01)
    assert "1.2 points" in pmp("plan", "--share", "10%", "--samples", 5000).stdout


def test_diff_and_its_gate(runs: dict[str, Path]) -> None:
    diff = profile("diff", runs["split"], runs["shifted"])
    assert (row(diff, "ten")["verdict"], row(diff, "sixty")["verdict"]) == ("more", "less")
    assert row(diff, "ten")["low"] < row(diff, "ten")["after"] - row(diff, "ten")["before"] < row(diff, "ten")["high"]
    assert "ten has grown" in pmp("diff", runs["split"], runs["shifted"], "--fail-above", "2%", status=3).stderr
    same = profile("diff", "--before", runs["split"], runs["split"], "--after", runs["split"], runs["split"], "--fail-above", "2%")
    assert {each["verdict"] for each in same["rows"]} <= {"same", "undecided"}


def test_diff_matches_functions_across_builds(runs: dict[str, Path], tmp_path: Path) -> None:
    rebuilt = compile_program("split", tmp_path / "rebuilt", "-no-pie", compiler="clang")
    pmp("run", "-n", 300, "-r", 1000, "-o", "rebuilt.pmp", "--", rebuilt)
    sixty = row(profile("diff", runs["split"], "rebuilt.pmp"), "sixty")
    assert sixty["before"] > 0.4 and sixty["after"] > 0.4


def test_merge_weighs_by_time(runs: dict[str, Path]) -> None:
    pmp("run", "-d", 2, "-r", 50, "-o", "slow.pmp", "--", built("hotspot"))
    assert "mixed-workloads" in pmp("merge", runs["split"], "slow.pmp", "-o", "both.pmp").stderr
    both, fast, slow = (recorded(path) for path in ("both.pmp", runs["split"], "slow.pmp"))
    assert both["samples"]["total"] == fast["samples"]["total"] + slow["samples"]["total"] and "mixed-workloads" in codes(both)
    assert share(both, "sixty") == pytest.approx(row(fast, "sixty")["total"]["seconds"] / (fast["samples"]["seconds"] + slow["samples"]["seconds"]))
    assert "mixed-workloads" not in codes(profile("merge", runs["split"], shutil.copy(runs["split"], "twin.pmp")))


@pytest.mark.parametrize("command", ["diff", "merge"])
def test_cpu_and_wall_do_not_mix(runs: dict[str, Path], command: str) -> None:
    assert_refused("same --mode", command, runs["split"], runs["wall"])


def test_cpu_frequency_is_recorded_where_it_is_shown() -> None:
    """This machine may not scale its CPUs, so a private mount stands in for the kernel's file."""
    for kilohertz in (600000, 1200000):
        script = (f"cd /sys/devices/system/cpu && mount -t tmpfs none cpu0 && mkdir cpu0/cpufreq && echo {kilohertz} >cpu0/cpufreq/scaling_cur_freq && "
                  f"cd - && taskset -c 0 {PMP} run -n 30 -o {kilohertz}.pmp -- {built('split')}")
        subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c", script], check=True, stdout=subprocess.DEVNULL, timeout=60)
    assert recorded("600000.pmp")["target"]["cpu_khz"] == {"min": 600000, "max": 600000}
    assert all("cpu-frequency" in codes(profile(command, "600000.pmp", "1200000.pmp")) for command in ("diff", "merge"))
