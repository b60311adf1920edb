"""What the page and the SVG say, in headless Chromium. Their numbers are held to those of the command line."""

import os
import re
import shutil
from pathlib import Path
from typing import Any, Iterator

import pytest

from checks import assert_refused, recorded
from harness.browser import many_stacks
from harness.processes import PROJECT, Json, built, pmp, profile, wait_for
from page import Page, browser, numbers_in, record_runs, write_known
from viewers import ODD_NAMES, ODD_THREAD, output_of, record, record_odd_names

# The page rounds to tenths of a point.
ROUNDING = 0.06


@pytest.fixture(scope="module")
def driver() -> Iterator[Any]:
    with browser("chromium") as started:
        yield started


@pytest.fixture
def page(driver: Any) -> Iterator[Page]:
    opened = Page(driver)
    yield opened
    opened.assert_no_errors()


@pytest.fixture(scope="module")
def runs(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    folder = tmp_path_factory.mktemp("runs")
    return record_runs(folder) | {
        "hotspot": record(folder, "hotspot.pmp", "hotspot"),
        "templates": record(folder, "templates.pmp", "templates"),
        "odd": record_odd_names(folder),
    }


def with_interval(share: Json) -> Any:
    return pytest.approx([share[field] * 100 for field in ("share", "run_low", "run_high")], abs=ROUNDING)


def assert_same_rows(page: Page, report: Json) -> None:
    """For the rows of own code: only the page and the table give a system call to the function that made it."""
    names = [each["short_name"] for each in report["rows"]]
    expected = [each for each in report["rows"] if each["own"] and names.count(each["short_name"]) == 1]
    rows = page.rows()
    shown = [each for each in expected if each["short_name"] in rows]
    assert shown and (shown == expected or page.find("#more").is_displayed())
    for each in shown:
        cells = rows[each["short_name"]]
        assert numbers_in(cells.get("share", cells.get("self")) + cells["95% interval"]) == with_interval(each["self"]), cells
        assert cells["95% interval"].endswith("~") == each["self"]["drifts"], cells
        assert numbers_in(cells["total"]) == pytest.approx([each["total"]["share"] * 100], abs=ROUNDING), cells
        if "interval" in cells:
            assert numbers_in(cells["total"] + cells["interval"]) == with_interval(each["total"]), cells


def assert_same_changes(page: Page, expected: list[Json], verdicts: bool = True) -> None:
    rows = page.rows()
    own = [each for each in expected if each["own"]]
    assert own
    for each in own:
        cells, total = rows[each["short_name"]], each["total"]
        assert numbers_in(cells["before"] + cells["after"]) == pytest.approx([total["before"] * 100, total["after"] * 100], abs=ROUNDING), cells
        assert cells.get("verdict") == (total["verdict"] if verdicts else None), cells


@pytest.mark.parametrize("name", ["phased", "library", "threads"])
def test_the_page_has_the_numbers_of_the_report(page: Page, runs: dict[str, Path], name: str) -> None:
    report = profile("report", runs[name], "--own")
    page.open("report", runs[name])
    assert page.text("#table-title") == "Your code"
    assert_same_rows(page, report)
    assert page.texts("#warnings b") == [warning["code"] for warning in report["warnings"]]
    assert sum(numbers_in(page.text("#histogram .count"))) == report["stops"]["count"]
    page.click_button("All code")
    assert_same_rows(page, recorded(runs[name]))
    flat = page.rows()
    page.open("report", runs[name], "--by", "function")
    assert page.rows() == flat


@pytest.mark.parametrize("name, thread", [("phased", ""), ("library", ""), ("threads", ""), ("threads", "second")])
def test_a_range_and_a_thread_have_the_numbers_of_the_report(page: Page, runs: dict[str, Path], name: str, thread: str) -> None:
    page.open("report", runs[name])
    if thread:
        page.choose_thread(f"{thread} (")
    for part in ((0.3, 0.9), (0.05, 0.2)):
        start, end = page.drag_over_timeline(*part)
        report = profile("report", runs[name], "--own", "--from", start, "--to", end, *(("--thread", thread) if thread else ()))
        # The page knows times to a microsecond, so a sample at the very edge may fall on the other side.
        if numbers_in(page.text("#chosen"))[-1] == report["samples"]["total"]:
            assert_same_rows(page, report)
        assert numbers_in(page.text("#chosen"))[-1] == pytest.approx(report["samples"]["total"], abs=4)


def test_a_share_that_drifts_is_marked_and_its_phase_is_a_click_away(page: Page, runs: dict[str, Path]) -> None:
    checksum = next(each["self"] for each in profile("report", runs["phased"], "--own")["rows"] if each["name"] == "checksum")
    phases = profile("report", runs["phased"], "--own", "--phases")["phases"]
    page.open("report", runs["phased"])
    assert page.rows()["checksum"]["95% interval"].endswith("~")
    page.actions().move_to_element(page.frame("checksum")).perform()
    assert numbers_in(page.text("#tooltip").split("another run")[1]) == pytest.approx([checksum["low"] * 100, checksum["high"] * 100], abs=0.2)
    assert len(page.texts("#phases button")) == len(phases) > 1
    assert page.texts("#phases button .line > :nth-child(3)")[0] in {each["short_name"] for each in phases[0]["rows"]}
    page.click_button("Phase 1")
    expected = next(each["self"] for each in phases[0]["rows"] if each["name"] == "checksum")
    assert numbers_in(page.rows()["checksum"]["share"]) == pytest.approx([expected["share"] * 100], abs=ROUNDING + 100 / phases[0]["samples"])


def test_warnings_name_the_controls_of_the_page(page: Page, runs: dict[str, Path]) -> None:
    assert "--from" in " ".join(warning["message"] for warning in recorded(runs["phased"])["warnings"])
    page.open("report", runs["phased"])
    assert "timeline" in page.text("#warnings")
    assert re.findall(r"--(?:from|to|phases|window)\b", page.text("#warnings")) == []


def test_own_code_has_its_colour_and_says_what_it_spent_its_time_on(page: Page, runs: dict[str, Path]) -> None:
    page.open("report", runs["library"])
    assert {"main", "compute", "print_and_match"} <= set(page.names(".own"))
    assert "regexec" in set(page.names(".library")) - set(page.names(".own"))
    for each in profile("report", runs["library"], "--own")["rows"][:2]:
        expected = {call["short_name"]: call["share"] * 100 for call in each["library_calls"]}
        calls = {name: numbers_in(share)[0] for name, share in page.rows()[each["short_name"]]["calls"]}
        assert calls == pytest.approx({name: expected[name] for name in calls}, abs=ROUNDING)
        assert max(calls.values()) == pytest.approx(max(expected.values()), abs=ROUNDING)


def test_names_are_short_unless_full_ones_are_wanted(page: Page, runs: dict[str, Path]) -> None:
    page.open("report", runs["templates"])
    page.frame("geometry::Mesh::refine").click()
    assert page.text("#panel-about code") == "geometry::Mesh<int, 8ul>::refine"
    page.open("report", runs["templates"], "--full-names")
    assert "geometry::Mesh<int, 8ul>::refine" in set(page.names()) & set(page.rows())


def test_callers_and_callees_are_merged_as_by_focus(page: Page) -> None:
    stacks = ["main;a;walk;visit 100", "main;b;walk;walk;visit 200", "main;b;walk;step;walk 300", "main;a;walk;step 150", "main;idle 250"]
    Path("walk.folded").write_text("\n".join(stacks))
    focus = profile("report", "walk.folded", "--focus", "walk")["focus"]
    page.open("report", "walk.folded", fragment="#function=walk")
    assert page.calls("callers") == {"b": "50.0%", "a": "25.0%"}
    for kind in ("callers", "callees"):
        assert page.calls(kind) == {each["name"]: f"{each['share']:.1%}" for each in focus[kind]}


def test_a_search_gives_one_figure_in_the_page_and_the_svg(page: Page, runs: dict[str, Path]) -> None:
    # Each of the 1,000 bars of malloc is too narrow for the SVG to draw.
    Path("narrow.folded").write_text("main;idle 9000\n" + "".join(f"main;f{i};malloc;_int_malloc 1\n" for i in range(1000)))
    for name in ("page.html", "graph.svg"):
        page.open("report", "narrow.folded", name=name, fragment="#search=malloc")
        assert page.text("#matches") == "10.0% in or under 2 functions: malloc 10.0%, _int_malloc 10.0%"
    for query, remark in (("printf", "functions: "), ("library_calls.c", ", by place: ")):
        results = set()
        for name in ("page.html", "graph.svg"):
            page.open("report", runs["library"], name=name, fragment=f"#search={query}")
            results.add(page.text("#matches"))
        assert len(results) == 1
        assert remark in results.pop()


@pytest.mark.parametrize("system", ["light", "dark"])
def test_themes(page: Page, system: str) -> None:
    def is_dark() -> bool:
        return numbers_in(page.find("body").value_of_css_property("background-color"))[0] < 64

    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": system}]})
    page.open("report", write_known())
    assert is_dark() == (system == "dark")
    page.click_button("Theme")
    assert is_dark() != (system == "dark")


@pytest.mark.parametrize("width", [390, 800, 1150])
def test_no_number_is_cut_in_a_narrow_window(page: Page, runs: dict[str, Path], width: int) -> None:
    page.resize(width, 844)
    for command, fragment in ((("report", runs["phased"]), "#search=s&from=0.123&function=checksum"), (("report", runs["library"]), "#function=regexec"),
                              (("report", runs["threads"]), "#table=all"), (("diff", runs["hotspot"], runs["phased"]), "#function=checksum")):
        page.open(*command, fragment=fragment)
        assert page.cut_numbers() == []
    page.driver.execute_script("document.getElementById('rows').style.marginLeft = '-20px'")
    assert page.cut_numbers() != []


def test_spaces_at_which_a_line_of_source_wraps_stay_in_the_listing(page: Page) -> None:
    Path("app.c").write_text(f"int ones[] = {{{'1, ' * 50}}};\n")
    Path("gdb.txt").write_text("#0  main () at app.c:1\n")
    page.open("report", "gdb.txt", "--source-dir", ".", fragment="#function=main")
    assert "ones" in page.text("#listing")
    # At some of these widths, a word ends at the very edge.
    for width in range(390, 414):
        page.resize(width, 844)
        assert page.cut_numbers() == []


def test_no_number_is_cut_in_the_title_of_a_lane(page: Page) -> None:
    shutil.copy(built("split"), "WWWWWWWWWWWWWWW")
    pmp("run", "--mode", "wall", "-n", 20, "-o", "wide.pmp", "--", "./WWWWWWWWWWWWWWW")
    page.resize(390, 844)
    page.open("report", "wide.pmp")
    assert page.texts("#lanes .label") == ["WWWWWWWWWWWWWWW"] and numbers_in(page.text("#lanes")) == [recorded("wide.pmp")["threads"][0]["tid"]]
    assert page.cut_numbers() == []


def test_source_lines(page: Page, runs: dict[str, Path]) -> None:
    lines = profile("report", runs["hotspot"], "--by", "line")["rows"]
    source = (PROJECT / "targets/hotspot.c").read_text().splitlines()
    page.open("report", runs["hotspot"])
    own, _, number, code = page.texts("#listing .hottest td")
    assert (f"hotspot.c:{number}", code) == (lines[0]["name"], source[lines[0]["line"] - 1])
    assert numbers_in(own) == pytest.approx([lines[0]["self"]["share"] * 100], abs=0.06)
    page.frame("main").click()
    assert "send_telemetry()" in page.texts("#listing .hottest td")[3]

    page.open("report", runs["hotspot"], "--no-source")
    assert page.texts("#listing .hottest td")[2:] == [number, ""] and "0xedb88320" not in Path("page.html").read_text()


def test_source_is_looked_up_in_source_dir_and_only_source_is_read(page: Page) -> None:
    Path("checkout/src").mkdir(parents=True)
    Path("checkout/src/app.c").write_text("int main() {\r\n\treturn </script> \x1b;\r\n}")
    Path("secret").write_text("password\n" * 3)
    Path("link.c").symlink_to("secret")
    places = ["/build/src/app.c", Path("secret").resolve(), Path("link.c").resolve()]
    Path("gdb.txt").write_text("".join(f"#{depth}  f{depth} () at {place}:2\n" for depth, place in enumerate(places)))
    page.open("report", "gdb.txt")
    assert "was not found. To see it, write this page again with --source-dir" in page.find("#listing").text
    page.open("report", "gdb.txt", "--source-dir", "checkout")
    assert page.texts("#listing .hottest .code") == ["    return </script> \\x1b;"] and "password" not in Path("page.html").read_text()
    assert_refused("not a directory", "report", "gdb.txt", "--source-dir", "nowhere", status=2)


def test_odd_names_stay_text(page: Page, runs: dict[str, Path]) -> None:
    copy = shutil.copy(runs["odd"], "<img src=x>.pmp")
    for command in (("report", copy), ("diff", copy, copy)):
        page.open(*command)
        assert set(ODD_NAMES.values()) <= set(page.rows()) & set(page.names())
        for name in ODD_NAMES.values():
            page.frame(name).click()
            assert page.text("#panel-name") == page.names()[-1] == name
            page.back()
        assert page.texts("img") == [] and len(page.texts("script")) == 2
    Path("threads.txt").write_text('Thread 1 (LWP 1 "</option><img>"):\n#0  f () at a.c:1\nThread 2 (LWP 2 "b"):\n#0  f () at a.c:1\n')
    page.open("report", "threads.txt")
    assert "</option><img> (1) · 50.0%" in page.texts("#thread option")
    page.open("report", copy, "--threads", name="odd.svg", fragment="#search=%5D%5D%3E")
    assert page.text("#matches").endswith(" in or under 1 function: (1) <!-- ]]> &amp;")
    assert any(title.startswith(ODD_THREAD) for title in page.texts("title")) and len(page.texts("script")) == 1


def test_a_diff_colours_only_real_changes(page: Page) -> None:
    Path("a.folded").write_text("main;grows 1000\nmain;shrinks 3000\nmain;noisy 1000\nmain;steady 4600\nmain;gone 400\n")
    Path("b.folded").write_text("main;grows 2000\nmain;shrinks 2340\nmain;noisy 1060\nmain;steady 4600\n")
    page.open("diff", "a.folded", "b.folded")
    assert (page.names(".more"), page.names(".less")) == (["grows"], ["shrinks"])
    assert "noisy" in page.names(".calm")
    assert_same_changes(page, profile("diff", "a.folded", "b.folded")["rows"])
    page.click_button("Before")
    assert page.names(".less") == ["shrinks", "gone"]
    assert page.width("grows") == pytest.approx(0.1, abs=0.002)
    page.open("diff", "a.folded", "b.folded", "--counts", "weights")
    assert page.texts(".frame.more, .frame.less, #rows .whisker") == []


def test_a_diff_leads_with_the_function_whose_total_grew(page: Page) -> None:
    Path("a.folded").write_text("main;load;memcpy 2000\nmain;save;memcpy 6000\nmain;idle 2000\n")
    Path("b.folded").write_text("main;load;memcpy 5000\nmain;save;memcpy 3000\nmain;idle 2000\n")
    page.open("diff", "a.folded", "b.folded")
    assert "load takes more: 20.0% → 50.0%" in page.text("#findings")
    assert page.text("#panel-name") == next(iter(page.rows())) == "load"
    page.frame("memcpy").click()
    assert page.calls("callers") == {"save": "60.0% → 30.0%", "load": "20.0% → 50.0%"}
    page.open("diff", "--before", "a.folded", "--before", "b.folded", "--after", "b.folded", fragment="#function=memcpy")
    assert page.calls("callers") == {"save": "45.0% → 30.0%", "load": "35.0% → 50.0%"}


def test_a_diff_has_threads_phases_and_ranges(page: Page, runs: dict[str, Path]) -> None:
    threads = (runs["threads"], record(Path.cwd(), "again.pmp", "threads", options=("--mode", "wall")))
    page.open("diff", *threads, fragment="#phase=-")
    page.choose_thread("second")
    assert_same_changes(page, profile("diff", *threads, "--own", "--thread", "second")["rows"])
    assert "work_first" not in page.names()

    page.open("diff", runs["phased"], runs["phased"])
    page.click_button("Phase 1")
    page.reload()
    assert_same_changes(page, profile("diff", runs["phased"], runs["phased"])["phases"][0]["rows"])
    assert "sixty" not in page.names()

    sides = (runs["hotspot"], runs["phased"])
    page.open("diff", *sides)
    page.drag_over_timeline(0.02, 0.1)
    flags = page.text("#findings").split("pmp diff with ")[1].rstrip(".").split()
    assert_same_changes(page, profile("diff", *sides, "--own", *flags)["rows"], verdicts=False)
    assert page.texts("#rows .verdict, .frame.more, .frame.less") == []


def test_weights_have_no_intervals(page: Page) -> None:
    Path("weights.folded").write_text("main;a 0.75\nmain;b 0.25\n")
    page.open("report", "weights.folded")
    assert [page.rows()["a"][title] for title in ("self", "total", "weight")] == ["75.0%", "75.0%", "0.75"]
    assert page.texts("#rows .whisker, .rough") == []
    assert page.frame("a").text.split() == ["a", "75.0%"]


def test_extreme_profiles(page: Page) -> None:
    Path("many.folded").write_text(many_stacks(100_000, 8) + ";".join(["deep"] * 20_000) + " 90000\n")
    page.open("report", "many.folded")
    assert 300 < len(page.texts(".frame")) < 3000 and page.rows()["deep"]["self"] == page.rows()["deep"]["total"]
    page.click_button("Inverted")
    group = next(name for name in page.names() if name.endswith(" more"))
    page.frame(group).click()
    page.reload()
    assert page.width(group) == pytest.approx(1) and len(page.texts(".frame")) > 50
    pmp("run", "--paused", "--", "true")
    page.open("report")
    assert page.find("#flame").text == "No samples."


def test_open_starts_the_browser(own_cache: Path) -> None:
    known = write_known()
    Path("browser").write_text('#!/bin/sh\necho "$@" >part && mv part opened\n')
    Path("browser").chmod(0o755)

    def opened(*arguments: object) -> Path:
        Path("opened").unlink(missing_ok=True)
        pmp(*arguments, env=os.environ | {"BROWSER": "/no/such/browser:./browser"})
        wait_for(Path("opened").exists, "the browser")
        return Path(Path("opened").read_text().strip())

    assert opened("report", known, "--open", "-o", "a $(b).svg") == Path("a $(b).svg").resolve()
    for command in (("report", known), ("diff", known, known), ("run", "-n", 5)):
        path = opened(*command, "--open", *(("--", built("split")) if command[0] == "run" else ()))
        assert own_cache in path.parents and output_of("head", "-1", path) == "<!DOCTYPE html>\n"
    assert "open /" in pmp("report", known, "--open", env=os.environ | {"BROWSER": "/no/such/browser"}).stderr
