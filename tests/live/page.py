"""One of pmp's pages in a browser, as the tests of the page see it."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any, Iterator

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select

from harness.browser import chromium, find_geckodriver, firefox, open_page, wait_until_drawn
from harness.processes import Json, built, pmp, wait_for
from viewers import record

ROWS = """
const titles = [...document.querySelectorAll('#rows th')].map(each => each.textContent);
return [...document.querySelectorAll('#rows tbody tr')].map(row => ({
  ...Object.fromEntries([...row.cells].map((cell, i) => [titles[i], cell.textContent])),
  name: row.querySelector('.label').textContent,
  calls: [...row.querySelectorAll('.notes .call')].map(call => [...call.children].map(each => each.textContent)),
}));
"""

# Text with digits that is partly hidden by the edge of a box or of the window. Names and source code may be cut.
CUT_NUMBERS = """
const cut = [];
const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (texts.nextNode()) {
  const text = texts.currentNode;
  if (!/\\d/.test(text.data) || text.parentElement.closest('.label, script, option')) continue;
  const range = document.createRange();
  range.selectNode(text);
  for (const { left, right, top, width } of range.getClientRects()) {
    for (let box = text.parentElement; box && width > 0; box = box.parentElement) {
      const edges = box.getBoundingClientRect();
      if (getComputedStyle(box).overflowX === 'visible' && box !== document.documentElement) continue;
      if (box.matches('.line') && top >= edges.bottom - 1) break;
      if (left < edges.left - 1 || right > edges.left + box.clientLeft + box.clientWidth + 1) cut.push(text.data);
    }
  }
}
return cut;
"""

IS_IN_VIEW = """
const { left, right, top, bottom } = arguments[0].getBoundingClientRect();
const seen = document.elementFromPoint((left + right) / 2, Math.min((top + bottom) / 2, top + 8));
return left >= 0 && right <= innerWidth && top >= 0 && top + 16 <= innerHeight && arguments[0].contains(seen);
"""


def numbers_in(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text.replace(",", ""))]


class Page:
    def __init__(self, driver: Any) -> None:
        self.driver = driver
        self.resize(1400, 1800)

    def resize(self, width: int, height: int) -> None:
        """Firefox's window can't be narrower than 450 pixels."""
        if self.driver.name == "firefox":
            self.driver.set_window_size(width, height)
        else:
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def open(self, command: str, *arguments: object, fragment: str = "", name: str = "page.html") -> None:
        pmp(command, *arguments, "-o", name)
        open_page(self.driver, name, fragment)
        self.driver.execute_script("addEventListener('error', event => (window.errors ??= []).push(event.message))")

    def fragment(self) -> str:
        return str(self.driver.execute_script("return location.hash"))

    def reload(self) -> None:
        self.driver.refresh()
        wait_until_drawn(self.driver)

    def back(self) -> None:
        self.driver.execute_async_script("addEventListener('popstate', () => setTimeout(arguments[0]), {once: true}); history.back()")

    def go(self, fragment: str) -> None:
        """As when the reader edits the address."""
        script = "addEventListener('popstate', () => setTimeout(arguments[1]), {once: true}); location.hash = arguments[0]"
        self.driver.execute_async_script(script, fragment)

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        return list(self.driver.execute_script("return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector))

    def text(self, selector: str) -> str:
        return " ".join(self.texts(selector))

    def is_in_view(self, selector: str) -> bool:
        return bool(self.driver.execute_script(IS_IN_VIEW, self.find(selector)))

    def cut_numbers(self) -> list[str]:
        return list(self.driver.execute_script(CUT_NUMBERS))

    def names(self, kind: str = "") -> list[str]:
        return self.texts(f".frame{kind} .label")

    def frame(self, name: str) -> Any:
        script = "return [...document.querySelectorAll('.frame .label')].find(each => each.textContent === arguments[0])?.closest('.frame')"
        return self.driver.execute_script(script, name)

    def width(self, name: str) -> float:
        return float(self.frame(name).rect["width"] / self.find("#flame").rect["width"])

    def rows(self) -> dict[str, Json]:
        """By name, and then by the title of the column. Of rows with the same name, the first."""
        rows: dict[str, Json] = {}
        for row in self.driver.execute_script(ROWS):
            rows.setdefault(row["name"], row)
        return rows

    def calls(self, kind: str) -> dict[str, str]:
        """One of the panel's lists of callers or callees."""
        return dict(zip(self.texts(f"#{kind} li .label"), self.texts(f"#{kind} li .figure")))

    def actions(self) -> Any:
        return ActionChains(self.driver, duration=0)

    def press(self, *keys: str) -> None:
        self.actions().send_keys(*keys).perform()

    def click_button(self, text: str) -> None:
        self.driver.find_element("xpath", f"//*[local-name() = 'button'][starts-with(., '{text}')]").click()

    def choose_thread(self, name: str) -> None:
        menu = Select(self.find("#thread"))
        menu.select_by_index(next(i for i, option in enumerate(menu.options) if option.text.startswith(name)))
        wait_for(lambda: "thread=" in self.fragment(), "the thread to be chosen")

    def drag_over_timeline(self, start: float, end: float) -> tuple[float, float]:
        """Between two fractions of its width. Returns the times that the page then shows."""
        chart = self.find("#chart")
        width = chart.rect["width"]
        drag = self.actions().move_to_element_with_offset(chart, round((start - 0.5) * width), 0).click_and_hold()
        drag.move_by_offset(round((end - start) * width), 0).release().perform()
        return float(self.find("#from").get_property("value")), float(self.find("#to").get_property("value"))

    def assert_no_errors(self) -> None:
        assert self.driver.execute_script("return window.errors ?? []") == []
        # A request for anything outside the file would be here too, as a breach of the page's policy. Firefox has no such log.
        assert self.driver.name == "firefox" or self.driver.get_log("browser") == []


@contextlib.contextmanager
def browser(name: str) -> Iterator[Any]:
    if name == "firefox" and not find_geckodriver():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Firefox is driven through geckodriver, which scripts/test installs")
    with firefox() if name == "firefox" else chromium() as driver:
        yield driver


def record_phases(folder: Path) -> Path:
    """Two seconds of hotspot, and then two of split."""
    pmp("run", "--subprocesses", "-r", 500, "-o", folder / "phased.pmp", "--", "sh", "-c", f"{built('hotspot')} 2; {built('split')} 2",
        env=os.environ | {"XDG_CACHE_HOME": str(folder)})
    return folder / "phased.pmp"


def record_runs(folder: Path) -> dict[str, Path]:
    return {
        "phased": record_phases(folder),
        "library": record(folder, "library.pmp", "library_calls"),
        "threads": record(folder, "threads.pmp", "threads", options=("--mode", "wall")),
    }


def write_known() -> str:
    Path("known.folded").write_text("main;parse;reap 500\nmain;parse 100\nmain;draw;reap 200\nmain;draw;fill 192\nmain;draw;rare 8\n")
    return "known.folded"
