"""Headless Chromium, with no network."""

import contextlib
import os
import random
import shutil
from pathlib import Path
from typing import Any, Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness.processes import wait_for

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--disable-dev-shm-usage", "--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1400,1800")


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    options: Any = webdriver.ChromeOptions
    chosen = options()
    for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
        chosen.add_argument(flag)
    chosen.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver") or "chromedriver"), options=chosen)
    try:
        yield driver
    finally:
        driver.quit()


def open_page(driver: Any, path: "Path | str") -> None:
    """Returns when one of pmp's pages has been drawn."""
    driver.get(Path(path).resolve().as_uri())
    script = "return document.body.dataset.ready || document.getElementById('failure').textContent"
    wait_for(lambda: bool(driver.execute_script(script)), "the page")


def many_stacks(count: int, deepest: int) -> str:
    """Distinct folded stacks that share little, and so make a far larger tree than a real program's would."""
    chance = random.Random(1)
    stacks: dict[str, None] = {}
    while len(stacks) < count:
        frames = (f"fn_{depth}_{int(chance.paretovariate(0.8)) % 200}" for depth in range(chance.randint(deepest // 4, deepest)))
        stacks["main;" + ";".join(frames)] = None
    return "".join(f"{stack} {chance.randint(1, 9)}\n" for stack in stacks)
