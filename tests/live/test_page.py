"""The page, the diff page and the SVG in headless Chromium, with clicks and keys."""

import os
import re
import shutil
from pathlib import Path
from typing import Any, Iterator

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from checks import assert_refused, recorded, row
from harness.browser import chromium, many_stacks, open_page
from harness.processes import PROJECT, Json, built, pmp, profile, wait_for
from viewers import ODD_NAMES, ODD_THREAD, output_of, record, record_odd_names


class Page:
    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def open(self, command: str, *arguments: object) -> None:
        pmp(command, *arguments, "-o", "page.html")
        open_page(self.driver, "page.html")

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        return list(self.driver.execute_script("return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector))

    def names(self, kind: str = "") -> list[str]:
        return self.texts(f".frame{kind} > span")

    def frame(self, name: str) -> Any:
        return self.driver.execute_script("return [...document.querySelectorAll('.frame')].find(each => each.firstChild?.textContent === arguments[0])", name)

    def width(self, name: str) -> float:
        return float(self.frame(name).rect["width"] / self.find("#flame").rect["width"])

    def rows(self) -> dict[str, list[str]]:
        script = "return [...document.querySelectorAll('#rows tbody tr')].map(row => [row.querySelector('.label'), ...row.cells].map(cell => cell.textContent))"
        return {cells[0]: cells[1:] for cells in self.driver.execute_script(script)}

    def press(self, *keys: str) -> None:
        ActionChains(self.driver).send_keys(*keys).perform()

    def click_button(self, text: str) -> None:
        self.driver.find_element("xpath", f"//button[starts-with(., '{text}')]").click()

    def assert_rows(self, report: Json) -> None:
        """The page rounds to tenths."""
        names = [each["name"] for each in report["rows"]]
        rows = {name: cells for name, cells in self.rows().items() if names.count(name) == 1}
        assert len(rows) > 2
        for name, cells in rows.items():
            expected = [row(report, name)[kind][field] * 100 for kind in ("self", "total") for field in ("share", "low", "high")]
            assert numbers_in(" ".join(cells[:5])) == pytest.approx(expected, abs=0.06), name


def numbers_in(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text.replace(",", ""))]


@pytest.fixture(scope="module")
def driver() -> Iterator[Any]:
    with chromium() as started:
        yield started


@pytest.fixture
def page(driver: Any) -> Iterator[Page]:
    yield Page(driver)
    # A request for anything outside the file would be here too, as a breach of the page's policy.
    assert driver.get_log("browser") == []


@pytest.fixture(scope="module")
def runs(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    folder = tmp_path_factory.mktemp("runs")
    pmp("run", "--subprocesses", "-r", 500, "-o", folder / "phased.pmp", "--", "sh", "-c", f"{built('hotspot')} 2; {built('split')} 2",
        env=os.environ | {"XDG_CACHE_HOME": str(folder)})
    return {
        "phased": folder / "phased.pmp",
        "hotspot": record(folder, "hotspot.pmp", "hotspot"),
        "library": record(folder, "library.pmp", "library_calls"),
        "threads": record(folder, "threads.pmp", "threads", options=("--mode", "wall")),
        "odd": record_odd_names(folder),
    }


@pytest.fixture
def known() -> str:
    Path("known.folded").write_text("main;parse;read 500\nmain;parse 100\nmain;draw;read 200\nmain;draw;fill 192\nmain;draw;rare 8\n")
    return "known.folded"


@pytest.mark.parametrize("name", ["phased", "library", "threads"])
def test_the_page_has_the_numbers_of_the_report(page: Page, runs: dict[str, Path], name: str) -> None:
    report = recorded(runs[name])
    page.open("report", runs[name])
    page.assert_rows(report)
    assert page.texts("#warnings b") == [warning["code"] for warning in report["warnings"]]
    assert sum(numbers_in(" ".join(page.texts("#histogram .count")))) == report["stops"]["count"]


def test_zoom_by_clicks(page: Page, known: str) -> None:
    page.open("report", known)
    assert [page.width(name) for name in ("main", "parse", "draw", "fill")] == pytest.approx([1, 0.6, 0.4, 0.192], abs=0.002)
    page.frame("draw").click()
    assert [page.width(name) for name in ("draw", "read", "fill")] == pytest.approx([1, 0.5, 0.48], abs=0.002)
    assert page.frame("parse") is None and page.names(".above") == ["all", "main"] and page.names(".rough") == ["rare"]
    page.frame("all").click()
    assert page.width("parse") == pytest.approx(0.6, abs=0.002)


def test_a_frame_shows_its_interval(page: Page, known: str) -> None:
    page.open("report", known)
    assert page.frame("parse").text.endswith("60.0% (56.9–63.0)")
    ActionChains(page.driver).move_to_element(page.frame("parse")).perform()
    assert "60.0% · 95% interval 56.9 – 63.0 · 600 samples · self 10.0%" in page.find("#details").text
    whisker, graph = page.find("#flame .whisker").rect, page.find("#flame").rect
    assert [(whisker["x"] - graph["x"]) / graph["width"], whisker["width"] / graph["width"]] == pytest.approx([0.569, 0.061], abs=0.003)


def test_search_inversion_and_sorting(page: Page, known: str) -> None:
    page.open("report", known)
    page.assert_rows(profile("report", known))
    assert list(page.rows()) == ["read", "fill", "parse", "rare", "main", "draw"]
    page.click_button("total")
    assert list(page.rows()) == ["main", "read", "parse", "draw", "fill", "rare"]
    page.click_button("function")
    assert list(page.rows()) == ["draw", "fill", "main", "parse", "rare", "read"]
    page.find("#search").send_keys("/^(read|parse)$/")
    assert page.names(".found") == ["parse", "read", "read"] and list(page.rows()) == ["parse", "read"] and "80.0%" in page.find("#matches").text
    page.click_button("Reset")
    page.click_button("Inverted")
    assert page.width("read") == pytest.approx(0.7, abs=0.002)
    page.frame("read").click()
    assert page.names() == ["all", "read", "parse", "draw", "main", "main"] and page.width("draw") == pytest.approx(2 / 7, abs=0.002)


def test_the_keyboard_alone(page: Page, known: str) -> None:
    page.open("report", known)
    page.press("f", Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.names(".current") == ["draw"]
    page.press(Keys.ENTER)
    assert page.width("draw") == pytest.approx(1)
    page.press(Keys.BACKSPACE)
    assert page.width("draw") == pytest.approx(0.4, abs=0.002)
    page.press("/", "FILL", Keys.ENTER, "i")
    assert page.names(".found") == ["fill"] and page.names()[1] == "read"
    page.press(Keys.ESCAPE)
    assert page.names(".found") == []
    for _ in range(12):
        if page.driver.switch_to.active_element.tag_name != "tr":
            page.press(Keys.TAB)
    page.press(Keys.UP * 6, Keys.DOWN)
    assert page.texts("tr[aria-current] .label") == ["fill"]


@pytest.mark.parametrize("system", ["light", "dark"])
def test_themes(page: Page, known: str, system: str) -> None:
    def is_dark() -> bool:
        return numbers_in(page.find("body").value_of_css_property("background-color"))[0] < 64

    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": system}]})
    page.open("report", known)
    assert is_dark() == (system == "dark")
    page.click_button("Theme")
    assert is_dark() != (system == "dark")


def test_the_thread_filter(page: Page, runs: dict[str, Path]) -> None:
    page.open("report", runs["threads"])
    menu = Select(page.find("#track"))
    menu.select_by_index(next(i for i, option in enumerate(menu.options) if option.text.startswith("second (")))
    report = profile("report", runs["threads"], "--thread", "second")
    assert set(page.rows()) - {"[truncated]"} == {each["name"] for each in report["rows"]} and "work_first" not in page.names()
    assert numbers_in(page.find("#chosen").text)[0] == report["samples"]["total"]


def test_a_range_updates_graph_table_and_intervals(page: Page, runs: dict[str, Path]) -> None:
    page.open("report", runs["phased"])
    blend = numbers_in(page.rows()["checksum"][2])
    phases = profile("report", runs["phased"], "--phases")["phases"]
    assert len(page.texts("#phases button")) == len(phases) > 1
    page.click_button("Phase 1")
    expected = row(phases[0], "checksum")["self"]
    own, low, high = numbers_in(" ".join(page.rows()["checksum"][:3]))
    assert own == pytest.approx(expected["share"] * 100, abs=0.06 + 200 / phases[0]["samples"]) and low < own < high
    assert high - low < (blend[1] - blend[0]) / 2

    chart = page.find("#chart")
    width = chart.rect["width"]
    ActionChains(page.driver).move_to_element_with_offset(chart, 0.2 * width, 0).click_and_hold().move_by_offset(0.25 * width, 0).release().perform()
    start, end = (float(page.find(field).get_property("value")) for field in ("#from", "#to"))
    duration = recorded(runs["phased"])["duration_s"]
    assert [start / duration, end / duration] == pytest.approx([0.7, 0.95], abs=0.01)
    part = profile("report", runs["phased"], "--from", start, "--to", end)
    sixty = row(part, "sixty")["self"]
    assert numbers_in(page.rows()["sixty"][0])[0] == pytest.approx(sixty["share"] * 100, abs=0.06 + 600 / part["samples"]["total"])
    assert "checksum" not in page.rows() and "checksum" not in page.names() and "sixty" in page.names()

    page.press(Keys.LEFT)
    assert float(page.find("#from").get_property("value")) < start
    chart.click()
    assert numbers_in(page.rows()["checksum"][2]) == blend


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
    assert "was not found; --source-dir" in page.find("#listing").text
    page.open("report", "gdb.txt", "--source-dir", "checkout")
    assert page.texts("#listing .hottest .code") == ["    return </script> \\x1b;"] and "password" not in Path("page.html").read_text()
    assert_refused("not a directory", "report", "gdb.txt", "--source-dir", "nowhere", status=2)


def test_odd_names_stay_text(page: Page, runs: dict[str, Path]) -> None:
    copy = shutil.copy(runs["odd"], "<img src=x>.pmp")
    for command in (("report", copy), ("diff", copy, copy)):
        page.open(*command)
        assert set(ODD_NAMES.values()) <= set(page.rows()) & set(page.names())
        assert page.texts("img") == [] and len(page.texts("script")) == 2
    Path("threads.txt").write_text('Thread 1 (LWP 1 "</option><img>"):\n#0  f () at a.c:1\nThread 2 (LWP 2 "b"):\n#0  f () at a.c:1\n')
    page.open("report", "threads.txt")
    assert "</option><img> (1) · 50.0%" in page.texts("#track option")
    pmp("report", copy, "--threads", "-o", "odd.svg")
    page.driver.get(Path("odd.svg").resolve().as_uri())
    assert any(title.startswith(ODD_THREAD) for title in page.texts("title")) and len(page.texts("script")) == 1


def test_a_diff_colours_only_real_changes(page: Page) -> None:
    Path("a.folded").write_text("main;grows 1000\nmain;shrinks 3000\nmain;noisy 1000\nmain;steady 4800\nmain;gone 200\n")
    Path("b.folded").write_text("main;grows 2000\nmain;shrinks 2140\nmain;noisy 1060\nmain;steady 4800\n")
    page.open("diff", "a.folded", "b.folded")
    assert (page.names(".more"), page.names(".less")) == (["grows"], ["shrinks"]) and "noisy" in page.names(".plain")
    verdicts = {each["name"]: each["verdict"] for each in profile("diff", "a.folded", "b.folded")["rows"]}
    assert {name: cells[6] for name, cells in page.rows().items()} == verdicts
    Select(page.find("#track")).select_by_visible_text("Widths before")
    assert page.names(".less") == ["shrinks", "gone"] and page.width("grows") == pytest.approx(0.1, abs=0.002)
    page.open("diff", "a.folded", "b.folded", "--counts", "weights")
    assert page.texts(".frame.more, .frame.less, #rows .whisker") == []


def test_weights_have_no_intervals(page: Page) -> None:
    Path("weights.folded").write_text("main;a 0.75\nmain;b 0.25\n")
    page.open("report", "weights.folded")
    assert page.rows()["a"][:4] == ["75.0%", "", "75.0%", "0.75"] and page.texts("#rows .whisker, .rough") == []
    assert page.frame("a").text == "a75.0%"


def test_extreme_profiles(page: Page) -> None:
    Path("many.folded").write_text(many_stacks(100_000, 8) + ";".join(["deep"] * 20_000) + " 90000\n")
    page.open("report", "many.folded")
    assert 300 < len(page.texts(".frame")) < 3000 and page.rows()["deep"][0] == page.rows()["deep"][3]
    page.click_button("Inverted")
    group = next(name for name in page.names() if name.endswith(" more"))
    page.frame(group).click()
    assert page.width(group) == pytest.approx(1) and len(page.texts(".frame")) > 50
    pmp("run", "--paused", "--", "true")
    page.open("report")
    assert page.find("#flame").text == "No samples."


def test_the_svg_zooms_and_searches(page: Page, known: str) -> None:
    def width(name: str) -> float:
        return float(page.find(f"[data-name={name}] rect").get_attribute("width")) / 1176

    pmp("report", known, "-o", "graph.svg")
    page.driver.get(Path("graph.svg").resolve().as_uri())
    page.find("[data-name=draw] rect").click()
    assert [width("draw"), width("fill")] == pytest.approx([1, 0.48], abs=0.002) and not page.find("[data-name=parse]").is_displayed()
    page.find("#search").click()
    page.driver.switch_to.alert.send_keys("rea")
    page.driver.switch_to.alert.accept()
    assert page.texts("#search") == ["Found: 70.0%"] and len(page.texts(".rough")) == 1


def test_open_starts_the_browser(known: str, own_cache: Path) -> None:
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
