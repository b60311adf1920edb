"""Other tools' profiles, from the real tools where that matters. tests/unit/import_test.cpp has the odd spellings."""

import gzip
import os
import re
import resource
import subprocess
import zlib
from pathlib import Path

import pytest

from checks import assert_refused, codes, folded, has_in_order, recorded, row, share
from harness.processes import built, pmp, profile, wait_for, workload
from viewers import callgrind_samples, output_of, own_counts, pprof, pprof_top, record

GO_PROGRAM = """package main

import ("os"; "runtime/pprof"; "time")

var kept [][]byte

func mix(x uint64) uint64 { return x*x + x>>7 }

func main() {
    cpu, _ := os.Create("cpu.prof")
    pprof.StartCPUProfile(cpu)
    for x, end := uint64(3), time.Now().Add(time.Second); time.Now().Before(end); {
        for i := 0; i < 1000000; i++ { x = mix(x) }
        if len(kept) < 40 { kept = append(kept, make([]byte, 1<<20+x%2)) }
    }
    pprof.StopCPUProfile()
    heap, _ := os.Create("heap.prof")
    pprof.Lookup("allocs").WriteTo(heap, 0)
}
"""


def write(name: str, text: str) -> str:
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize("tool", ["gdb -batch -nx -ex 'thread apply all bt' -p", "gdb -batch -nx -ex 'set width 40' -ex 'thread apply all bt full' -p",
                                  "eu-stack -p", "eu-stack -a -b -i -m -s -p"])
def test_the_output_of_a_shell_loop(tool: str) -> None:
    with workload("threads") as target:
        wait_for(lambda: len({path.read_text() for path in Path(f"/proc/{target.pid}/task").glob("*/comm")}) == 4, "each thread to begin")
        text = output_of("sh", "-c", f"for i in 1 2; do date; {tool} {target.pid} 2>&1; echo; done", env=os.environ | {"DEBUGINFOD_URLS": ""})
        threads = {int(tid) for tid in os.listdir(f"/proc/{target.pid}/task")}
    report = profile("report", "-", input=text)
    assert {thread["tid"]: thread["count"] for thread in report["threads"]} == dict.fromkeys(threads, 2) and report["mode"] == "wall"
    assert [row(report, name)["total"]["count"] for name in ("first", "second", "parked", "main")] == [2] * 4
    assert all(has_in_order(stack, "start_thread", "first") for stack in folded("report", write("saved.txt", text)) if "first" in stack)
    assert row(report, "parked")["file"] == (None if tool == "eu-stack -p" else "threads.c")


def test_gos_own_profiles() -> None:
    output_of("go", "run", write("main.go", GO_PROGRAM), env=os.environ | {"GOCACHE": os.path.abspath("go"), "GOFLAGS": "", "GOPROXY": "off"})
    report = profile("report", "cpu.prof")
    assert own_counts(report) == {name: own for name, (own, _) in pprof_top("cpu.prof").items() if own} and report["mode"] == "cpu"
    with open("cpu.prof", "rb") as file:
        assert profile("report", "-", stdin=file)["rows"] == report["rows"]
    Path("plain").write_bytes(gzip.decompress(Path("cpu.prof").read_bytes()))
    assert profile("report", "plain")["rows"] == report["rows"]

    heap = profile("report", "heap.prof")
    assert heap["imported"] == {"formats": ["pprof"], "counts": "weights", "unit": "bytes"} and heap["rows"][0]["self"]["low"] is None
    assert f"of {round(sum(each['self']['weight'] for each in heap['rows']))}B total" in pprof("-top", "-unit=B", "heap.prof")


def test_counts_say_what_their_intervals_assume() -> None:
    report = profile("report", write("a", "main;hot 600\nmain;cold 400\n"))
    hot = row(report, "hot")["self"]
    assert (hot["count"], hot["seconds"], round(hot["low"], 4), round(hot["high"], 4)) == (600, None, 0.5693, 0.6299)
    assert codes(report) == {"imported"} and "independent" in report["warnings"][0]["message"] and "independent" in pmp("report", "a").stdout
    assert_refused("no times", "report", "a", "--from", 1)


@pytest.mark.parametrize("text, options", [("main;hot 0.6\nmain;cold 0.4", ()), ("main;hot 600\nmain;cold 400", ("--counts", "weights")),
                                           ("main;hot 6060606\nmain;cold 4040404", ())])
def test_weights_have_no_intervals(text: str, options: tuple[str, ...]) -> None:
    report = profile("report", write("a", text), *options)
    hot = row(report, "hot")
    assert (hot["self"]["share"], hot["self"]["low"], hot["self"]["high"], hot["rank"]) == (pytest.approx(0.6), None, None, None)
    for kind in ("table", "tree", "svg"):
        assert " – " not in re.sub(r"(?s)<script.*?</script>", "", pmp("report", "a", *options, "-f", kind).stdout)
    assert sorted(pmp("report", "a", *options, "-f", "folded").stdout.splitlines()) == sorted(text.splitlines())
    diff = profile("diff", "a", write("b", "main;hot 10\nmain;cold 990"), *options)
    assert {(each["verdict"], each["low"]) for each in diff["rows"]} == {("undecided", None)}
    assert_refused("--counts samples", "diff", "a", "b", *options, "--fail-above", "1%")


def test_imports_survive_merging_and_saving() -> None:
    pmp("merge", write("a", "main;hot 600\nmain;cold 400\n"), "-", "-o", "both.pmp", "-o", "both.callgrind", input="main;hot 9000\nmain;new 7\n")
    both = recorded("both.pmp")
    assert own_counts(both) == {"hot": 9600, "cold": 400, "new": 7} and share(both, "hot") == pytest.approx(9600 / 10007) and "imported" in codes(both)
    assert both["samples"]["effective"] == pytest.approx(10007) and callgrind_samples("both.callgrind")["hot"] == 9600
    pmp("merge", write("w1", "main;hot 0.25\n"), write("w2", "main;hot 1e-3\nmain;cold 2000.5\n"), "-o", "weights.pmp")
    assert pmp("report", "weights.pmp", "-f", "folded").stdout == "main;cold 2000.5\nmain;hot 0.251\n"
    assert_refused("don't add up", "merge", "a", "w1")


def test_imports_beside_recordings(tmp_path: Path) -> None:
    run = record(tmp_path, "split.pmp", "split")
    old = write("old.folded", "main;sixty 50\nmain;thirty 300\nmain;ten 650\n")
    diff = profile("diff", old, run)
    assert (row(diff, "sixty")["verdict"], row(diff, "ten")["verdict"], row(diff, "ten")["before_s"]) == ("more", "less", None)
    both = profile("merge", run, old)
    assert both["samples"]["total"] == 1800 and share(both, "ten") == pytest.approx((share(recorded(run), "ten") * 800 + 650) / 1800)
    assert_refused("same --mode", "diff", run, write("gdb.txt", "#0  main () at a.c:1\n"))
    assert_refused("only once", "diff", "-", "-", status=2, stdin=subprocess.DEVNULL)
    assert_refused("not a pmp recording", "report", built("split"))


def field(number: int, content: bytes) -> bytes:
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def bomb(kind: str) -> bytes:
    if kind == "zeros":
        # 4 GiB: a block that ends on a byte and refers to no earlier one can be repeated.
        packer = zlib.compressobj(9, wbits=31)
        first, later = (packer.compress(bytes(1 << 24)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
        return first + later * 255
    header = field(1, b"\x08\x01\x10\x02") + field(6, b"") + field(6, b"samples") + field(6, b"count")
    if kind == "strings":
        return gzip.compress(header + field(6, b"") * 7_000_000)
    if kind == "depth":
        return gzip.compress(b"a;" * 7_000_000 + b"a 1\n")
    # A few bytes of each sample stand for 90,000 inlined frames.
    places = field(5, b"\x08\x01\x10\x01") + b"".join(field(4, bytes([8, i, 24, i]) + field(4, b"\x08\x01") * 1000) for i in range(1, 100))
    samples = b"".join(field(2, field(1, bytes([i % 99 + 1, i // 99 + 1]) + b"\x01" * 88) + b"\x10\x01") for i in range(9000))
    return gzip.compress(header + places + samples)


@pytest.mark.parametrize("kind", ["zeros", "strings", "depth", "inlining"])
def test_a_bomb_is_refused_within_a_memory_cap(kind: str) -> None:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    Path("bomb.pb.gz").write_bytes(bomb(kind))
    assert_refused("the limit", "report", "bomb.pb.gz", preexec_fn=cap)
