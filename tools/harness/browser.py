"""Headless Chromium and Firefox, with no network."""

import contextlib
import os
import random
import shutil
from pathlib import Path
from typing import Any, Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.firefox.service import Service as FirefoxService

from harness.processes import PROJECT, wait_for

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--disable-dev-shm-usage", "--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1400,1800")

FIREFOX_PREFERENCES = {
    "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0, "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False, "dom.push.connection.enabled": False, "browser.region.network.url": "",
    "services.settings.server": "data:,#remote-settings-dummy/v1", "fission.autostart": False, "dom.ipc.processPrelaunch.enabled": False,
}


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


def find_geckodriver() -> "str | None":
    """Debian 12 has none, so scripts/needs/viewers.sh puts one under build/."""
    return shutil.which("geckodriver") or shutil.which("geckodriver", path=PROJECT / "build/geckodriver/bin")


@contextlib.contextmanager
def firefox() -> Iterator[Any]:
    options: Any = webdriver.FirefoxOptions
    chosen = options()
    chosen.binary_location = os.path.realpath(shutil.which("firefox-esr") or shutil.which("firefox") or "firefox")
    for flag in ("--headless", "--width=1400", "--height=1800"):
        chosen.add_argument(flag)
    for name, value in FIREFOX_PREFERENCES.items():
        chosen.set_preference(name, value)
    # With this variable, Firefox ends at once instead of connecting to anything but loopback.
    environment = os.environ | {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    driver = webdriver.Firefox(service=FirefoxService(find_geckodriver() or "geckodriver", log_path=os.devnull, env=environment), options=chosen)
    try:
        yield driver
    finally:
        driver.quit()


def open_page(driver: Any, path: "Path | str", fragment: str = "") -> None:
    """Opens one of pmp's pages or SVGs from file://, and returns when it has been drawn."""
    # An address that differs from the last only in its fragment would not be loaded again.
    driver.get("about:blank")
    driver.get(Path(path).resolve().as_uri() + fragment)
    wait_until_drawn(driver)


def wait_until_drawn(driver: Any) -> None:
    script = "return document.querySelector('[data-ready]') !== null || document.getElementById('failure')?.textContent"
    wait_for(lambda: bool(driver.execute_script(script)), "the page")


def many_stacks(count: int, deepest: int) -> str:
    """Distinct folded stacks that share little, and so make a far larger tree than a real program's would."""
    chance = random.Random(1)
    stacks: dict[str, None] = {}
    while len(stacks) < count:
        frames = (f"fn_{depth}_{int(chance.paretovariate(0.8)) % 200}" for depth in range(chance.randint(deepest // 4, deepest)))
        stacks["main;" + ";".join(frames)] = None
    return "".join(f"{stack} {chance.randint(1, 9)}\n" for stack in stacks)
