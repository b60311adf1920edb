"""More than one process. --all is only ever run in a pid namespace of the test's own."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from checks import assert_refused, codes, share
from harness.processes import DEADLINE, PMP, Json, built, gdbserver, pmp, profile

AS_ROOT = () if os.geteuid() == 0 else ("--map-root-user",)


def in_own_namespace(script: str) -> Json:
    """Runs a script that writes all.json. Whatever it has started ends with it."""
    for name in ("split", "hotspot"):
        shutil.copy(built(name), name)
    subprocess.run(["unshare", *AS_ROOT, "--pid", "--fork", "--mount-proc", "--kill-child", "bash", "-ec", script],
                   check=True, timeout=DEADLINE, stdout=subprocess.DEVNULL, env=os.environ | {"PMP": str(PMP)})
    return dict(json.loads(Path("all.json").read_text()))


def share_of(report: Json, program: str) -> float:
    return float(sum(row["self"]["share"] for row in report["rows"] if row["name"].startswith(program + " (")))


@pytest.mark.parametrize("where", ["attach", "remote '| gdbserver --once --multi - 2>/dev/null' --stop agent --sysroot /"], ids=["local", "agent"])
def test_all_finds_the_busy_ones_among_hundreds(where: str) -> None:
    report = in_own_namespace(f"""
        for i in $(seq 300); do sleep 60 & done
        ./split &
        (sleep 1; exec ./hotspot) &
        prlimit --nofile=256 "$PMP" {where} --all -d 2 -r 200 --by process -o all.json -o all.pmp
        ! grep -E '^(State:.[tT]|TracerPid:.[1-9])' /proc/[0-9]*/status | grep . >&2""")
    assert share_of(report, "split") > 0.3 and share_of(report, "hotspot") > 0.1
    assert [row["command"] for row in report["rows"] if row["name"].startswith("split")] == ["./split"]
    assert not [row for row in report["rows"] if row["name"].startswith(("pmp", "gdbserver"))]
    unsampled = report["unsampled"]
    assert unsampled["profiler_s"] > 0 and unsampled["refused_s"] == 0
    table = pmp("report", "all.pmp").stdout
    assert table.startswith("all processes") and 0 < table.index("./split") < table.index("main")


def test_all_states_the_time_of_a_process_that_it_may_not_trace() -> None:
    report = in_own_namespace("""
        mkfifo ready
        ./split &
        gdb -batch -nx -ex run ./hotspot >ready 2>&1 &
        exec 3<ready; grep -q ready <&3
        "$PMP" attach --all -d 1 --by process -o all.json""")
    unsampled = report["unsampled"]
    assert share_of(report, "hotspot") == 0 < share_of(report, "split")
    assert unsampled["busiest"][0]["name"] == "hotspot" and unsampled["refused_s"] > 0.05
    assert "unsampled-processes" in codes(report)


def test_a_busy_child_is_seen_behind_more_sleepers_than_there_are_descriptors() -> None:
    script = f"for i in $(seq 300); do sleep 60 & done; timeout 1 {built('split')} >/dev/null; kill $(jobs -p)"
    command = ["prlimit", "--nofile=256", PMP, "run", "--subprocesses", "-f", "json", "--", "bash", "-c", script]
    assert share(json.loads(subprocess.check_output([str(word) for word in command], timeout=DEADLINE)), "sixty") > 0.1


def write_project() -> None:
    Path("quick.c").write_text("int quick(void) { return 1; }\n")
    Path("slow file.c").write_text("".join(f"int f{i}(int n) {{ int s = 0; while (n--) s += n * s + {i}; return s; }}\n" for i in range(400)))
    options = " ".join(f"-DOPTION_{i}={i}" for i in range(200))
    Path("Makefile").write_text(f"all:\n\t@gcc -O2 {options} -c quick.c\n\t@gcc -O2 {options} -c {shlex.quote('slow file.c')}\n")


@pytest.mark.parametrize("way", ["local", "agent"])
def test_the_slow_file_of_a_make_can_be_told(way: str) -> None:
    write_project()
    with gdbserver(options=("--multi",)) as (address, _):
        start = ("run",) if way == "local" else ("remote", address, "--stop", "agent", "--sysroot", "/")
        table = pmp(*start, "--subprocesses", "--by", "process", "-r", 300, "-o", "make.pmp", "--", "make").stdout
    assert "file.c" in next(line for line in table.splitlines() if "cc1 (" in line)
    pmp("merge", "make.pmp", "make.pmp", "-o", "twice.pmp")
    for recording in ("make.pmp", "twice.pmp"):
        top = profile("report", recording, "--by", "process")["rows"][0]
        assert top["name"] == f"cc1 ({top['pid']})" and "'slow file.c'" in top["command"] and top["self"]["share"] > 0.5
    assert_refused("--by process", "report", "make.pmp", "--by", "process", "-f", "pprof", status=2)
    assert_refused("--by process", "diff", "make.pmp", "twice.pmp", "--by", "process", status=2)


def test_by_thread() -> None:
    report = profile("run", "--by", "thread", "-n", 100, "-r", 500, "--", built("threads"))
    by_thread = {f"{thread['name']} ({thread['tid']})": pytest.approx(thread["share"]) for thread in report["threads"]}
    assert len(by_thread) > 1 and {row["name"]: row["self"]["share"] for row in report["rows"]} == by_thread


def test_a_make_without_samples_suggests_subprocesses() -> None:
    write_project()
    report = profile("run", "--", "make")
    assert "--subprocesses" in next(each["message"] for each in report["warnings"] if each["code"] == "unsampled-children")
    assert "unsampled-children" not in codes(profile("run", "--", "sleep", "0.3"))


def test_options_that_do_not_go_with_all() -> None:
    assert_refused("add --stop agent", "remote", "| false", "--all", status=2)
    assert_refused("--all takes every process", "remote", "| false", "--stop", "agent", "--all", "--pid", 1, status=2)
    assert_refused("--all measures CPU time", "remote", "| false", "--stop", "agent", "--all", "--mode", "wall", status=2)
