"""Each format, read by the program that it is for, and compared with the JSON report of the same recording."""

import json
import pstats
import re
import resource
import signal
from collections import Counter
from pathlib import Path
from typing import Any, Iterator
from xml.etree import ElementTree

import jsonschema
import pytest

from checks import folded, recorded, row
from harness.browser import chromium
from harness.processes import DEADLINE, PMP, Process, pmp, profile, wait_for, workload
from viewers import (FLAMEGRAPH, MODULES, ODD_NAMES, ODD_THREAD, callgrind_samples, counts_of, firefox_profiler, output_of, own_counts, pprof,
                     pprof_top, record, record_odd_names, speedscope_percents)

ENDINGS = (".txt", ".json", ".jsonl", ".folded", ".html", ".svg", ".pb.gz", ".speedscope.json", ".gecko.json", ".callgrind", ".pstats")


@pytest.fixture(scope="module")
def runs(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    folder = tmp_path_factory.mktemp("runs")
    return {
        "inlined": record(folder, "inlined.pmp", "templates"),
        "recursion": record(folder, "recursion.pmp", "recursion"),
        "threads": record(folder, "threads.pmp", "threads", options=("--mode", "wall")),
        "odd": record_odd_names(folder),
    }


@pytest.fixture(params=["inlined", "recursion", "threads", "odd"])
def run(request: pytest.FixtureRequest, runs: dict[str, Path]) -> Path:
    return runs[request.param]


@pytest.fixture(scope="module")
def driver() -> Iterator[Any]:
    with chromium() as started:
        yield started


def export(run: Path, ending: str, *options: object) -> Path:
    pmp("report", run, "-o", "out" + ending, *options)
    return Path("out" + ending)


def test_pprof(run: Path) -> None:
    report = recorded(run)
    top = pprof_top(export(run, ".pb.gz"))
    assert {name: own for name, (own, _) in top.items() if own} == own_counts(report)
    assert {name: total for name, (_, total) in top.items() if name != "[truncated]"} == counts_of(report, "total")
    assert f"of {round(report['samples']['seconds'] * 1e9)}ns total" in pprof("-top", "-unit=ns", "out.pb.gz")
    assert own_counts(profile("report", "out.pb.gz")) == own_counts(report)
    assert profile("report", "out.pb.gz")["samples"]["seconds"] == pytest.approx(report["samples"]["seconds"])


def test_pprof_has_inlined_frames_lines_and_threads(runs: dict[str, Path]) -> None:
    assert re.search(r"geometry::mix<int> \(inline\)", pprof("-top", export(runs["inlined"], ".pb.gz")))
    by_line = own_counts(profile("report", runs["inlined"], "--by", "line"))
    hottest = max(by_line, key=by_line.__getitem__)
    assert sum(own for name, (own, _) in pprof_top("out.pb.gz", "-lines").items() if name.endswith("/" + hottest)) == by_line[hottest]
    second = pprof_top(export(runs["threads"], ".pb.gz"), "-tagfocus=thread=second")
    assert {name: own for name, (own, _) in second.items() if own} == own_counts(profile("report", runs["threads"], "--thread", "second"))
    assert ODD_THREAD in pprof("-tags", export(runs["odd"], ".pb.gz"))


def test_speedscope(run: Path, driver: Any) -> None:
    report = recorded(run)
    document = json.loads(export(run, ".speedscope.json").read_text())
    jsonschema.validate(document, json.loads((MODULES / "speedscope/dist/release/file-format-schema.json").read_text()))
    leaves = Counter(document["shared"]["frames"][stack[-1]]["name"] for each in document["profiles"] for stack in each["samples"])
    assert leaves == own_counts(report)
    assert sum(sum(each["weights"]) for each in document["profiles"]) == pytest.approx(report["samples"]["seconds"])
    # It opens on the first thread.
    tid = document["profiles"][0]["name"].rpartition("(")[2].rstrip(")")
    large = {each["name"]: each["self"]["share"] * 100 for each in profile("report", run, "--thread", tid)["rows"][:8] if each["self"]["share"] > 0.02}
    assert large and speedscope_percents(driver, Path("out.speedscope.json"), set(large)) == pytest.approx(large, abs=1)


@pytest.mark.parametrize("name", ["threads", "odd"])
def test_firefox_profiler(runs: dict[str, Path], name: str) -> None:
    report = recorded(runs[name])
    document = json.loads(export(runs[name], ".gecko.json").read_text())
    assert sum(len(thread["samples"]["data"]) for thread in document["threads"]) == report["samples"]["total"]
    counts: Counter[str] = Counter()
    with firefox_profiler("out.gecko.json") as ask:
        threads = ask("thread", "list")["threads"]
        for thread in threads:
            for function in ask("thread", "functions", "--thread", thread["threadHandle"], "--limit", 1000)["functions"]:
                counts[function["name"]] += function["selfSamples"]
    assert {(thread["tid"], thread["name"]) for thread in threads} == {(thread["tid"], thread["name"]) for thread in report["threads"]}
    assert +counts == own_counts(report)


def test_callgrind(run: Path) -> None:
    report = recorded(run)
    everything = {"PROGRAM TOTALS": report["samples"]["total"]}
    assert callgrind_samples(export(run, ".callgrind")) == own_counts(report) | everything
    inclusive = callgrind_samples("out.callgrind", "--inclusive=yes")
    # A function at which a stack was truncated is called from there, like any other.
    inclusive.pop("[truncated]", None)
    assert inclusive == counts_of(report, "total") | everything


def test_pstats(run: Path) -> None:
    report = recorded(run)
    stats: Any = pstats.Stats(str(export(run, ".pstats")))
    stats.sort_stats("cumulative").print_stats().print_callers().print_callees()
    assert stats.total_tt == pytest.approx(report["samples"]["seconds"])
    for each in report["rows"]:
        outermost, calls, own, total, callers = stats.stats[each.get("path", each["module"]), each["line"] or 0, each["name"]]
        assert (outermost, own, total) == (each["total"]["count"], pytest.approx(each["self"]["seconds"]), pytest.approx(each["total"]["seconds"]))
        assert not callers or sum(edge[0] for edge in callers.values()) == calls


def test_folded_in_flamegraph_pl(run: Path) -> None:
    report = recorded(run)
    stacks = folded("report", run)
    # flamegraph.pl shortens a label by bytes, which can split a character. pmp's own output is decoded strictly above.
    picture = output_of("perl", FLAMEGRAPH, "--minwidth", 0, export(run, ".folded"), errors="replace")
    assert f"<title>all ({report['samples']['total']:,} samples, 100%)</title>" in picture
    for name in {stack[-1] for stack in stacks} & {"worker_3", "semi:colon", "work_first"}:
        assert f"<title>{name} (" in picture
    assert folded("report", "out.folded") == stacks


def test_odd_names_stay_one_name_in_folded_stacks(runs: dict[str, Path]) -> None:
    called = {stack[stack.index("main") + 1:] for stack in folded("report", runs["odd"]) if "main" in stack[:-1]}
    assert called == {(name.replace(";", ":").replace(" 3", "_3"),) for name in ODD_NAMES.values()}
    assert {stack[0].rpartition(" (")[0] for stack in folded("report", runs["odd"], "--threads")} == {ODD_THREAD.replace(";", ":")}


@pytest.mark.parametrize("kind", ["table", "tree", "json", "jsonl", "folded", "html", "svg", "speedscope", "gecko", "callgrind"])
def test_no_text_format_has_control_characters(runs: dict[str, Path], kind: str) -> None:
    text = pmp("report", runs["odd"], "--threads", "-f", kind).stdout
    assert "owned" in text and not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", text)


def test_svg_is_complete_without_its_script(runs: dict[str, Path]) -> None:
    report = recorded(runs["odd"])
    widths: Counter[str] = Counter()
    for frame in ElementTree.parse(export(runs["odd"], ".svg")).findall(".//{*}g[@data-name]"):
        widths[frame.attrib["data-name"]] += float(frame[1].attrib["width"])
        assert "95%" in str(frame[0].text)
    for name in ODD_NAMES.values():
        assert widths[name] / widths["all"] == pytest.approx(row(report, name)["total"]["share"], abs=0.002)


def test_jsonl_is_streamed_while_sampling() -> None:
    Path("old.jsonl").write_text("earlier\n")
    with workload("split") as target, Process(PMP, "attach", target.pid, "-f", "jsonl", "-o", "old.jsonl", "-o", "new.jsonl", "-o", "-") as profiler:
        first = json.loads(profiler.line_with('"sixty"'))
        assert first["stack"][-2:] == ["main", "sixty"] and (first["tid"], first["thread"], first["count"]) == (target.pid, "split", 1)
        wait_for(lambda: "sixty" in Path("new.jsonl").read_text(), "a line in the new file")
        assert profiler.popen.poll() is None and Path("old.jsonl").read_text() == "earlier\n"
        profiler.send(signal.SIGINT)
        profiler.popen.communicate(timeout=DEADLINE)
    assert Path("old.jsonl").read_text() == Path("new.jsonl").read_text() == pmp("report", "-f", "jsonl").stdout
    samples = [json.loads(line) for line in Path("new.jsonl").read_text().splitlines()]
    assert Counter(sample["stack"][-1] for sample in samples) == own_counts(profile("report"))
    assert sum(sample["seconds"] for sample in samples) == pytest.approx(profile("report")["samples"]["seconds"])


def test_an_output_is_replaced_only_when_complete(runs: dict[str, Path]) -> None:
    def limit_files() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    paths = [Path("out" + ending) for ending in ENDINGS]
    for path in paths:
        path.write_text("earlier")
    errors = pmp("report", runs["odd"], *(f"-o{path}" for path in paths), status=1, preexec_fn=limit_files).stderr
    assert all(path.read_text() == "earlier" and f"cannot write {path}" in errors for path in paths)
    assert {path for path in Path().iterdir() if path.is_file()} == set(paths)


def test_every_format_takes_a_run_without_samples() -> None:
    outputs = [f"-oout{ending}" for ending in ENDINGS]
    errors = pmp("run", "--paused", *outputs, "--", "true", status=1).stderr
    assert errors.count("pmp: ") == 1 and "no functions" in errors
    assert all(Path("out" + ending).exists() == (ending != ".pstats") for ending in ENDINGS)
    assert "samples" in pprof("-raw", "out.pb.gz") and json.loads(Path("out.gecko.json").read_text())["threads"] == []
