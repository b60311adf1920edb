"""The emulated board of scripts/board, with a shell to start programs in."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from harness.processes import DEADLINE, PROJECT, Process, counts_in, free_port, wait_for

COMPILERS = {
    "x86_64": "x86_64-linux-gnu-gcc",
    "i386": "i686-linux-gnu-gcc",
    "armhf": "arm-linux-gnueabihf-gcc",
    "armel": "arm-linux-gnueabi-gcc",
    "aarch64": "aarch64-linux-gnu-gcc",
    "riscv64": "riscv64-linux-gnu-gcc",
    "mipsel": "mipsel-linux-gnu-gcc",
    "mips": "mips-linux-gnu-gcc",
}


def compile_program(name: str, output: Path, *flags: object, compiler: str = "gcc") -> Path:
    """Builds one of the workloads or test programs."""
    source = next(path for folder in ("targets", "tests/programs") for path in (PROJECT / folder).glob(name + ".c*"))
    command = [compiler, "-O2", "-g", "-pthread", f"-I{PROJECT}/targets", source, *flags, "-o", output, "-lm"]
    subprocess.run([str(word) for word in command], check=True, cwd=output.parent, timeout=300)
    return output


def compile_go(name: str, output: Path, cpu: str) -> Path:
    """Builds a stripped test program for a CPU, as Go names it."""
    subprocess.run(["go", "build", "-ldflags", "-s -w", "-o", output, PROJECT / f"tests/programs/{name}.go"], check=True, timeout=300,
                   env=os.environ | {"GOARCH": cpu})
    return output


def foreign_root(debian_arch: str, *packages: str) -> Path:
    """Debian's packages for another CPU, unpacked."""
    script = 'source scripts/lib/packages.sh && foreign_root "$@"'
    return Path(subprocess.check_output(["bash", "-c", script, "-", debian_arch, *packages], cwd=PROJECT, text=True).strip())


class Board:
    def __init__(self, address: str, shell_port: int) -> None:
        self.address = address
        self._shell = socket.create_connection(("127.0.0.1", shell_port), timeout=5 * DEADLINE)
        self._lines = self._shell.makefile("r", encoding="utf-8", errors="replace")

    def run(self, command: str) -> str:
        self._shell.sendall(f"{{ {command}\n}} 2>&1; echo; echo END-OF-OUTPUT\n".encode())
        output = ""
        while (line := self._lines.readline()) != "END-OF-OUTPUT\n":
            if not line:
                raise EOFError(f"the board's shell ended after {output!r}")
            output += line
        return output.strip()

    @contextlib.contextmanager
    def program(self, command: str, says_ready: bool = True) -> Iterator[int]:
        pid = int(self.run(f": >/tmp/output; {command} >/tmp/output 2>&1 & echo $!"))
        try:
            wait_for(lambda: not says_ready or "ready" in self.run("cat /tmp/output"), command)
            yield pid
        finally:
            self.run(f"kill -9 {pid}")

    def finish(self, pid: int) -> dict[str, int]:
        self.run(f"kill {pid}")
        return counts_in(wait_for(lambda: self.run("grep = /tmp/output"), "the program's counts"))

    def close(self) -> None:
        self._lines.close()
        self._shell.close()


@contextlib.contextmanager
def boot(arch: str, files: Sequence[Path], packages: Sequence[str] = (), old: bool = False, cpus: int = 1) -> Iterator[Board]:
    """An idle board with `files` in /app, and gdbserver --multi. Link statically for the `old` one."""
    shell_port = free_port()
    options = [word for path in files for word in ("--add", path)] + [word for name in packages for word in ("--package", name)]
    options += ["--old"] if old else []
    idle = PROJECT / "tests/programs/idle.c"
    with Process(PROJECT / "scripts/board", "--arch", arch, "--multi", "--cpus", cpus, "--shell", shell_port, *options, idle) as script:
        try:
            with contextlib.closing(Board(script.line(deadline=900), shell_port)) as board:
                yield board
        finally:
            script.send(signal.SIGTERM)
            script.popen.wait(DEADLINE)
