"""The agent, sent through a real gdbserver."""

import contextlib
import ctypes
import json
import os
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from bench.agent import kill_at_random_moments
from checks import assert_refused, assert_split, codes, recorded, result_of, sampling, share, wait_for_more_samples, whole
from harness.agent import agents_of, uploads_of
from harness.board import COMPILERS, compile_program
from harness.processes import BUILD, DEADLINE, PMP, Process, built, gdbserver, is_free, pmp, profile, thread_states, wait_for, workload
from harness.proxy import Proxy
from harness.serial_line import SerialLine, gdbserver_on, gdbserver_on_serial
from test_stubs import piped
from test_transports import ssh_server

AGENT = ("--stop", "agent", "--sysroot", "/")
Server = tuple[str, Process]


@pytest.fixture
def server() -> Iterator[Server]:
    """gdbserver --multi. Afterwards nothing of the agent may be left."""
    with gdbserver(options=("--multi",)) as (address, process):
        yield address, process
        wait_for(lambda: not agents_of(process.pid), "the agent to end")
        assert not uploads_of(process.pid)


def test_a_profile_with_downloads(server: Server) -> None:
    with workload("split") as target:
        report = profile("remote", server[0], "--pid", target.pid, "--stop", "agent", "-n", 600, "-r", 1000)
    assert_split(report)
    assert (report["stops"]["method"], report["target"]["kind"], report["samples"]["total"]) == ("agent", "remote", 600)
    assert not report["stops"]["estimated"] and 0 < report["stops"]["stub_cpu_share"] < 1
    # The channel is closed, and the agent is collected.
    assert not any("pmp" in os.readlink(link) for link in Path(f"/proc/{server[1].pid}/fd").iterdir())
    wait_for(lambda: not Path(f"/proc/{server[1].pid}/task/{server[1].pid}/children").read_text(), "no zombie")


def test_the_default_writes_nothing(server: Server) -> None:
    with workload("sleepers") as target, Proxy(server[0]) as proxy:
        profile("remote", proxy.address, "--pid", target.pid, "--sysroot", "/", "-n", 5)
    assert b"vFile:pread" in proxy.requests and b"vFile:pwrite" not in proxy.requests and b"vRun" not in proxy.requests


@pytest.mark.parametrize("version", ["8.2", "13", "18.1"])
def test_no_sleep_is_broken_whatever_the_gdbserver(version: str) -> None:
    with workload("sleepers") as target:
        report = profile("remote", piped(version), "--pid", target.pid, *AGENT, "--mode", "wall", "-n", 500, "-r", 500)
        counts = target.finish()
    assert (counts["interrupted"], counts["short_writes"]) == (0, 0)
    assert len(report["threads"]) == 5 and share(report, "in_epoll") > 0.1 and whole(report) > 0.99


def test_with_only_the_system_calls_of_an_old_kernel() -> None:
    with workload("split") as target, gdbserver(options=("--multi",), prefix=(built("old_kernel"),)) as (address, process):
        report = profile("remote", address, "--pid", target.pid, *AGENT, "-n", 100, "-r", 500)
    assert share(report, "main") == whole(report) == 1 and not uploads_of(process.pid)


def test_the_32_bit_x86_agent(server: Server, tmp_path: Path) -> None:
    (tmp_path / "pmp-agent-x86_64").symlink_to(BUILD / "agents/pmp-agent-i386")
    with workload(compile_program("split", tmp_path / "split", "-static", compiler=COMPILERS["i386"])) as target:
        report = profile("remote", server[0], "--pid", target.pid, *AGENT, "-n", 100, "-r", 500, env=os.environ | {"PMP_AGENTS": str(tmp_path)})
    assert report["target"]["arch"] == "i386" and share(report, "main") == whole(report) == 1


def test_gdbserver_attach_lets_go_and_ends() -> None:
    with workload("split") as target, gdbserver(target.pid, options=("--attach",)) as (address, process):
        with sampling("remote", address, *AGENT) as profiler:
            assert process.pid not in [tracer for _, tracer in thread_states(target.pid)]
            assert len(agents_of(process.pid)) == 1 and not uploads_of(process.pid)
            profiler.send(signal.SIGINT)
            assert result_of(profiler)["target"]["pid"] == target.pid
        process.popen.wait(DEADLINE)
        assert is_free(target.pid) and not agents_of(process.pid)


def test_gdbserver_with_a_program_of_its_own() -> None:
    with gdbserver(built("split")) as (address, process):
        report = profile("remote", address, *AGENT, "-n", 50, "-r", 500)
        try:
            process.popen.wait(DEADLINE)
            assert share(report, "main") > 0.5 and is_free(report["target"]["pid"])
        finally:
            os.kill(report["target"]["pid"], signal.SIGKILL)


def test_over_ssh_by_name(tmp_path: Path) -> None:
    with ssh_server(tmp_path) as (address, client), workload(Path(shutil.copy(built("split"), tmp_path / f"a{os.getpid()}"))):
        report = profile("remote", address, "--ssh", client, "--name", f"a{os.getpid()}", *AGENT, "-n", 20)
    assert share(report, "main") == 1


def test_a_slow_and_noisy_serial_line_lowers_the_rate() -> None:
    with workload("recursion", 40, 20) as target, gdbserver_on_serial(4000000) as line:
        line.noise = 0.00002
        with sampling("remote", line.host, "--baud", 4000000, "--pid", target.pid, *AGENT, "-r", 2000, "--timeout", 30) as profiler:
            line.set_baud(57600)
            wait_for(lambda: any("link" in each["message"] for each in recorded("live.pmp")["warnings"] if each["code"] == "rate-not-reached"), "the warning")
            line.set_baud(4000000)
            profiler.send(signal.SIGINT)
            report = result_of(profiler)
    assert line.faults > 0 and report["samples"]["lost"] == 0 and share(report, "main") == whole(report) == 1


def test_a_lost_zero_byte_which_the_checksum_misses_does_not_end_the_run() -> None:
    with workload("split") as target, gdbserver_on_serial(4000000) as line:
        line.zeros_to_lose = 2  # Of the upload: nothing else that pmp sends has any.
        report = profile("remote", line.host, "--baud", 4000000, "--pid", target.pid, *AGENT, "-n", 20)
    assert line.zeros_to_lose == 0 and share(report, "main") == 1


class LineThatLoses(SerialLine):
    """Loses the `$` of the packets whose first bytes match `start`, so many `times`."""

    def __init__(self, start: bytes, times: int) -> None:
        self._start, self.times = start, times
        super().__init__(4000000)

    def _damage(self, data: bytes, chance: random.Random) -> bytes:
        found = re.search(rb"\$" + self._start, data) if self.faults < self.times else None
        if not found:
            return data
        self.faults += 1
        return data[:found.start()] + data[found.start() + 1:]


@pytest.mark.parametrize("was_attached", [False, True])
def test_a_packet_that_loses_its_start_interrupts_nothing(was_attached: bool) -> None:
    """Between packets, gdbserver takes a byte 0x03 as an order to interrupt its last process, or else itself."""
    with workload("split") as target, gdbserver_on(LineThatLoses(rb"vFile:pwrite.*\x03", times=2)) as line:
        where = ("remote", line.host, "--baud", 4000000, "--pid", target.pid, "-n", 20)
        if was_attached:
            profile(*where, "--sysroot", "/")
        assert share(profile(*where, *AGENT), "main") == 1 and target.popen.poll() is None
    since_the_agent_started = line.requests.rpartition(b"$vRun")[2]
    assert line.faults == 2 and b"vFile:pwrite" in since_the_agent_started and b"\x03" not in since_the_agent_started


def delay_questions_until_the_decoy_has_ended(line: SerialLine) -> None:
    decoy = int(re.findall(rb"vKill;(\w+)#", line.requests)[-1], 16)

    def gate() -> None:
        if f"/proc/{decoy}/".encode().hex().encode() in line.requests:
            wait_for(lambda: not Path(f"/proc/{decoy}/exe").exists(), "the end of the decoy")

    line.gate = gate


@pytest.mark.parametrize("ends_first, method", [(False, AGENT), (True, AGENT), (True, ("--sysroot", "/"))], ids=["agent", "ended-agent", "ended-plain"])
def test_what_a_killed_pmp_leaves_before_the_upload_does_not_stop_the_next(ends_first: bool, method: tuple[str, ...]) -> None:
    line = LineThatLoses(b"vKill", times=1000)
    with workload("split") as target, gdbserver_on(line):
        where = ("remote", line.host, "--baud", 4000000, "--pid", target.pid, "-n", 20)
        with Process(PMP, *where, *AGENT) as first:
            wait_for(lambda: line.faults > 0, "the request to kill the decoy")
            first.send(signal.SIGKILL)
        line.times = 0
        if ends_first:
            delay_questions_until_the_decoy_has_ended(line)
        assert share(profile(*where, *method), "main") == 1


def test_dump_and_doctor(server: Server) -> None:
    with workload("sleepers") as target:
        dump = profile("dump", "--remote", server[0], "--pid", target.pid, *AGENT)
        advice = profile("doctor", server[0], "--pid", target.pid, *AGENT, "-d", "300ms")
        assert target.finish()["interrupted"] == 0
    assert len(dump["threads"]) == 5 and "in_recv" in json.dumps(dump)
    assert advice["works"] and "--stop agent" in advice["next"]


def test_pausing(server: Server) -> None:
    with workload("split") as target, sampling("remote", server[0], "--pid", target.pid, *AGENT, "--paused", "-n", 20, wait=False) as profiler:
        wait_for(lambda: recorded("live.pmp").get("target", {}).get("pid"), "the recording to begin")
        assert recorded("live.pmp")["samples"]["total"] == 0
        profiler.send(signal.SIGUSR1)
        report = result_of(profiler)
    assert report["samples"]["total"] == 20 and report["paused_s"] > 0


def test_a_suspended_pmp_loses_its_agent_and_starts_another(server: Server) -> None:
    with workload("split") as target, sampling("remote", server[0], "--pid", target.pid, *AGENT, "--timeout", 2) as profiler:
        profiler.send(signal.SIGTSTP)
        wait_for(lambda: not agents_of(server[1].pid), "the agent to end by itself")
        profiler.send(signal.SIGCONT)
        wait_for_more_samples()
        profiler.send(signal.SIGINT)
        assert share(result_of(profiler), "main") == 1


def test_reconnecting(server: Server) -> None:
    with workload("split") as target, Proxy(server[0]) as proxy:
        with sampling("remote", proxy.address, "--pid", target.pid, *AGENT, "--reconnect", "--timeout", 2) as profiler:
            proxy.drop()
            wait_for(lambda: recorded("live.pmp")["gaps"]["count"], "the next connection")
            wait_for_more_samples()
            profiler.send(signal.SIGINT)
            report = result_of(profiler)
    # The two agents' times follow each other.
    times = [json.loads(line).get("time_s", 0) for line in pmp("report", "live.pmp", "-f", "jsonl").stdout.splitlines()]
    assert times == sorted(times) and 0 < times[-1] <= report["duration_s"]


def test_a_killed_agent_ends_the_run_with_a_report(server: Server) -> None:
    with workload("split") as target, sampling("remote", server[0], "--pid", target.pid, *AGENT, "--timeout", 2) as profiler:
        os.kill(agents_of(server[1].pid)[0], signal.SIGKILL)
        report = result_of(profiler, status=1)
        assert "may have been killed" in report["failure"] and report["samples"]["total"] > 0 and is_free(target.pid)


def test_the_programs_end_is_reported(server: Server) -> None:
    with workload("split") as target, sampling("remote", server[0], "--pid", target.pid, *AGENT) as profiler:
        target.send(signal.SIGKILL)
        assert result_of(profiler)["target"]["ending"] == "was killed by SIGKILL"


def test_an_upload_that_was_cut_off_is_removed_by_the_next_run(server: Server) -> None:
    with workload("split") as target:
        with Proxy(server[0]) as proxy, Process(PMP, "remote", proxy.address, "--pid", target.pid, *AGENT, stderr=subprocess.DEVNULL):
            proxy.pass_request = lambda data: b"vRun" not in data
            wait_for(lambda: b"vRun" in proxy.requests, "the upload")
        (left,) = uploads_of(server[1].pid)
        assert left.stat().st_mode & 0o777 == 0o700
        profile("remote", server[0], "--pid", target.pid, *AGENT, "-n", 1)


def test_an_agent_that_never_began_is_ended_by_the_next_run(server: Server) -> None:
    """Like one whose gdbserver was killed just after the fork, it is traced by a parent that is no debugger."""
    with Process("true") as gone:
        gone.popen.wait(DEADLINE)
    upload = Path(shutil.copy(BUILD / "agents/pmp-agent-x86_64", f"/tmp/pmp-agent-{gone.pid}-abc"))
    with Process(upload, preexec_fn=lambda: ctypes.CDLL(None).ptrace(0, 0, 0, 0)) as agent, workload("split") as target:
        assert os.WIFSTOPPED(os.waitpid(agent.pid, 0)[1])
        profile("remote", server[0], "--pid", target.pid, *AGENT, "-n", 1)
        assert agent.popen.wait(DEADLINE) == -signal.SIGKILL and not upload.exists()


def test_whatever_is_killed_nothing_is_left() -> None:
    assert kill_at_random_moments(8, seed=1).total() == 8


@contextlib.contextmanager
def with_own_mounts(*mounts: str) -> Iterator[str]:
    """A gdbserver that sees these file systems, each given as OPTIONS:DIRECTORY. It is first copied out of their way."""
    script = "".join(f"mount -t tmpfs -o {mount.replace(':', ' none ')} && " for mount in mounts)
    namespace = "unshare --mount" if os.geteuid() == 0 else "unshare --mount --map-root-user"
    yield f"| {namespace} sh -c '{script} exec gdbserver --once --multi -' 2>/dev/null"


def test_directories_that_will_not_do_are_passed_over() -> None:
    sleep = ("--", "/bin/sleep", "0.1")
    with with_own_mounts("noexec:/tmp", "size=64k:/dev/shm", "ro:/run", "rw:/var/tmp") as address:
        assert profile("remote", address, *AGENT, *sleep)["target"]["exit_status"] == 0
        for directory, cause in (("/tmp", "mounted noexec"), ("/dev/shm", "No space"), ("/run", "Read-only"), ("/none", "No such")):
            assert_refused(f"({directory}: {cause}", "remote", address, *AGENT, "--agent-dir", directory, *sleep)


def test_refusals(server: Server, tmp_path: Path) -> None:
    assert_refused("not both", "remote", server[0], *AGENT, "--no-agent", status=2)
    assert_refused("add --stop agent", "remote", server[0], "--pid", 1, "--subprocesses", status=2)
    assert_refused("has no process", "remote", server[0], *AGENT)
    assert_refused("on the target: no process is named", "remote", server[0], *AGENT, "--name", "no-such-program")
    assert_refused("no agent for x86_64", "remote", server[0], *AGENT, "--pid", 1, env=os.environ | {"PMP_AGENTS": str(tmp_path)})
    shutil.copy("/bin/false", tmp_path / "pmp-agent-x86_64")
    assert_refused("did not start", "remote", server[0], *AGENT, "--pid", 1, env=os.environ | {"PMP_AGENTS": str(tmp_path)})


def test_a_program_is_started_at_ordinary_priority_and_its_children_are_followed() -> None:
    prefix = ("chrt", "-f", 1) if os.geteuid() == 0 else ()
    script = f"chrt -p $$ >{Path('policy').resolve()}; timeout 1 {built('split')}; exit 7"
    with gdbserver(options=("--multi",), prefix=prefix) as (address, _):
        report = profile("remote", address, *AGENT, "--subprocesses", "--", "/bin/sh", "-c", script, status=7)
    assert "SCHED_OTHER" in Path("policy").read_text() and share(report, "sixty") > 0 and "real-time" not in codes(report)


@pytest.mark.parametrize("cpu", ["x86_64", "i386", "armhf", "aarch64", "mipsel", "mips"])
def test_each_agent_is_static_and_small(cpu: str) -> None:
    agent = BUILD / f"agents/pmp-agent-{cpu}"
    assert agent.stat().st_size < 1_000_000
    assert "INTERP" not in subprocess.check_output(["readelf", "--program-headers", agent], text=True)
