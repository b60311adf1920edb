"""The firmware of targets/firmware, on QEMU."""

import contextlib
import json
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

from harness.processes import DEADLINE, PROJECT, Process, wait_for


class Machine:
    """Looks at a running QEMU through its own control socket, which the debugger stub has no part in."""

    def __init__(self, elf: Path, control: socket.socket) -> None:
        self.elf = elf
        self.symbols = symbols_of(elf)
        self._stream = control.makefile("rw", encoding="utf-8")
        self._ask("qmp_capabilities")
        stub = next(each["filename"] for each in self._ask("query-chardev") if each["label"] == "gdb")
        self.address = "127.0.0.1:" + stub.partition("127.0.0.1:")[2].partition(",")[0]

    def _ask(self, command: str, **arguments: object) -> Any:
        self._stream.write(json.dumps({"execute": command, "arguments": arguments}) + "\n")
        self._stream.flush()
        while "return" not in (answer := json.loads(self._stream.readline())):
            assert "error" not in answer, answer
        return answer["return"]

    def is_running(self) -> bool:
        return bool(self._ask("query-status")["running"])

    def variable(self, name: str, index: int = 0) -> int:
        text = self._ask("human-monitor-command", **{"command-line": f"xp /1wx {self.symbols[name][0] + 4 * index:#x}"})
        return int(text.split()[-1], 16)

    def assert_unharmed(self) -> None:
        wait_for(self.is_running, "the firmware to run")
        before = self.variable("rounds")
        wait_for(lambda: self.variable("rounds") > before + 1, "the firmware to get on")
        assert self.variable("errors") == 0


def symbols_of(elf: Path) -> dict[str, tuple[int, int]]:
    """Each symbol's address and size."""
    rows = (line.split() for line in subprocess.check_output(["readelf", "-sW", elf], text=True).splitlines())
    return {row[7]: (int(row[1], 16), int(row[2], 0)) for row in rows if len(row) == 8 and row[0][:-1].isdigit()}


def build_firmware(cpu: str, elf: Path, *flags: str) -> list[str]:
    """`cpu` may begin with a kernel's name, as in "zephyr riscv32". Gives the command that runs it."""
    return subprocess.check_output([PROJECT / "targets/firmware/build", *cpu.split(), elf, *flags], text=True).split()


@contextlib.contextmanager
def emulated(cpu: str, *flags: str) -> Iterator[Machine]:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as control:
        elf = Path(folder) / "firmware.elf"
        path = f"{folder}/control"
        with Process(*build_firmware(cpu, elf, *flags), "-gdb", "tcp:127.0.0.1:0", "-qmp", f"unix:{path},server=on,wait=off"):
            wait_for(lambda: control.connect_ex(path) == 0, "QEMU")
            control.settimeout(DEADLINE)
            machine = Machine(elf, control)
            machine.assert_unharmed()
            yield machine
