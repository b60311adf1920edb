"""Arm's debug port and a Cortex-M3's debug registers, in front of QEMU's stub, for real probe servers to drive.

By the Arm Debug Interface specification (ADIv5) and the ARMv7-M manual's chapter on debug.
"""

import struct
from typing import Sequence

from harness.scripted_stub import Client, framed

HALT_CONTROL, REGISTER_CHOICE, REGISTER_DATA = 0xe000edf0, 0xe000edf4, 0xe000edf8
FAULT_STATUS, PC_SAMPLE, ROM_TABLE = 0xe000ed30, 0xe000101c, 0xe00ff000
PRIVATE_BUS = 0xe0000000
MEMORY = (range(0, 0x40000), range(0x20000000, 0x20010000))
# RAM that QEMU's board has, and that the firmware does not use.
SPARE_RAM = 0x20100000


def identification(base: int, kind: int, part: int) -> dict[int, int]:
    """The registers by which a server recognises one of Arm's components."""
    values = (4, 0, 0, 0, part, 0xb4 if kind == 1 else 0xb0, 0x0b, 0, 0x0d, kind << 4, 0x05, 0xb1)
    return {base + 0xfd0 + 4 * index: value for index, value in enumerate(values)}


class Core:
    """`strays` lists the addresses that were read outside memory."""

    def __init__(self, address: str) -> None:
        self.halted = False
        self.halts = 0
        self.strays: list[int] = []
        self._registers: dict[int, int] = {}
        self._pages: dict[int, bytes] = {}
        self._private = {0xe000ed00: 0x412fc231, 0xe0001000: 4 << 28, 0xe0002000: 0x260, ROM_TABLE: 0xfff0f003, ROM_TABLE + 4: 0xfff02003,
                         ROM_TABLE + 8: 0xfff03003}
        for base, kind, part in ((ROM_TABLE, 1, 0xc3), (0xe000e000, 14, 0), (0xe0001000, 14, 2), (0xe0002000, 14, 3)):
            self._private |= identification(base, kind, part)
        self._qemu = Client(address)
        self._qemu.call("qXfer:features:read:target.xml:0,800")  # Until then, QEMU sends the registers of an older ARM.
        self._qemu.call(f"M{SPARE_RAM:x},c:eff30880eff30981eff31482")  # mrs r0, msp; mrs r1, psp; mrs r2, control
        self._resume()

    def _pause(self) -> None:
        self._qemu.socket.sendall(b"\x03")
        self._qemu.receive()
        self._pages.clear()

    def _resume(self) -> None:
        self._qemu.socket.sendall(framed(b"c"))

    def _take_registers(self) -> None:
        """QEMU 7 does not show the special registers, so the core is made to read them."""
        block = self._qemu.call("g")
        general = struct.unpack("<17I", bytes.fromhex(block[:136]))
        detour = struct.pack("<17I", *general[:15], SPARE_RAM, 1 << 24 | general[16] & 0x1ff).hex() + block[136:]
        *_, after, _ = self._qemu.call_all("G" + detour, "s", "s", "s", "g", "G" + block)
        main_sp, process_sp, control = struct.unpack("<3I", bytes.fromhex(after[:24]))
        self._registers = dict(enumerate((*general, main_sp, process_sp, 0, control << 24)))

    def _read_memory(self, address: int) -> int:
        if not any(address in region for region in MEMORY):
            self.strays.append(address)
            return 0
        if (page := address & ~0xff) not in self._pages:
            self._pages[page] = bytes.fromhex(self._qemu.call(f"m{page:x},100"))
        return int.from_bytes(self._pages[page][address - page:][:4], "little")

    def read(self, address: int) -> int:
        if address == HALT_CONTROL:
            return self._private.get(address, 0) & 0x2f | 1 << 16 | 1 << (17 if self.halted else 24)
        if address >= PRIVATE_BUS and address != PC_SAMPLE:
            return self._private.get(address, 0)
        if self.halted:
            return 0xffffffff if address == PC_SAMPLE else self._read_memory(address)
        self._pause()
        word = int.from_bytes(bytes.fromhex(self._qemu.call("pf")), "little") if address == PC_SAMPLE else self._read_memory(address)
        self._resume()
        return word

    def write(self, address: int, word: int) -> None:
        if address == REGISTER_CHOICE and not word & 1 << 16:
            self._private[REGISTER_DATA] = self._registers.get(word & 0x7f, 0)
        if address in (HALT_CONTROL, REGISTER_DATA, 0xe000edfc):
            self._private[address] = word
        if address == FAULT_STATUS:
            self._private[address] = 0
        if address == HALT_CONTROL and self.halted != (word & 3 == 3):
            self.halted = not self.halted
            if not self.halted:
                return self._resume()
            self._pause()
            self._take_registers()
            self._private[FAULT_STATUS] = 1
            self.halts += 1


class MemoryPort:
    """The access port through which one core's bus is reached."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._control = 0x42
        self._address = 0

    def _next_address(self, register: int) -> int:
        if register != 0xc:  # One of the four banked data registers.
            return self._address & ~0xf | register & 0xc
        address = self._address
        self._address += 1 << (self._control & 3) if self._control & 0x30 else 0
        return address & ~3

    def read(self, register: int) -> int:
        if 0xc <= register < 0x20:
            return self._core.read(self._next_address(register))
        return {0: self._control, 4: self._address, 0xf8: ROM_TABLE | 3, 0xfc: 0x24770011}.get(register, 0)

    def write(self, register: int, word: int) -> None:
        if register == 0:
            self._control = word & ~0x20 | 0x40  # It has no packed transfers, and is always enabled.
        elif register == 4:
            self._address = word
        elif register < 0x20:
            self._core.write(self._next_address(register), word)


class DebugPort:
    """`transfers_in_halts` counts those that a probe has made while a core was halted."""

    def __init__(self, cores: Sequence[Core]) -> None:
        self.cores = cores
        self.select = 0
        self.transfers_in_halts = 0
        self._ports = [MemoryPort(core) for core in cores]
        self._power = 0

    def transfer(self, to_access_port: bool, register: int, written: "int | None") -> int:
        self.transfers_in_halts += any(core.halted for core in self.cores)
        if not to_access_port:
            if written is not None and register == 4:
                self._power = written & 0x50000000
            if written is not None and register == 8:
                self.select = written
            return {0: 0x2ba01477, 4: self._power * 3, 8: self.select}.get(register, 0)
        if self.select >> 24 >= len(self._ports):
            return 0
        port, register = self._ports[self.select >> 24], self.select & 0xf0 | register
        if written is None:
            return port.read(register)
        port.write(register, written)
        return 0
