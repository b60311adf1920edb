"""The first screen of real programs: own code first, short names, callers, and this run's intervals."""

import re
from pathlib import Path

import pytest

from checks import assert_refused, assert_share, row
from harness.board import compile_program
from harness.processes import PROJECT, Json, built, pmp, profile
from viewers import output_of

FUNCTIONS = {"parse_orders", "rank_items", "update_index", "forecast_demand"}


def record(program: Path, path: Path) -> dict[str, float]:
    """Gives the shares that the program has measured itself."""
    text = pmp("run", "-r", 500, "-o", path, "--", program, 2000).stdout
    return {name: float(share) for name, share in re.findall(r"^measured (\w+) ([\d.]+)", text, re.M)}


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, dict[str, float]]:
    folder = tmp_path_factory.mktemp("inventory")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        return folder / "run.pmp", record(built("inventory"), folder / "run.pmp")


def table_rows(text: str) -> list[str]:
    return re.findall(r"^. *[\d.]+% +[\d.]+ – .*", text, re.M)


def by_short_name(report: Json, name: str) -> Json:
    return dict(next(each for each in report["rows"] if each["short_name"] == name))


def assert_first_screen(path: Path, truth: dict[str, float]) -> None:
    text = pmp("report", path).stdout
    assert FUNCTIONS <= set(" ".join(table_rows(text)[:5]).split()), text
    assert max(len(line) for line in text.splitlines()) <= 120
    assert "few-samples" not in text
    report = profile("report", path, "--own")
    for name, share in truth.items():
        estimate = by_short_name(report, name)["self"]
        # Three half-widths are nearly six standard errors.
        assert abs(estimate["share"] - share) < 1.5 * (estimate["run_high"] - estimate["run_low"]), (name, share, estimate)


def test_library_time_goes_to_own_functions(run: tuple[Path, dict[str, float]]) -> None:
    assert_first_screen(*run)
    assert re.search(r"rank_items +inventory.cpp:\d+ .*std::sort \d+%", pmp("report", run[0]).stdout)


@pytest.mark.parametrize("flags", [("-g0",), ("-g0", "-static")])
def test_symbols_are_enough(tmp_path: Path, flags: tuple[str, ...]) -> None:
    program = compile_program("inventory", tmp_path / "inventory", *flags, compiler="g++")
    assert_first_screen(tmp_path / "run.pmp", record(program, tmp_path / "run.pmp"))


def test_scripts_still_get_leaves_and_full_names(run: tuple[Path, dict[str, float]]) -> None:
    report = profile("report", run[0])
    ranking = row(report, "(anonymous namespace)::rank_items")
    assert ranking["own"] and ranking["self"]["share"] < ranking["total"]["share"] / 2
    assert not any(each["own"] for each in report["rows"] if each["name"].startswith("std::"))
    assert "std::allocator<char>" in pmp("report", run[0], "-f", "folded").stdout
    flat = ("report", run[0], "--by", "function", "--sort", "total", "--limit", 40)
    assert "std::allocator<char>" in pmp(*flat, "--full-names").stdout
    assert "std::allocator<char>" not in pmp(*flat).stdout


def test_a_phase_has_a_narrow_interval_for_this_run(run: tuple[Path, dict[str, float]]) -> None:
    parsing = by_short_name(profile("report", run[0], "--own"), "parse_orders")["self"]
    assert parsing["drifts"]
    assert parsing["low"] < parsing["run_low"] < parsing["share"] < parsing["run_high"] < parsing["high"]
    assert parsing["run_high"] - parsing["run_low"] < (parsing["high"] - parsing["low"]) / 3


def test_focus(run: tuple[Path, dict[str, float]]) -> None:
    focus = profile("report", run[0], "--focus", "malloc", "--own")["focus"]
    assert focus["total"]["share"] == pytest.approx(row(profile("report", run[0]), "malloc")["total"]["share"])
    assert sum(each["share"] for each in focus["callers"]) == pytest.approx(focus["total"]["share"])
    assert "update_index" in [each["short_name"] for each in focus["callers"]]
    assert "operator new" in pmp("report", run[0], "--focus", "malloc").stdout
    assert table_rows(pmp("report", run[0], "--focus", "malloc", "-f", "tree").stdout)[0].endswith(" malloc")
    assert_refused("did you mean 'malloc'", "report", run[0], "--focus", "maloc")


def test_pmp_conf_says_what_own_code_is(run: tuple[Path, dict[str, float]]) -> None:
    Path("pmp.conf").write_text("adress = a mistake that only a board's run minds\nown-code = !rank_items\n")
    result = pmp("report", run[0])
    assert "own-code from" in result.stderr
    assert not any(re.search(r"s  rank_items", line) for line in table_rows(result.stdout))
    assert re.search(r"s  rank_items", pmp("report", run[0], "--own-code", "inventory.cpp").stdout)


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_each_lambda_has_a_row_and_a_place(tmp_path: Path, compiler: str, level: str) -> None:
    program = compile_program("lambdas", tmp_path / "lambdas", level, compiler=compiler)
    report = profile("run", "-n", 300, "-r", 1000, "--", program)
    lines = (PROJECT / "tests/programs/lambdas.cpp").read_text().splitlines()
    for number, (name, share) in enumerate((("larger", 0.75), ("smaller", 0.25)), 1):
        found = by_short_name(report, f"main::{{lambda#{number}}}::operator()")
        assert found["file"] == "lambdas.cpp" and f"auto {name}" in lines[found["line"] - 1]
        assert_share(report, found["name"], share)


def test_a_stripped_program_falls_back_to_its_addresses(tmp_path: Path) -> None:
    output_of("strip", "-o", tmp_path / "app", built("library_calls"))
    text = pmp("run", "-n", 200, "-r", 1000, "--", tmp_path / "app").stdout
    assert "[app+0x" in table_rows(text)[0] and "[unknown-frames]" in text
