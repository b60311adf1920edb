"""What users' scripts can rely on, as one line for each thing that the program is seen to offer.

At a release, pin its interface with:

    PMP_BUILD=RELEASE-BUILD PYTHONPATH=tools python3 tests/live/interface.py > tests/interface/VERSION.txt
"""

import contextlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any, Iterator

from harness.processes import PROJECT, built, gdbserver, pmp, workload

RECORDING = PROJECT / "tests/recordings/version-1.pmp"
# Whether these are there depends on the machine.
UNSTEADY = re.compile(r"cpu_khz|doctor \.\w+\[\]")
# What only a file of that format has.
SIGNATURES = {"json": rb'^\{\s+"format_version"', "jsonl": rb'^\{"time_s"', "folded": rb"^\S+;.* \d+\n", "html": rb"(?i)^<!doctype html",
              "svg": rb"<svg", "pprof": rb"^\x1f\x8b", "speedscope": rb"speedscope\.app", "gecko": rb'"stringTable"',
              "callgrind": rb"\nevents: ", "recording": re.escape(RECORDING.read_bytes()[:4]), "afdo": rb"^adcg",
              "llvm-sample": rb"(?m)^\w+:\d+:\d+$"}
ENDINGS = {"table": "txt", "json": "json", "jsonl": "jsonl", "folded": "folded", "html": "html", "svg": "svg", "pprof": "pb.gz",
           "speedscope": "speedscope.json", "gecko": "gecko.json", "callgrind": "callgrind", "pstats": "pstats", "recording": "pmp",
           "llvm-sample": "prof", "afdo": "afdo"}


def options_of(*command: str) -> Iterator[str]:
    """Each spelling of each option, whether it takes a value, and the choices that the help lists."""
    name = " ".join(("pmp", *command))
    text = pmp(*command, "--help").stdout.partition("Examples:")[0].partition("Subcommands:")[0]
    for spellings, value, rest in re.findall(r"^  (-[\w,-]+|[a-z]+(?= \S))(?: (\S+))?(.*)$", text, re.MULTILINE):
        names = spellings.split(",") if spellings.startswith("-") else ["ARGUMENT"]
        choices = value.split("|") if re.fullmatch(r"[a-z0-9_|-]+", value) else re.findall(r"[a-z-]+", rest) if "--format" in names else []
        for long in (each for each in names if len(each) > 2):
            yield f"{name} {long}" + (" VALUE" if value and long != "ARGUMENT" else "")
            yield from (f"{name} {long} is also {other}" for other in names if other != long)
            yield from (f"{name} {long}={choice}" for choice in choices)


def command_line() -> Iterator[str]:
    yield from options_of()
    for names in re.findall(r"^  ([a-z]+(?:, [a-z]+)*) ", pmp("--help").stdout.partition("Subcommands:")[2], re.MULTILINE):
        command, *aliases = names.split(", ")
        yield from (f"pmp {command} is also {alias}" for alias in aliases)
        yield from options_of(command)
    for command, cases in re.findall(r"^    ([a-z]+)[|)].*\n.*\n.*\n((?:        .*\n)*)", pmp("--generate", "bash").stdout, re.MULTILINE):
        for spellings, words in re.findall(r"(\S+)\) words='(.*)'", cases):
            longs = [each for each in spellings.replace("*", "ARGUMENT").split("|") if len(each) > 2]
            yield from (f"pmp {command} {long}={word}" for long in longs for word in words.split())


def fields(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(f"{path}.{key}", inner)
    elif isinstance(value, list):
        yield f"{path}: array"
        for inner in value:
            yield from fields(f"{path}[]", inner)
    elif not UNSTEADY.search(path):
        yield f"{path}: " + {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}[type(value)]
        if type(value) is int:  # A number need not have a fraction.
            yield f"{path}: number"


def document(name: str, *arguments: object, status: int = 0) -> Iterator[str]:
    pmp(arguments[0], "-o", "document.json", *arguments[1:], status=status)
    return fields(f"json {name} ", json.loads(Path("document.json").read_text()))


def live_documents() -> Iterator[str]:
    yield from document("report", "run", "--mode", "wall", "--note", "n", "-r", 1000, "--", built("hotspot"), 1)
    yield from document("trace", "trace", "-e", "tiny", "-e", "slow", "-e", "nonesuch", "--", built("awkward"), "times")
    yield from document("doctor", "doctor")
    with workload("split") as target, gdbserver(options=("--multi",)) as (address, _):
        remote = ("--pid", target.pid, "--sysroot", "/")
        yield from document("report", "attach", target.pid, "--max-hold", "1us", status=1)
        yield from document("report", "remote", address, *remote, "-n", 5, "--stop", "batch")
        yield from document("dump", "dump", "--pid", target.pid)
        yield from document("doctor", "doctor", "--pid", target.pid, "-d", 0.3)
        yield from document("doctor", "doctor", address, *remote, "-d", 0.3)
        yield from document("trace", "trace", "--remote", address, *remote, "-e", "sixty", "-n", 1, "--allow-breakpoints")
        pmp("attach", target.pid, "-n", 300, "-r", 1000, "-o", "split.pmp", "-o", "split.prof", "-o", "split.afdo")


def recorded_documents() -> Iterator[str]:
    Path("before.folded").write_text("main;parse 1001\nmain;send 2999\n")
    Path("after.folded").write_text("main;parse 2999\nmain;send 1001\n")
    Path("weights.folded").write_text("main;parse 1.5\nmain;send 2.25\n")
    yield from document("report", "report", RECORDING, "--threads", "--phases")
    yield from document("report", "report", "split.pmp", "--by", "line", "--window", "0.2")
    yield from document("report", "report", "before.folded")
    yield from document("report", "report", "before.folded", "--counts", "weights")
    yield from document("diff", "diff", "before.folded", "after.folded", "--counts", "weights")
    yield from document("diff", "diff", "split.pmp", RECORDING)
    yield from document("plan", "plan", "--share", "1%", "--within", "0.1%")
    yield from document("check", "check", "split.prof", "--exe", built("threads"))
    yield from fields("json manifest ", json.loads(Path("split.prof.manifest.json").read_text()))
    for source in (("split.pmp",), ("weights.folded",)):
        yield from fields("jsonl ", json.loads(pmp("report", *source, "-f", "jsonl").stdout.splitlines()[0]))


def formats() -> Iterator[str]:
    """A format counts if both its name and its file ending give a file of its kind."""
    for name, ending in ENDINGS.items():
        for how, path in ((("-f", name), "named"), ((), f"by.{ending}")):
            written = pmp("report", "split.pmp", *how, "-o", path, status=None).returncode == 0
            if written and re.search(SIGNATURES.get(name, rb"sixty"), Path(path).read_bytes()):
                yield f"format {name} by {'its name' if how else 'the ending .' + ending}"


def exit_statuses() -> Iterator[str]:
    gate = ("diff", "--counts", "samples", "--fail-above", "2%", "before.folded")
    cases: dict[str, tuple[object, ...]] = {
        "help": ("--help",),
        "a report": ("report", RECORDING),
        "a missing file": ("report", "nonesuch.pmp"),
        "a program that can't be run": ("run", "--", "./nonesuch"),
        "an unknown command": ("nonesuch",),
        "an unknown option": ("report", "--nonesuch"),
        "a bad value": ("attach", 1, "--rate", "fast"),
        "a diff within its gate": (*gate, "before.folded"),
        "a diff beyond its gate": (*gate, "after.folded"),
        "a check within its gate": ("check", "split.prof", "--exe", built("split"), "--min-coverage", "90%"),
        "a check beyond its gate": ("check", "split.prof", "--exe", built("threads"), "--min-coverage", "90%"),
        "a run of a program that exits with 7": ("run", "--", "sh", "-c", "exit 7"),
        "a run of a program that SIGKILL ends": ("run", "--", "sh", "-c", "kill -KILL $$"),
        "a run that ends its program": ("run", "-n", 1, "--", built("split")),
        "a trace of a program that exits with 7": ("trace", "-e", "__libc_start_main", "--", "sh", "-c", "exit 7"),
    }
    return (f"exit status of {case}: {pmp(*arguments, status=None).returncode}" for case, arguments in cases.items())


def observe() -> set[str]:
    """Writes its files into the current directory."""
    return {*command_line(), *live_documents(), *recorded_documents(), *formats(), *exit_statuses()}


def to_pin(seen: set[str]) -> list[str]:
    """A field that is only null may come to be known. An integer needs no second line to say that it is a number."""
    return sorted(line for line in seen if not line.endswith(": null") and line.replace(": number", ": integer") not in seen - {line})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CACHE_HOME"] = folder
        print(*to_pin(observe()), sep="\n")
