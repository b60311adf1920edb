"""Go, Rust, and code that is not a plain file with section headers."""

import re
import struct
import subprocess
from pathlib import Path

import pytest

from checks import Way, assert_go_stacks, folded, row, share_with, whole
from harness.processes import PROJECT, pmp, profile, workload

LIBRARY = """
__attribute__((noipa)) void inner(void) { for (volatile int i = 0; i < 100000; ++i) {} }
void outer(void) { inner(); inner(); __asm__(""); }
"""
CALLER = '#include <stdio.h>\nvoid outer(void); int main(void) { puts("ready"); fflush(stdout); for (;;) outer(); }'


def build(*command: object, source: str = "") -> None:
    subprocess.run([str(word) for word in command], input=source, text=True, check=True, timeout=300)


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_with_and_without_symbols(flags: str, tmp_path: Path) -> None:
    build("go", "build", "-ldflags", flags, "-o", "program", PROJECT / "tests/programs/goroutines.go")
    with workload(tmp_path / "program") as target, Way("local") as way:
        report = way.profile(target.pid, "-n", 300, "-r", 1000)
    hot = row(report, "main.checksum")
    assert whole(report) > 0.97 and hot["self"]["share"] > 0.8 and (hot["file"], hot["line"]) == ("goroutines.go", 7)
    assert row(report, "main.serve")["total"]["share"] >= hot["self"]["share"] - 0.03


@pytest.mark.parametrize("stop", ["local", "thread", "agent"])
def test_go_s_switches_of_stack_are_followed(stop: str, tmp_path: Path) -> None:
    build("go", "build", "-ldflags", "-s -w", "-o", "program", PROJECT / "tests/programs/collector.go")
    with workload(tmp_path / "program") as target, Way(stop) as way:
        assert_go_stacks(folded(*way.to(target.pid), "-n", 3000 if stop == "thread" else 1000, "-r", 500, "--max-overhead", "50%"))


@pytest.mark.parametrize("flags", [("-g",), ("-Csymbol-mangling-version=v0",)], ids=["default", "v0"])
def test_rust(flags: tuple[str, ...], tmp_path: Path) -> None:
    build("rustc", "-O", *flags, "-o", "program", PROJECT / "tests/programs/ledger.rs")
    with workload(tmp_path / "program") as target:
        pmp("attach", target.pid, "-n", 400, "-r", 1000, "-o", "run.pmp")
    report = profile("report", "run.pmp")
    assert whole(report) >= 0.99 and not [each["name"] for each in report["rows"] if re.search(r"^_[RZ]|^\[program|::h[0-9a-f]{16}", each["name"])]
    own = folded("report", "run.pmp", "--own")
    assert sum(count for stack, count in own.items() if stack[0] == "ledger::main" and stack[-1].endswith("::book")) > 300, own


def test_code_that_was_moved_to_anonymous_memory(default_way: Way) -> None:
    with workload("moved_code") as target:
        assert share_with(folded(*default_way.to(target.pid), "-n", 50, "-r", 500), "main", "count_down") > 0.9


def test_functions_that_the_linker_has_folded(tmp_path: Path) -> None:
    body = "(void) { for (volatile int i = 0; i < 100000; ++i) {} }"
    source = f"""#include <stdio.h>
    __attribute__((noipa)) void encode{body}
    __attribute__((noipa)) void decode{body}
    int main(int argc, char** argv) {{ puts("ready"); fflush(stdout); for (;;) argc > 1 ? decode() : encode(); }}"""
    build("gcc", "-O2", "-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all", "-xc", "-", "-o", "program", source=source)
    with workload(tmp_path / "program") as target:
        assert profile("attach", target.pid, "-n", 50, "-r", 1000)["rows"][0]["name"] in ("decode [or encode]", "encode [or decode]")


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_no_section_headers(hash_style: str, tmp_path: Path) -> None:
    build("gcc", "-O2", "-shared", "-fPIC", f"-Wl,--hash-style={hash_style}", "-xc", "-", "-o", "libwork.so", source=LIBRARY)
    build("gcc", "-O2", "-xc", "-", "-L.", "-lwork", f"-Wl,-rpath,{tmp_path}", "-o", "program", source=CALLER)
    build("llvm-objcopy", "--strip-sections", "libwork.so")
    with workload(tmp_path / "program") as target:
        assert share_with(folded("attach", target.pid, "-n", 100, "-r", 1000), "main", "outer", "inner") > 0.9


def test_program_headers_far_from_the_start(default_way: Way, tmp_path: Path) -> None:
    """As BOLT and patchelf leave them. With lld, the code's addresses differ from its offsets in the file."""
    build("gcc", "-O2", "-shared", "-fPIC", "-fuse-ld=lld", "-xc", "-", "-o", "libwork.so", source=LIBRARY)
    build("gcc", "-O2", "-xc", "-", "-L.", "-lwork", f"-Wl,-rpath,{tmp_path}", "-o", "program", source=CALLER)
    library = bytearray(Path("libwork.so").read_bytes().ljust(1 << 20, b"\0"))
    start, size, count = struct.unpack_from("<Q14xHH", library, 32)
    struct.pack_into("<Q", library, 32, len(library))
    Path("libwork.so").write_bytes(library + library[start:start + size * count])
    with workload(tmp_path / "program") as target:
        assert share_with(folded(*default_way.to(target.pid), "-n", 100, "-r", 500), "main", "outer", "inner") > 0.9


def test_a_library_inside_an_archive(default_way: Way, tmp_path: Path) -> None:
    build("gcc", "-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-Bsymbolic,-e,outer", "-xc", "-", "-o", "libwork.so", source=LIBRARY)
    Path("base.apk").write_bytes(b"PK".ljust(8192, b"\0") + Path("libwork.so").read_bytes())
    with workload("in_archive", tmp_path / "base.apk", 8192) as target:
        assert share_with(folded(*default_way.to(target.pid), "-n", 100, "-r", 500), "main", "outer", "inner") > 0.9


def test_a_fiber_is_whole_at_its_entry(tmp_path: Path) -> None:
    source = """
    #include <boost/context/fiber.hpp>
    #include <cstdio>
    [[gnu::noipa]] void compute() { std::puts("ready"); std::fflush(stdout); for (volatile int i = 0;; i = 1 - i) {} }
    int main() { boost::context::fiber([](boost::context::fiber&& back) { compute(); return std::move(back); }).resume(); }
    """
    build("g++", "-O2", "-g", "-xc++", "-", "-lboost_context", "-o", "program", source=source)
    with workload(tmp_path / "program") as target:
        assert share_with(folded("attach", target.pid, "-n", 50, "-r", 1000), "compute") == 1
