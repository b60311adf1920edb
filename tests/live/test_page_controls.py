"""What a reader does with the page and the SVG, with clicks and keys, from file:// in Chromium and in Firefox."""

from pathlib import Path
from typing import Any, Iterator

import pytest
from selenium.webdriver import Keys

from checks import recorded
from harness.browser import open_page
from page import Page, browser, numbers_in, record_runs, write_known


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request: pytest.FixtureRequest) -> Iterator[Any]:
    with browser(request.param) as started:
        yield started


@pytest.fixture
def page(driver: Any) -> Iterator[Page]:
    opened = Page(driver)
    yield opened
    opened.assert_no_errors()


@pytest.fixture(scope="module")
def runs(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    return record_runs(tmp_path_factory.mktemp("runs"))


def is_dark(page: Page) -> bool:
    return numbers_in(page.find("body").value_of_css_property("background-color"))[0] < 64


def test_zoom_by_clicks(page: Page) -> None:
    page.open("report", write_known())
    assert [page.width(name) for name in ("main", "parse", "draw", "fill")] == pytest.approx([1, 0.6, 0.4, 0.192], abs=0.002)
    page.frame("draw").click()
    assert [page.width(name) for name in ("draw", "reap", "fill")] == pytest.approx([1, 0.5, 0.48], abs=0.002)
    assert page.frame("parse") is None
    assert page.names(".above") == ["all", "main"]
    assert len(page.texts(".frame.rough")) == 1
    page.frame("all").click()
    assert page.width("parse") == pytest.approx(0.6, abs=0.002)


def test_the_numbers_of_a_bar_are_at_the_pointer(page: Page) -> None:
    page.open("report", write_known())
    assert page.texts(".frame small")[2:4] == ["60.0%", "(56.9–63.0)"]
    page.actions().move_to_element(page.frame("parse")).perform()
    assert "60.0% · 95% interval 56.9 – 63.0\n600 samples · self 10.0%" in page.find("#tooltip").text
    tooltip, bar, whisker, graph = (element.rect for element in (page.find("#tooltip"), page.frame("parse"), page.find("#flame .whisker"), page.find("#flame")))
    assert [tooltip["x"], tooltip["y"]] == pytest.approx([bar["x"] + bar["width"] / 2, bar["y"] + bar["height"] / 2], abs=20)
    assert [(whisker["x"] - graph["x"]) / graph["width"], whisker["width"] / graph["width"]] == pytest.approx([0.569, 0.061], abs=0.003)
    page.actions().move_to_element(page.find("h1")).perform()
    assert not page.find("#tooltip").is_displayed()


def test_search_inversion_and_sorting(page: Page) -> None:
    page.open("report", write_known())
    assert list(page.rows()) == ["reap", "fill", "parse", "rare", "main", "draw"]
    page.click_button("total")
    assert list(page.rows()) == ["main", "reap", "parse", "draw", "fill", "rare"]
    page.click_button("function")
    assert list(page.rows()) == ["draw", "fill", "main", "parse", "rare", "reap"]
    page.find("#search").send_keys("/^(reap|parse)$/")
    assert page.names(".found") == ["parse", "reap", "reap"]
    assert list(page.rows()) == ["parse", "reap"]
    assert page.text("#matches") == "80.0% in or under 2 functions: reap 70.0%, parse 60.0%"
    page.click_button("Reset")
    page.click_button("Inverted")
    assert page.width("reap") == pytest.approx(0.7, abs=0.002)
    page.frame("reap").click()
    assert page.names() == ["all", "reap", "parse", "draw", "main", "main"]
    assert page.width("draw") == pytest.approx(2 / 7, abs=0.002)


@pytest.mark.parametrize("name", ["page.html", "graph.svg"])
def test_a_search_without_a_result_says_why(page: Page, name: str) -> None:
    page.open("report", write_known(), name=name)
    page.find("#search").click()
    page.press("/(reap/")
    assert page.text("#matches").startswith("Bad pattern: unterminated ")
    page.go("search=reap|fill")
    assert page.text("#matches") == "Nothing matches. A regular expression goes between slashes: /a|b/."


def test_the_keyboard_alone(page: Page) -> None:
    page.open("report", write_known())
    page.press("f", Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.names(".current") == ["draw"]
    assert "40.0%" in page.find("#tooltip").text
    page.press(Keys.ENTER)
    assert page.width("draw") == pytest.approx(1)
    page.press(Keys.BACKSPACE)
    assert page.width("draw") == pytest.approx(0.4, abs=0.002)
    page.press("/", "FILL", Keys.ENTER, "i")
    assert page.names(".found") == ["fill"]
    assert page.names()[1] == "reap"
    page.press(Keys.ESCAPE)
    assert page.names(".found") == []
    page.press("/")
    for _ in range(12):
        if page.driver.switch_to.active_element.tag_name != "tr":
            page.press(Keys.TAB)
    page.press(Keys.UP * 6, Keys.DOWN)
    assert page.texts("tr[aria-current] .label") == ["fill"]


def test_reload_back_and_a_link_keep_what_was_chosen(page: Page, runs: dict[str, Path]) -> None:
    def look() -> list[object]:
        fields = [page.find(field).get_property("value") for field in ("#search", "#thread", "#from", "#to")]
        return [page.names(), page.rows(), page.text("#panel-name"), page.text("#matches"), is_dark(page), fields]

    page.open("report", runs["threads"])
    steps = [look()]
    for act in (lambda: page.choose_thread("second ("), lambda: page.drag_over_timeline(0.2, 0.8), lambda: page.frame("second").click(),
                lambda: page.find("#search").send_keys("work"), lambda: page.click_button("Theme"), lambda: page.click_button("Inverted")):
        act()
        assert look() not in steps
        steps.append(look())
    link = page.fragment()
    page.reload()
    assert look() == steps[-1]
    for step in reversed(steps[:-1]):
        page.back()
        assert look() == step

    open_page(page.driver, Path("page.html").rename("sent.html"), link)
    assert look() == steps[-1]
    page.click_button("function")
    page.click_button("All code")
    page.click_button("Reset")
    assert look() == steps[0]
    assert page.fragment() == ""


def test_an_address_that_does_not_fit_the_page_is_followed_as_far_as_it_does(page: Page, runs: dict[str, Path]) -> None:
    page.open("report", write_known(), fragment="#zoom=main;draw;gone;%2B9&thread=gone&from=x&to=2&sort=-gone&function=gone&table=gone&theme=%")
    assert page.width("draw") == pytest.approx(1)
    assert len(page.rows()) == 6
    page.open("report", runs["threads"], fragment="#from=1e9&to=-5")
    assert page.text("#chosen") == ""


@pytest.mark.parametrize("size", [(1400, 800), (800, 900)])
def test_choosing_a_bar_shows_its_row_callers_and_source(page: Page, runs: dict[str, Path], size: tuple[int, int]) -> None:
    page.resize(*size)
    page.open("report", runs["library"])
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", page.frame("regexec"))
    page.frame("regexec").click()
    assert page.text("#panel-name") == page.text("tr[aria-current] .name .label") == "regexec"
    assert list(page.calls("callers")) == ["print_and_match"]
    assert "regexec(" in page.texts("#listing .hottest .code")[0]
    assert [part for part in ("#panel-shares", "#callers li", "#listing .hottest", ".frame.picked") if not page.is_in_view(part)] == []
    page.find("#callers button").click()
    assert page.text("#panel-name") == "print_and_match"
    assert "regexec" in page.calls("callees")


def test_the_timeline_and_the_source_follow_the_thread(page: Page, runs: dict[str, Path]) -> None:
    page.open("report", runs["threads"])
    page.frame("work_first").click()
    page.choose_thread("second (")
    assert page.texts("#legend li") == ["work_second"]
    assert page.text("#panel-name") == "work_second"
    assert "work_second" in page.text("#listing .hottest .code")
    assert "work_first" not in page.names()


def test_the_range_moves_by_keys_and_a_click_takes_it_away(page: Page, runs: dict[str, Path]) -> None:
    page.open("report", runs["phased"])
    whole = page.rows()
    start, end = page.drag_over_timeline(0.7, 0.95)
    duration = recorded(runs["phased"])["duration_s"]
    assert [start / duration, end / duration] == pytest.approx([0.7, 0.95], abs=0.01)
    assert "checksum" not in page.names()
    assert "sixty" in page.names()
    page.press(Keys.LEFT)
    assert float(page.find("#from").get_property("value")) < start
    page.find("#chart").click()
    assert page.rows() == whole


def test_the_svg_opens_at_its_root_and_keeps_its_controls_in_view(page: Page) -> None:
    def width(name: str) -> float:
        return float(page.find(f"[data-name={name}] rect").get_attribute("width")) / 1176

    Path("deep.folded").write_text(Path(write_known()).read_text() + "main;parse;" + ";".join(f"f{i}" for i in range(120)) + " 1000\n")
    page.resize(1300, 600)
    page.open("report", "deep.folded", name="graph.svg")
    assert [part for part in ("[data-name=all]", "[data-name=main]", "#search") if not page.is_in_view(part)] == []
    page.driver.execute_script("scrollTo(0, 1500)")
    page.press("/", "rea")
    assert page.text("#matches") == "35.0% in or under 1 function: reap"
    assert [part for part in ("#search", "#matches") if not page.is_in_view(part)] == []
    assert len(page.texts(".rough")) == 1
    page.driver.execute_async_script("scrollTo(0, 100); requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(arguments[0])))")
    assert page.driver.execute_script("return scrollY") == 100

    page.driver.execute_script("scrollTo(0, 0)")
    page.find("[data-name=draw] rect").click()
    page.reload()
    assert [width("draw"), width("fill")] == pytest.approx([1, 0.48], abs=0.002)
    assert not page.find("[data-name=parse]").is_displayed()
    page.click_button("Reset")
    assert width("draw") == pytest.approx(0.2, abs=0.002)
    assert page.texts(".found") == []
