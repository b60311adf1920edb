"""Whole stacks and right names, however a program was built and wherever its files are."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from checks import Way, assert_nested_handlers, codes, folded, row, share, share_with, whole
from harness.board import COMPILERS, compile_program
from harness.processes import Json, Process, built, free_port, pmp, profile, wait_for, workload

QUICKLY = ("-n", 60, "-r", 1000)


def shell(command: str) -> str:
    return subprocess.check_output(command, shell=True, text=True, timeout=120).strip()


def profile_of(program: Path, *arguments: object) -> Json:
    with workload(program.absolute()) as target:
        return profile("attach", target.pid, *QUICKLY, *arguments)


@pytest.fixture
def stripped(tmp_path: Path) -> Path:
    """bin/app, with its original in `full` and its debug file in `app.debug`."""
    compile_program("split", tmp_path / "full")
    shell("mkdir bin && objcopy --only-keep-debug full app.debug && objcopy --strip-all --add-gnu-debuglink=app.debug full bin/app")
    return tmp_path / "bin/app"


def assert_named(report: Json) -> None:
    assert row(report, "sixty")["file"] == "split.c" and share(report, "main") == 1 and whole(report) == 1


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-gdwarf-4"), ("g++", "-gdwarf-5 -flto"), ("g++", "-gsplit-dwarf"), ("g++", "-gz"), ("g++", "-static"),
    ("g++", "-no-pie -fuse-ld=mold"), ("g++", "-fuse-ld=lld -Wl,--build-id=none"), ("g++", "-fno-asynchronous-unwind-tables -fno-exceptions"),
    ("clang++", "-gdwarf-4"), ("clang++", "-gdwarf-5 -fuse-ld=lld"), ("clang++", "-flto=thin -fuse-ld=lld"), ("clang++", "-gsplit-dwarf"),
])
def test_compilers_and_linkers(compiler: str, flags: str, tmp_path: Path) -> None:
    report = profile_of(compile_program("templates", tmp_path / "app", *flags.split(), compiler=compiler))
    inlined = row(report, "geometry::mix<int>")
    assert inlined["self"]["share"] > 0.9 and inlined["file"] == "templates.cpp" and whole(report) == 1
    assert share(report, "geometry::Mesh<int, 8ul>::refine") > 0.9 and share(report, "main") == 1


@pytest.mark.parametrize("compiler, flags", [("musl-gcc", ""), ("musl-gcc", "-static"), (COMPILERS["i386"], "-static"), (COMPILERS["i386"], "")])
def test_other_c_libraries_and_32_bits(compiler: str, flags: str, tmp_path: Path, way: Way) -> None:
    with workload(compile_program("threads", tmp_path / "app", *flags.split(), compiler=compiler)) as target:
        report = way.profile(target.pid, "--mode", "wall", "-n", 200, "-r", 200)
    assert whole(report) > 0.97 and all(share(report, name) > 0.15 for name in ("main", "first", "parked"))
    assert report["target"]["arch"] == ("x86_64" if compiler == "musl-gcc" else "i386")


@pytest.mark.parametrize("compiler", ["gcc", COMPILERS["i386"]])
@pytest.mark.parametrize("stack", [(), ("alternate",)])
def test_nested_signal_handlers(compiler: str, stack: tuple[str, ...], tmp_path: Path, way: Way) -> None:
    with workload(compile_program("handlers", tmp_path / "app", compiler=compiler), *stack) as target:
        stacks = folded(*way.to(target.pid), "-n", 200, "-r", 200)
    assert_nested_handlers(stacks)


def test_the_vdso(way: Way) -> None:
    with workload("gaps") as target:
        report = way.profile(target.pid, "-n", 100, "-r", 300, "--by", "module")
    assert share(report, "[vdso]") > 0.2 and whole(report) == 1


@pytest.mark.parametrize("depth, frame_size", [(5000, 16), (10, 100 << 10)])
def test_deep_and_large_stacks(depth: int, frame_size: int) -> None:
    with workload("recursion", depth, frame_size) as target:
        stacks = folded("attach", target.pid, *QUICKLY)
    assert share_with(stacks, "main") == 1 and {stack.count("descend") for stack in stacks if stack[-1] == "deep"} == {depth}


def test_the_depth_limit_is_marked() -> None:
    with workload("recursion", 9000) as target:
        report = profile("attach", target.pid, *QUICKLY)
    assert "8,192 frames" in str(report["warnings"]) and ("[truncated]", "deep") in {(stack[0], stack[-1]) for stack in folded("report")}


def test_nameless_functions_are_grouped_by_their_start(stripped: Path) -> None:
    start = int(shell("nm full | grep ' sixty'").split()[0], 16)
    shell("objcopy --strip-all -R .eh_frame -R .eh_frame_hdr full bare")
    for program in (stripped, Path("bare")):
        report = profile_of(program, "-n", 300)
        assert share(report, f"[{program.name}+{start:#x}]", "self") > 0.4 and whole(report) == 1
        assert any(warning["code"] == "unknown-frames" and program.name in warning["message"] for warning in report["warnings"])


@pytest.mark.parametrize("place, option", [
    ("bin/app.debug", ""), ("bin/.debug/app.debug", ""), ("d/app.debug", "--debug-dir"), ("d/.build-id/{id}.debug", "--debug-dir"),
    ("d/usr/lib/debug/.build-id/{id}.debug", "--sysroot"), ("d{bin}/.debug/app", "--sysroot"), ("d{bin}/app", "--debug-dir"),
])
def test_separate_debug_files(stripped: Path, place: str, option: str) -> None:
    build_id = shell("readelf -n full | grep 'Build ID'").split()[-1]
    path = Path(place.format(id=f"{build_id[:2]}/{build_id[2:]}", bin=stripped.parent))
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.move("app.debug", path)
    assert_named(profile_of(stripped, *((option, "d") if option else ())))


def test_an_unstripped_exe_now_or_later(stripped: Path) -> None:
    for given in ("full", "app.debug"):
        assert_named(profile_of(stripped, "--exe", given))
    assert share(profile_of(stripped), "sixty") == 0
    stripped.unlink()
    for arguments in (("--exe", "full"), ("--exe", "app.debug")):
        assert_named(profile("report", *arguments))
    assert "build-mismatch" in codes(profile("report", "--exe", built("hotspot")))


def test_another_build_gives_no_names(stripped: Path) -> None:
    shell(f"objcopy --only-keep-debug {built('hotspot')} bin/app.debug")
    report = profile_of(stripped)
    assert "build-mismatch" in codes(report) and share(report, "main") == 0


def test_mini_debug_info(stripped: Path) -> None:
    shell("objcopy --strip-debug app.debug mini && xz mini && objcopy --add-section .gnu_debugdata=mini.xz bin/app")
    assert share(profile_of(stripped), "sixty") > 0


def test_dwz(tmp_path: Path) -> None:
    compile_program("templates", tmp_path / "app", compiler="g++")
    shell("cp app twin && mkdir -p d/.dwz && dwz -m d/.dwz/common -M /usr/lib/debug/.dwz/common app twin")
    assert row(profile_of(Path("app"), "--debug-dir", "d/.dwz"), "geometry::mix<int>")["file"] == "templates.cpp"


def test_debuginfod_only_on_request(stripped: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    build_id = shell("readelf -n full | grep 'Build ID'").split()[-1]
    shell(f"mkdir -p served/buildid/{build_id} && mv app.debug served/buildid/{build_id}/debuginfo")
    port = free_port()
    with Process("/usr/bin/python3", "-u", "-m", "http.server", "--bind", "127.0.0.1", port, cwd="served") as server:
        server.line_with("Serving")
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert share(profile_of(stripped), "sixty") == 0
        assert_named(profile_of(stripped, "--debuginfod"))


def test_a_binary_that_was_replaced(default_way: Way) -> None:
    with workload(Path(shutil.copy(built("split"), "app")).absolute()) as target:
        os.rename(shutil.copy(built("hotspot"), "new"), "app")
        assert_named(default_way.profile(target.pid, *QUICKLY))


def test_another_mount_namespace(default_way: Way) -> None:
    os.mkdir("inside")
    script = f"mount -t tmpfs none inside && cp {built('loader')} {built('libalpha.so')} inside && cd inside && exec ./loader ./libalpha.so ./libalpha.so"
    with workload(Path("/bin/sh"), "-c", script, prefix=("unshare", "--map-root-user", "--mount")) as target:
        assert share(default_way.profile(target.pid, "-n", 60), "alpha_work") > 0.8


def test_libraries_that_reuse_an_address(default_way: Way) -> None:
    with workload("loader", built("libalpha.so"), built("libgamma.so")) as target:
        stacks = folded(*default_way.to(target.pid), "-n", 200, "-r", 99)
        assert target.finish()["reused"] > 2
    right = share_with(stacks, "use_first", "alpha_work") + share_with(stacks, "use_second", "gamma_work")
    assert right > 0.9


def test_generated_code(default_way: Way) -> None:
    with workload("generated") as target:
        assert share_with(folded(*default_way.to(target.pid), *QUICKLY), "main", "jit: count down") > 0.9
        target.popen.terminate()
        wait_for(lambda: target.popen.poll() is not None, "it to remove its map")


def test_the_known_alias_is_shown() -> None:
    with workload("library_calls") as target:
        names = {each["name"] for each in profile("attach", target.pid, "-n", 2000, "-r", 4000)["rows"]}
    assert {"pow", "qsort_r", "regexec"} <= names and not [name for name in names if re.fullmatch(r"\w+f(64|32x)|__GI_.*regexec", name)]


def test_damaged_files_never_crash_or_hang(stripped: Path) -> None:
    with workload(stripped) as target:
        pmp("attach", target.pid, *QUICKLY, "-o", "run.pmp")
        good = Path("full").read_bytes()
        Path("damaged").write_bytes(good[:len(good) * 2 // 3])
        assert "damaged-file" in codes(profile("attach", target.pid, *QUICKLY, "--exe", "damaged"))
        chance = random.Random(1)
        for trial in range(int(os.environ.get("PMP_DAMAGE_TRIALS", 150))):
            damaged = bytearray(good)
            start = chance.choice([0x1000, 0x2000, 0x3000, len(good) - 3000, len(good) - 8000])
            for _ in range(chance.choice([3, 30, 300])):
                damaged[chance.randrange(start, min(start + 6000, len(good)))] = chance.choice([0, 0xff, chance.randrange(256)])
            Path("damaged").write_bytes(damaged)
            where = ("attach", target.pid, "-n", 10, "-r", 2000) if trial % 2 else ("report", "run.pmp")
            pmp(*where, "--exe", "damaged", deadline=20)


def test_debug_entries_that_are_both_child_and_sibling(tmp_path: Path) -> None:
    (tmp_path / "knot.s").write_text("""
        .globl main; .type main, %function; main: jmp main; .size main, . - main
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0  # a unit, with low_pc and high_pc
        .byte 2, 0x39, 1, 0x01, 0x13, 0, 0, 0           # a namespace, with a sibling
        .section .debug_info
        unit: .long end - unit - 4; .short 4; .long 0; .byte 8
        .byte 1; .quad main; .byte 2
        .rept 100; .byte 2; .long . + 4 - unit; .endr
        .fill 102; end:
        .section .note.GNU-stack
    """)
    shell("gcc knot.s -o knot")
    assert share(profile("run", "-n", 20, "--", "./knot"), "main") > 0
