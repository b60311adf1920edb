"""Other people's programs that read pmp's formats, and the recordings that they are given."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

import pytest

from checks import recorded
from harness.processes import DEADLINE, PMP, PROJECT, Json, Process, built, pmp, wait_for, workload

MODULES = PROJECT / "tests/viewers/node_modules"
FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

# Each symbol of the program odd_names, and how pmp spells it.
ODD_NAMES = {
    b"semi;colon": "semi;colon",
    b"</script><img src=x onerror=alert(1)>": "</script><img src=x onerror=alert(1)>",
    b"quo\"te's \\n": "quo\"te's \\n",
    b"worker 3": "worker 3",
    b"\x1b]0;owned\x07\x1b[2J": "\\x1b]0;owned\\x07\\x1b[2J",
    b"bad\xff\xc3": "bad\\xff\\xc3",
    b"(1) <!-- ]]> &amp;": "(1) <!-- ]]> &amp;",
    "two\nlines 日本\u202e".encode(): "two\\x0alines 日本\\xe2\\x80\\xae",
}
ODD_THREAD = '\\x1b[2J";</b>\\xff 7'


def output_of(*command: object, **options: Any) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, encoding="utf-8", timeout=5 * DEADLINE, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def odd_program(folder: Path) -> Path:
    renames = [word for i, name in enumerate(ODD_NAMES) for word in (b"--redefine-sym", b"odd_%d=" % i + name)]
    subprocess.run([b"objcopy", b"--strip-debug", *renames, bytes(built("odd_names")), bytes(folder / "odd")], check=True)
    return folder / "odd"


def record(folder: Path, name: str, program: "str | Path", *arguments: object, options: tuple[object, ...] = ()) -> Path:
    with workload(program, *arguments) as target:
        pmp("attach", target.pid, "-n", 800, "-r", 1000, "-o", folder / name, *options, env=os.environ | {"XDG_CACHE_HOME": str(folder)})
    return folder / name


def record_odd_names(folder: Path) -> Path:
    path = folder / "odd.pmp"
    with workload(odd_program(folder)) as target, Process(PMP, "attach", target.pid, "-r", 1000, "-o", path, "-o", folder / "odd.txt",
                                                          env=os.environ | {"XDG_CACHE_HOME": str(folder)}) as profiler:
        wait_for(lambda: all(own_counts(recorded(path)).get(name, 0) > 40 for name in ODD_NAMES.values()), "samples in each function")
        profiler.popen.terminate()
        assert profiler.popen.wait(DEADLINE) == 0
    return path


def counts_of(report: Json, kind: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for each in report.get("rows", []):
        if each[kind]["count"]:
            counts[each["name"]] = counts.get(each["name"], 0) + each[kind]["count"]
    return counts


def own_counts(report: Json) -> dict[str, int]:
    return counts_of(report, "self")


def pprof(*arguments: object) -> str:
    return output_of("go", "tool", "pprof", *arguments, env=os.environ | {"PPROF_TMPDIR": os.getcwd(), "GOCACHE": os.path.abspath("go")})


def pprof_top(path: "Path | str", *options: str) -> dict[str, tuple[int, int]]:
    """Each name's own and total samples."""
    text = pprof("-top", "-sample_index=samples", "-nodefraction=0", "-nodecount=0", *options, path)
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def callgrind_samples(path: "Path | str", *options: str) -> dict[str, int]:
    """By function, and under the name PROGRAM TOTALS."""
    text = output_of("callgrind_annotate", "--auto=no", "--threshold=100", "--show=Samples", "--show-percs=no", *options, path)
    counts: dict[str, int] = {}
    for count, name in re.findall(r"^ *([\d,]+) +(?:[^:\n]*:)?(.*?)(?: \[[^] ]*\])?$", text, re.M):
        if count != "0":
            counts[name] = counts.get(name, 0) + int(count.replace(",", ""))
    return counts


@contextlib.contextmanager
def firefox_profiler(path: "Path | str") -> Iterator[Any]:
    """Gives a function that asks the Firefox Profiler's command about the loaded file."""
    node = shutil.which("node", path=f"{PROJECT / 'build/node/bin'}:{os.environ['PATH']}")
    if int(output_of(node, "--version").lstrip("v").partition(".")[0]) < 24:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the Firefox Profiler's command needs Node.js 24")
    # Its socket needs a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as sessions:
        def run(*words: object) -> "subprocess.CompletedProcess[str]":
            settings = {"PROFILER_CLI_SESSION_DIR": sessions, "PROFILER_CLI_LOAD_TIMEOUT_MS": "300000"}
            command = [str(word) for word in (node, MODULES / ".bin/profiler-cli", *words)]
            return subprocess.run(command, env=os.environ | settings, capture_output=True, encoding="utf-8", timeout=5 * DEADLINE)

        def ask(*words: object) -> Any:
            result = run(*words, "--session", "test", "--json")
            assert result.returncode == 0, result.stdout + result.stderr
            return json.loads(result.stdout)

        try:
            # It gives its daemon too little time to start on a busy machine, but the daemon carries on.
            loaded = run("load", path, "--session", "test")
            assert loaded.returncode == 0 or "did not become ready" in loaded.stderr, loaded.stderr
            wait_for(lambda: run("thread", "list", "--session", "test").returncode == 0, "the profile to load")
            yield ask
        finally:
            run("stop", "--all")


def speedscope_percents(driver: Any, path: Path, names: set[str]) -> dict[str, float]:
    """These functions' own shares in speedscope's Sandwich view. The file is handed over as speedscope's own command does it."""
    loader = Path("loader.js").resolve()
    loader.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, '{base64.b64encode(path.read_bytes()).decode()}')")
    driver.get("about:blank")
    driver.get(f"{(MODULES / 'speedscope/dist/release/index.html').as_uri()}#localProfilePath={loader}&view=sandwich")
    script = "return [...document.querySelectorAll('tr:not(thead tr, tbody tr)')].map(row => [row.cells[2].textContent, row.cells[1].textContent])"
    rows = wait_for(lambda: found if names <= (found := dict(driver.execute_script(script))).keys() else None, "speedscope's table")
    return {name: float(re.findall(r"([\d.]+)%", rows[name])[0]) for name in names}
