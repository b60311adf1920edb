"""Go, and code that is not a plain file with section headers."""

import subprocess
from pathlib import Path

import pytest

from checks import Way, folded, row, share_with, whole
from harness.processes import PROJECT, workload

LIBRARY = """
__attribute__((noipa)) void inner(void) { for (volatile int i = 0; i < 100000; ++i) {} }
void outer(void) { inner(); inner(); __asm__(""); }
"""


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


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_no_section_headers(hash_style: str, tmp_path: Path) -> None:
    build("gcc", "-O2", "-shared", "-fPIC", f"-Wl,--hash-style={hash_style}", "-xc", "-", "-o", "libwork.so", source=LIBRARY)
    build("gcc", "-O2", "-xc", "-", "-L.", "-lwork", f"-Wl,-rpath,{tmp_path}", "-o", "program",
          source='#include <stdio.h>\nvoid outer(void); int main(void) { puts("ready"); fflush(stdout); for (;;) outer(); }')
    build("llvm-objcopy", "--strip-sections", "libwork.so")
    with workload(tmp_path / "program") as target:
        assert share_with(folded("attach", target.pid, "-n", 100, "-r", 1000), "main", "outer", "inner") > 0.9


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
