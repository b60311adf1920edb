"""How long the page takes to open."""

import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from harness.browser import chromium, many_stacks, wait_until_drawn
from harness.processes import pmp


def seconds_to_open(driver: Any, path: Path) -> float:
    """From asking for the file until two frames after it was drawn."""
    driver.get("about:blank")
    start = time.monotonic()
    driver.get(path.as_uri())
    wait_until_drawn(driver)
    driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    return time.monotonic() - start


def opening() -> None:
    print("| Distinct stacks | Written in | Size | Opens in | Times the smallest |\n|---|---|---|---|---|")
    smallest = 0.0
    with tempfile.TemporaryDirectory() as folder, chromium() as driver:
        stacks, page = Path(folder, "stacks.folded"), Path(folder, "page.html")
        for count in (100, 100_000):
            stacks.write_text(many_stacks(count, 32))
            start = time.monotonic()
            pmp("report", stacks, "-o", page)
            written = time.monotonic() - start
            opened = statistics.median(seconds_to_open(driver, page) for _ in range(5))
            smallest = smallest or opened
            print(f"| {count:,} | {written:.2f} s | {page.stat().st_size / 1e6:.2f} MB | {opened:.2f} s | {opened / smallest:.1f} |")
