"""What stops do to each kind of system call, to sandboxes and to setuid programs."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from bench.calls import SLEEPS, TRANSFERS, UNCHANGED, WITHOUT_ROOT, stop_in_calls
from checks import codes, row, share
from harness.board import COMPILERS, compile_program
from harness.processes import DEADLINE, PMP, Process, built, counts_in, pmp, profile, workload

USERS = pytest.mark.parametrize("prefix", [(), WITHOUT_ROOT], ids=["root", "user"])


def need_root() -> None:
    if os.geteuid() != 0:
        assert not os.environ.get("CI"), "CI runs as root"
        pytest.skip("this needs root")


@pytest.mark.parametrize("arch", COMPILERS)
def test_numbers_match_the_kernel_headers(arch: str) -> None:
    ours = dict(line.split() for line in subprocess.check_output([built("list_syscalls"), arch], text=True).splitlines())

    def preprocess(text: str, *flags: str) -> str:
        return subprocess.check_output([COMPILERS[arch], "-E", *flags, "-"], input=f"#include <asm/unistd.h>\n{text}", text=True)

    macros = re.findall(r"#define (__(?:ARM_)?NR_([a-z_]\w*))", preprocess("", "-dM"))
    expanded = preprocess("\n".join(f"@ {name} {macro}" for macro, name in macros), "-P")
    theirs = {name: sum(int(term, 0) for term in re.findall(r"\w+", value)) for name, value in re.findall(r"@ (\w+) (.*)", expanded)}
    # Two that are no calls, and one second name.
    for name in ("syscalls", "arch_specific_syscall", "arm_sync_file_range"):
        theirs.pop(name, None)
    assert len(theirs) > 300
    assert {name: int(ours.get(name, -1)) for name in theirs} == theirs


@USERS
@pytest.mark.parametrize("calls", [SLEEPS, UNCHANGED], ids=["sleeps", "others"])
def test_results_are_unchanged(calls: tuple[str, ...], prefix: tuple[str, ...]) -> None:
    trial = stop_in_calls(calls, "-r", "2khz", "-n", 2500, prefix=prefix)
    assert trial.stops > 500 and all(trial.counts[call] > 0 for call in calls)
    assert not trial.differed and not trial.reported


@USERS
def test_transfers_are_cut_short_seldom_and_as_reported(prefix: tuple[str, ...]) -> None:
    trial = stop_in_calls(TRANSFERS, "-r", "1khz", "-d", 2, prefix=prefix)
    assert not trial.unreported and max(trial.reported.values(), default=0) <= 5
    assert "left-alone" in codes(trial.report)
    assert ("intrusive" in codes(trial.report)) == bool(trial.reported)


@pytest.mark.parametrize("program", ["x86_64", "i386"])
def test_every_short_count_is_found(program: str) -> None:
    """With the risk accepted, stops do fall into the transfers. On i386 some of them go through socketcall."""
    binary = compile_program("each_call", Path("each_call").resolve(), "-static", compiler=COMPILERS[program])
    trial = stop_in_calls(TRANSFERS + UNCHANGED, "-r", "2khz", "-n", 9000, "--accept-risk", program=binary)
    assert sum(trial.differed.values()) > 30 and not trial.unreported
    assert set(trial.reported) <= set(TRANSFERS)


def test_a_thread_that_is_left_alone_keeps_its_time() -> None:
    report = stop_in_calls(["copy_range"], "-r", 500, "-d", 2, prefix=WITHOUT_ROOT).report
    assert report["stops"]["harmed"] == [{"thread": "copy_range", "call": "copy_file_range", "effect": "short count", "count": 1}]
    in_call = share(report, "copy_file_range [inferred]")
    assert in_call > 0.2 and share(report, "do_copy_range") >= in_call
    assert row(report, "[own code, not stopped]")["self"]["share"] > 0.05


@USERS
@pytest.mark.parametrize("size,count", [("64k", 3000), ("64M", 2)])
def test_dd_reads_whole_blocks(prefix: tuple[str, ...], size: str, count: int) -> None:
    """A read of the larger size lasts many ticks, and would never end if each stop began it anew."""
    result = pmp("run", "-f", "json", "--", "dd", "if=/dev/urandom", "of=/dev/null", f"bs={size}", f"count={count}",
                 prefix=prefix, env=os.environ | {"LC_ALL": "C"}, deadline=DEADLINE)
    report = json.loads(result.stdout)
    assert f"{count}+0 records in" in result.stderr and not report["stops"]["harmed"]
    assert max(each["total"]["share"] for each in report["rows"] if each["name"].split("_")[-1] == "read") > 0.7


def test_harm_is_told_on_the_terminal_while_the_run_goes_on() -> None:
    ours, theirs = pty.openpty()
    with workload("each_call", "copy_range") as target:
        with Process("setsid", "--ctty", PMP, "attach", target.pid, "--accept-risk", stdin=theirs, stderr=theirs, process_group=None):
            shown = b""
            while b"a stop cut copy_file_range short in thread copy_range" not in shown:
                assert select.select([ours], [], [], DEADLINE)[0] and len(shown) < 20_000, shown
                shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_sandboxed_program_lives(mode: str) -> None:
    with workload("each_call", "--sandbox", "poll", "nanosleep", "futex") as target:
        assert profile("attach", target.pid, "--mode", mode, "-r", "5khz", "-d", 1.5)["stops"]["by_cause"]["sample"] > 100
        for _ in range(5):
            assert len(profile("dump", target.pid)["threads"]) == 4
        assert not any(count for key, count in target.finish().items() if key.endswith("_differed"))


def test_the_sandbox_is_real() -> None:
    with workload("each_call", "--sandbox", "poll") as target:
        for _ in range(50):
            pmp("dump", target.pid, "--accept-risk", status=None)
            if target.popen.poll() is not None:
                break
        assert target.popen.wait(DEADLINE) == -signal.SIGSYS


def test_setuid_children_keep_their_privilege() -> None:
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        profiler, runner, copy = (shutil.copy(source, f"{folder}/{name}") for source, name in
                                  ((PMP, "pmp"), (built("setuid_runner"), "runner"), (built("setuid_runner"), "copy")))
        os.chown(copy, 1, -1)
        os.chmod(copy, 0o4755)
        nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
        command = (*nobody, profiler, "run", "--subprocesses", "-r", "3khz", "-f", "json", "--", runner, copy, "1000")
        result = subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=300, check=True)
    assert counts_in(next(line for line in result.stderr.splitlines() if line.startswith("runs="))) == {"runs": 1000, "failed": 0}
    assert json.loads(result.stdout)["stops"]["calls"]["restarted"] > 0


def test_a_reused_pid_ends_the_run() -> None:
    """In a pid namespace of its own, the target ends while pmp is suspended, and a stranger gets its id."""
    need_root()
    script = f"""
        sleep 600 & target=$!
        {PMP} attach $target -o run.pmp -o report.json -d 30 & profiler=$!
        until [ -s run.pmp ]; do sleep 0.01; done
        kill -STOP $profiler; kill $target; wait $target
        sleep 0.05  # Start times are in steps of 10 ms.
        echo $((target - 1)) >/proc/sys/kernel/ns_last_pid
        {built("split")} >/dev/null & [ $! = $target ] || exit 1
        kill -CONT $profiler; wait $profiler"""
    subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script], check=True, timeout=DEADLINE)
    report = json.loads(Path("report.json").read_text())
    assert report["duration_s"] < 20 and all(thread["name"] != "split" for thread in report["threads"])
