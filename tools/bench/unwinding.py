"""How whole and how right the stacks are."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Sequence

from bench.peers import resident_gdb
from harness.board import COMPILERS, Board, boot, compile_program, foreign_root
from harness.processes import Process, built, counts_in, wait_for

# The name of each, the CPU, and the flags.
BUILDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "x86_64": ("x86_64", ()),
    "i386": ("i386", ()),
    "thumb": ("armhf", ()),
    "arm": ("armhf", ("-marm",)),
    "aarch64": ("aarch64", ("-mbranch-protection=standard",)),
    "riscv64": ("riscv64", ()),
    "mips": ("mips", ()),
}

PACKAGES = ("lua5.4", "xz-utils", "sqlite3", "mawk", "re2c")
STRIPPED = {
    "lua5.4": "lua5.4 -e 'while true do local t = {} for i = 1, 2000 do t[i] = (\"%d %f\"):format(i, math.sin(i)):upper() end "
              "table.sort(t) table.concat(t):gsub(\"%d+\", tonumber) end'",
    "xz": "/usr/bin/xz -T1 -kcf /tmp/text /tmp/text /tmp/text /tmp/text /tmp/text /tmp/text /tmp/text /tmp/text",
    "sqlite3": "sqlite3 :memory: 'create table t(a, b); create index i on t(b); with recursive n(x) as (select 1 union all "
               "select x + 1 from n) insert into t select x, hex(randomblob(8)) || (x * 1.5) from n'",
    "mawk": "mawk 'BEGIN { while (1) { s = sprintf(\"%d:%g\", ++i, sqrt(i)); gsub(/[0-4]+/, \"x\", s); split(s, p, \":\"); n[p[1]]++ } }'",
    "re2c": "re2c /tmp/lexer.re -o /dev/null",
}
INPUTS = ("cat /usr/bin/gdbserver /bin/busybox /usr/lib/*/libstdc++.so.6 /usr/lib/*/libsqlite3.so.0 >/tmp/text; "
          "for i in $(seq 400); do echo '/*!re2c [ab]* \"a\" [ab]{9} [c-z]+ { return 1; } * { return 0; } */'; done >/tmp/lexer.re")


def single_step(build: str, folder: Path, steps: int) -> dict[str, int]:
    """Steps a static program under qemu-user, and unwinds it at every instruction with and without its tables."""
    arch, flags = BUILDS[build]
    program = compile_program("varied", folder / build, "-static", "-fasynchronous-unwind-tables", *flags, compiler=COMPILERS[arch])
    bare = folder / f"{build}.bare"
    tables = [f"--remove-section={name}" for name in (".eh_frame", ".eh_frame_hdr", ".ARM.exidx", ".ARM.extab")]
    subprocess.run([COMPILERS[arch].replace("gcc", "objcopy"), "--strip-all", *tables, program, bare], check=True, capture_output=True)
    with Process("/usr/bin/qemu-" + arch.replace("armhf", "arm"), "-g", folder / f"{build}.socket", program, env={}) as emulator:
        wait_for((folder / f"{build}.socket").exists, "qemu's stub")
        with Process(built("single_step"), folder / f"{build}.socket", steps, program, bare) as stepper:
            counts = counts_in(stepper.line(deadline=900))
        emulator.popen.kill()
    return counts


def single_steps() -> None:
    print("Stacks that equal a shadow call stack, at every instruction of a run\n  build      instructions  with tables  without")
    with tempfile.TemporaryDirectory() as folder:
        for build in BUILDS:
            counts = single_step(build, Path(folder), 10_000_000)
            print(f"  {build:10} {counts['steps']:12,} {counts['right_with'] / counts['steps']:12.3%} "
                  f"{counts['right_without'] / counts['steps']:8.3%}", flush=True)
    print()


def compare_with_debug_packages(board: Board, pid: int, samples: int, arch: str = "armhf") -> dict[str, int]:
    debug = foreign_root(f"{arch}-bookworm" if arch in ("armel", "mipsel") else arch, "libc6-dbg")
    with Process(built("compare_unwinding"), board.address, pid, samples, debug) as comparison:
        return counts_in(comparison.line(deadline=900))


def whole_by_gdb(board: Board, pid: int, samples: int, roots: Sequence[str]) -> int:
    with resident_gdb("-gdb-set debug-file-directory /nonexistent", "-gdb-set backtrace limit 200",
                      f"-target-select extended-remote {board.address}", f"-target-attach {pid}", program="gdb-multiarch") as gdb:
        stacks = [re.findall(r'func="([^"]*)"', gdb.sample(0.02, names_only=True)) for _ in range(samples)]
    return sum(bool(set(stack) & set(roots)) for stack in stacks)


def on_the_board(arch: str = "armhf") -> None:
    samples, gdb_samples = 400, 40
    print(f"Whole stacks on the {arch} board, with no debug packages ({samples} samples; gdb: {gdb_samples})")
    print("  program            pmp   by scan      gdb   differ from those with libc6-dbg")
    with tempfile.TemporaryDirectory() as folder:
        program = compile_program("library_calls", Path(folder) / "library_calls", compiler=COMPILERS[arch])
        with boot(arch, [program], PACKAGES) as board:
            board.run(INPUTS)
            for name, command in ({"library_calls": "library_calls"} | STRIPPED).items():
                # gdb stops a program with SIGINT to its process group, so the program has to lead one.
                with board.program(f"setsid sh -c 'exec \"$@\" >/dev/null' - {command}", says_ready=False) as pid:
                    wait_for(lambda: board.run(f"cat /proc/{pid}/comm") == name, name)
                    counts = compare_with_debug_packages(board, pid, samples, arch)
                    by_gdb = whole_by_gdb(board, pid, gdb_samples, ("main", "__libc_start_main"))
                print(f"  {name:14} {counts['whole'] / counts['samples']:7.1%} {counts['scanned']:9} {by_gdb / gdb_samples:8.1%}   "
                      f"{counts['different']} of {counts['comparable']}", flush=True)
    print()
