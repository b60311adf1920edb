"""Profiles for clang and GCC, read by the real compilers, and pmp check."""

import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from checks import assert_refused, codes
from harness.processes import PROJECT, Json, built, pmp

SOURCE = PROJECT / "tests/programs/branches.c"
FLAGS = {"gcc": (), "clang": ("-fdebug-info-for-profiling",)}


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, timeout=300)


def line_of(text: str) -> int:
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


def offset(mark: str) -> int:
    function = mark.partition("-")[0]
    return line_of("// " + mark) - line_of("int main(" if function == "main" else f"unsigned {function}(")


def build(compiler: str, folder: Path, source: str, *flags: object, name: str = "app") -> Path:
    (folder / "app.c").write_text(source)
    run(compiler, "-O2", "-g", *FLAGS[compiler], f"-I{PROJECT}/targets", *flags, folder / "app.c", "-o", folder / name)
    return folder / name


@pytest.fixture(scope="module")
def recorded(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Path]]:
    """For each compiler, a folder with app.c, app, run.pmp, app.prof and app.afdo."""
    folders = {compiler: tmp_path_factory.mktemp(compiler) for compiler in FLAGS}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for compiler, folder in folders.items():
            program = build(compiler, folder, SOURCE.read_text())
            pmp("run", "-r", "5khz", "-n", 15000, "--note", "usual load", "-o", folder / "run.pmp", "--", program)
            pmp("report", folder / "run.pmp", "-o", folder / "app.prof", "-o", folder / "app.afdo")
    yield folders


def text_profile(path: Path) -> dict[tuple[object, ...], list[str]]:
    """The words of each line, by function, inlined calls and offset, as LLVM itself reads them."""
    found: dict[tuple[object, ...], list[str]] = {}
    context: list[object] = []
    for line in run("llvm-profdata", "merge", "--sample", "--text", path, "-o", "-").splitlines():
        depth = len(line) - len(line.lstrip())
        if depth == 0:
            context = [line.split(":")[0]]
            found[tuple(context)] = line.split(":")[1:]
            continue
        place, *words = line.split()
        context[depth:] = [int(re.split("[.:]", place)[0])]
        if not words[0].isdigit():
            context[-1] = (context[-1], words[0].split(":")[0])
        elif int(words[0]) >= int(found.get(tuple(context), ["0"])[0]):
            found[tuple(context)] = words
    return found


def assert_near(ratio: float, truth: float) -> None:
    """Each count rests on a hundred samples or more, so chance stays well within a factor of two."""
    assert truth / 2 < ratio < truth * 2, (ratio, truth)


@pytest.mark.parametrize("compiler", FLAGS)
def test_counts_follow_the_program(recorded: dict[str, Path], compiler: str) -> None:
    profile = text_profile(recorded[compiler] / "app.prof")
    inlined = ("choose", (offset("choose-inlines"), "inner"))
    assert_near(int(profile["choose", offset("choose-often")][0]) / int(profile["choose", offset("choose-seldom")][0]), 7)
    assert_near(int(profile[(*inlined, offset("inner-often"))][0]) / int(profile[(*inlined, offset("inner-seldom"))][0]), 7)
    entries = {name: int(profile[name, ][1]) for name in ("choose", "repeat", "usual", "rare")}
    assert_near(entries["repeat"] / entries["choose"], 1)
    assert_near(int(profile["repeat", offset("repeat-body")][0]) / entries["repeat"], 4)
    assert_near(entries["usual"] / entries["rare"], 7)
    assert_near(int(profile["main", offset("main-calls")][1].removeprefix("choose:")) / entries["choose"], 1)
    targets = dict(word.split(":") for word in profile["main", offset("main-indirect")][1:])
    assert_near(int(targets["usual"]) / int(targets["rare"]), 7)


def test_clang_puts_the_counts_on_the_right_branches(recorded: dict[str, Path]) -> None:
    folder = recorded["clang"]
    code = run("clang", "-O2", "-g", *FLAGS["clang"], f"-I{PROJECT}/targets", f"-fprofile-sample-use={folder}/app.prof", "-S", "-emit-llvm",
               folder / "app.c", "-o", "-")
    body = re.search(r"define [^\n]*@choose\(.*?\n}", code, re.S)
    assert body
    branches = re.findall(r"br i1 %\w+, label %(\w+), label %(\w+),.* !prof (!\d+)", body[0])
    assert len(branches) == 2
    for *labels, node in branches:
        weights = re.findall(r"i32 (\d+)", re.findall(f"\n{node} = (.*)", code)[0])
        blocks = [re.findall(f"\n{label}:(.*?)\n(?:\n|}})", body[0], re.S)[0] for label in labels]
        by_variable = {"often" if "@often" in block else "seldom": int(weight) for block, weight in zip(blocks, weights)}
        assert_near(by_variable["often"] / by_variable["seldom"], 7)
    assert re.search(r"icmp eq .*@usual", code), "the indirect call's usual target is called directly"
    assert re.search(r"^ +\d+\.\d+: ", (folder / "app.prof").read_text(), re.M), "there are discriminators"


def assert_gcc_reads(compiler: str, source: Path, profile: Path, samples_are_many: bool = True) -> None:
    run(compiler, "-O2", "-g", f"-I{PROJECT}/targets", f"-fauto-profile={profile}", "-fdump-ipa-afdo=dump.txt", "-c", source, "-o", "app.o")
    body = Path("dump.txt").read_text().partition("\nunsigned int choose (")[2].partition("\n}\n")[0]
    blocks = re.findall(r"\[count: (\d+)\]:\n(.*?)\n\n", body, re.S)
    often, seldom = ([int(count) for count, block in blocks if f"{name} ={{v}}" in block] for name in ("often", "seldom"))
    assert len(often) == len(seldom) == 2
    for more, fewer in zip(often, seldom):
        assert more > fewer
        if samples_are_many:
            assert_near(more / fewer, 7)


def test_gcc_puts_the_counts_on_the_right_branches(recorded: dict[str, Path]) -> None:
    assert_gcc_reads("gcc", recorded["gcc"] / "app.c", recorded["gcc"] / "app.afdo")


def test_gcc_gets_the_counts_of_a_call_in_a_loops_test(tmp_path: Path) -> None:
    """The test shares its line with the rest of the loop, so GCC 13 and later look it up by its discriminator."""
    loop = "for (unsigned turn = 0; value = inner(round / 256, value), turn < finished; turn++) WORK(value);\n  return value;"
    source = SOURCE.read_text().replace("return inner(round / 256, value);", loop)
    assert loop in source
    pmp("run", "-r", "5khz", "-n", 8000, "-o", "app.afdo", "--", build("gcc", tmp_path, source), "choose")
    assert_gcc_reads("gcc", tmp_path / "app.c", Path("app.afdo"))


@pytest.mark.parametrize("name", ["app.prof", "app.afdo"])
def test_the_same_recording_gives_the_same_bytes_and_a_manifest(recorded: dict[str, Path], name: str) -> None:
    folder = recorded["gcc"]
    pmp("report", folder / "run.pmp", "-o", name)
    for file in (name, name + ".manifest.json"):
        assert Path(file).read_bytes() == (folder / file).read_bytes()
    manifest = json.loads(Path(name + ".manifest.json").read_text())
    assert manifest["sha256"] == hashlib.sha256(Path(name).read_bytes()).hexdigest()
    assert f"Build ID: {manifest['build_id']}\n" in run("readelf", "-n", folder / "app")
    assert manifest["note"] == "usual load" and manifest["recorded_samples"] == 15000
    assert 14500 < manifest["samples"] == sum(function["samples"] for function in manifest["functions"])
    assert {"choose", "inner", "repeat"} <= {each["name"] for each in manifest["functions"] if each["fingerprint"]["source"]}


def test_unfit_recordings_write_nothing(recorded: dict[str, Path], tmp_path: Path) -> None:
    folder = recorded["gcc"]
    Path("old.prof").write_text("earlier")

    def refused(words: str, recording: object, *arguments: object) -> None:
        for name in ("old.prof", "new.afdo"):
            assert words in pmp("report", recording, "-o", name, *arguments, status=1).stderr
        assert Path("old.prof").read_text() == "earlier" and not [*tmp_path.glob("new.*"), *tmp_path.glob("*.json")]

    def record(program: Path, *arguments: object) -> str:
        pmp("run", "-r", "5khz", "-n", 150, *arguments, "-o", "run.pmp", "--", program)
        return "run.pmp"

    refused("too few samples", folder / "run.pmp", "--to", "10ms")
    refused("too few samples", folder / "run.pmp", "--to", "1us")
    refused("does not match", folder / "run.pmp", "--exe", recorded["clang"] / "app")
    refused("wall mode", record(folder / "app", "--mode", "wall"))
    refused("no line tables", record(build("gcc", tmp_path, SOURCE.read_text(), "-g0")))
    record(build("gcc", tmp_path, SOURCE.read_text(), "-Wl,--build-id=none"))
    build("gcc", tmp_path, SOURCE.read_text(), "-Wl,--build-id=none", "-O1")
    refused("cannot find the build", "run.pmp")
    Path("in.folded").write_text("main;work 5000\n")
    refused("imported", "in.folded")


def test_phases_are_warned_about_and_can_be_chosen(tmp_path: Path) -> None:
    source = """#include "work.h"
        FRAME void early(void) { SPIN(100000); }
        FRAME void late(void) { SPIN(100001); }
        int main(void) {
          while (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) < 400000000) early();
          while (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) < 800000000) late();
        }"""
    result = pmp("run", "-r", "3khz", "-o", "run.pmp", "-o", "both.prof", "-o", "run.json", "--", build("gcc", tmp_path, source))
    assert "[phases]" in result.stdout + result.stderr
    assert "phases" in json.loads(Path("both.prof.manifest.json").read_text())["warnings"]
    change = json.loads(Path("run.json").read_text())["change_points_s"][0]
    pmp("report", "run.pmp", "--to", change * 0.7, "-o", "early.prof")
    assert ("early",) in text_profile(Path("early.prof")) and ("late",) not in text_profile(Path("early.prof"))
    pmp("report", "run.pmp", "--from", change * 1.1, "-o", "late.prof")
    assert int(text_profile(Path("late.prof"))["late", ][0]) > 0


def test_mixed_workloads_are_warned_about(recorded: dict[str, Path]) -> None:
    folder = recorded["gcc"]
    pmp("run", "-r", "5khz", "-n", 1000, "--note", "another load", "-o", "other.pmp", "--", folder / "app", "choose")
    pmp("merge", folder / "run.pmp", "other.pmp", "-o", "both.pmp")
    assert "[mixed-workloads]" in pmp("report", "both.pmp", "-o", "both.afdo").stderr
    assert "mixed-workloads" in json.loads(Path("both.afdo.manifest.json").read_text())["warnings"]


def test_cpp_names_are_the_compilers_own() -> None:
    pmp("run", "-r", "5khz", "-n", 500, "-o", "app.prof", "--", built("templates"))
    symbols = {line.split()[-1].partition(".")[0] for line in run("nm", built("templates")).splitlines()}
    functions = {key[0] for key in text_profile(Path("app.prof"))}
    assert functions <= symbols and any(str(name).startswith("_Z") for name in functions)
    assert check(Path("app.prof"), built("templates"))["coverage"] == 1


def check(profile: Path, program: Path, *arguments: object, status: int = 0) -> Json:
    return dict(json.loads(pmp("check", profile, "--exe", program, "-f", "json", *arguments, status=status).stdout))


def stale(report: Json) -> dict[str, str]:
    return {function["name"]: function["state"] for function in report["stale"]}


@pytest.mark.parametrize("with_source", [True, False])
@pytest.mark.parametrize("compiler", FLAGS)
def test_staleness(recorded: dict[str, Path], compiler: str, with_source: bool, tmp_path: Path) -> None:
    profile = recorded[compiler] / ("app.prof" if compiler == "clang" else "app.afdo")

    def after(old: str, new: str, *flags: object, status: int = 0) -> Json:
        assert old in SOURCE.read_text()
        program = build(compiler, tmp_path, SOURCE.read_text().replace(old, new), *flags)
        if not with_source:
            (tmp_path / "app.c").unlink()
        report = check(profile, program, "--min-coverage", "90%", status=status)
        assert codes(report) == (set() if with_source else {"no-source"})
        return report

    report = after("static volatile unsigned often;", "int added(int x) {\n  return x + 1;\n}\n\nstatic volatile unsigned often;")
    assert report["coverage"] == 1 and not report["same_build"]
    report = after("  do {\n", "  seldom = 1;\n  do {\n", status=3)
    assert stale(report) == {"repeat": "changed"}
    assert report["coverage"] == pytest.approx(1 - report["stale"][0]["share"]) and report["coverage"] < 0.8
    assert stale(after("repeat", "again", status=3))["repeat"] == "missing"
    assert stale(after("  if (round % 256 < 32) {", "\n  if (round % 256 < 32) {", status=None)) == {"inner": "changed"}
    if with_source:
        assert stale(after("round % 256 >= 32", "round % 256 <= 32", status=3)) == {"choose": "changed"}
        assert after("// choose-often", "/* reworded */", f"-f{'profile-sample-use' if compiler == 'clang' else 'auto-profile'}={profile}")["coverage"] == 1


def test_check_refuses_what_it_cannot_judge(recorded: dict[str, Path], tmp_path: Path) -> None:
    folder = recorded["gcc"]
    assert "this is the build that was profiled" in pmp("check", folder / "app.prof", "--exe", folder / "app").stdout
    assert_refused("the new build", "check", folder / "app.prof", status=2)
    assert_refused("no line tables", "check", folder / "app.prof", "--exe", build("gcc", tmp_path, SOURCE.read_text(), "-g0"))
    shutil.copy(folder / "app.prof", "app.prof")
    assert_refused("keep them together", "check", "app.prof", "--exe", folder / "app")
    good = (folder / "app.prof.manifest.json").read_text()
    for damaged in (good[:200], "[" * 100000, good.replace('"samples": ', '"samples": -'), "{}"):
        Path("app.prof.manifest.json").write_text(damaged)
        assert_refused("is not a manifest", "check", "app.prof", "--exe", folder / "app")
    Path("app.prof.manifest.json").write_text(good)
    Path("app.prof").write_text("main:1:1\n")
    assert_refused("its hash differs", "check", "app.prof", "--exe", folder / "app")
