"""Debug probes' servers, scripted from their documented behaviour, in front of states of the real Cortex-M3 firmware."""

import itertools
import struct
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness.firmware import Machine, symbols_of
from harness.scripted_stub import Client, ScriptedStub, framed

RAM = range(0x20000000, 0x20010000)
FLASH = range(0, 0x40000)
PC_SAMPLE = 0xe000101c
TASKS = {"20000100": "control", "20000200": "logger"}


@dataclass
class State:
    registers: list[int]  # r0 to r15, xpsr, msp, psp
    memory: dict[int, bytes]

    def read(self, address: int, size: int) -> Optional[bytes]:
        for start, data in self.memory.items():
            if start <= address and address + size <= start + len(data):
                return data[address - start:address - start + size]
        return None

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4) or b"", "little")


def record_states(machine: Machine, count: int) -> list[State]:
    """Halts the firmware again and again, each time somewhere new, but not in the middle of a switch of tasks."""
    client = Client(machine.address)
    client.call("qXfer:features:read:target.xml:0,800")  # Until then, QEMU sends the registers of an older ARM.
    flash = bytes.fromhex(client.call("m0,800"))
    read_psp = flash.index(bytes.fromhex("eff30980"))
    states: list[State] = []
    last = ""
    while len(states) < count:
        if (block := client.call("g")) != last:
            registers = list(struct.unpack("<17I", bytes.fromhex(last := block)))
            for request in ("G" + block[:120] + struct.pack("<I", read_psp).hex() + block[128:], "s"):
                client.call(request)
            psp, *_, pc, _ = struct.unpack("<17I", bytes.fromhex(client.call("g")))
            client.call("G" + block)
            low, high = (bytes.fromhex("".join(client.call(f"m{at:x},800") for at in starts))
                         for starts in ((RAM.start, RAM.start + 0x800), (RAM.stop - 0x800,)))
            if registers[16] & 0x1ff in (0, 16, 17) and pc == read_psp + 4 and registers[15] in FLASH:
                states.append(State(registers + [registers[13], psp], {0: flash, RAM.start: low + bytes(0xe800) + high}))
        client.socket.sendall(framed(b"c"))
        time.sleep(0.002)
        client.socket.sendall(b"\x03")
        client.receive()
    client.socket.close()
    return states


class Probe(ScriptedStub):
    """What they have in common. `mistakes` lists what would have done harm, or failed, on the real one."""

    features = "PacketSize=400;qXfer:features:read+;QStartNoAckMode+"
    names = [f"r{number}" for number in range(13)] + ["sp", "lr", "pc", "xpsr", "msp", "psp"]
    in_g = 19
    resumes: tuple[str, ...] = ("c", "vCont;c")
    resumes_at_detach = True
    answers_while_running = False

    def __init__(self, states: list[State], elf: Path) -> None:
        self._states = itertools.cycle(states)
        self.state = next(self._states)
        self.symbols = symbols_of(elf)
        self.running = False
        self.mistakes: list[str] = []
        self.commands: list[str] = []
        self.reads: list[tuple[int, int]] = []
        self.pc_sample: Optional[int] = None
        super().__init__()

    def run(self, running: bool) -> None:
        self.running = running
        self.deaf = running and not self.answers_while_running

    def stop_reply(self) -> str:
        return "T02"

    def interrupted(self) -> None:
        if not self.running:
            return self.mistakes.append("0x03 while halted")
        self.state = next(self._states)
        self.run(False)
        self.send(self.stop_reply())

    def registers(self) -> list[int]:
        return self.state.registers

    def objects(self) -> dict[str, str]:
        registers = "".join(f'<reg name="{name}" bitsize="32"/>' for name in self.names)
        return {"features": f'<target><architecture>arm</architecture><feature name="org.gnu.gdb.arm.m-profile">{registers}</feature></target>'}

    def read(self, address: int, size: int) -> Optional[bytes]:
        if address == PC_SAMPLE:
            return struct.pack("<I", next(self._states).registers[15] if self.pc_sample is None else self.pc_sample)
        self.reads.append((address, size))
        if not any(address in region and address + size - 1 in region for region in (RAM, FLASH)):
            self.mistakes.append(f"a read at {address:#x}")
        return self.state.read(address, size)

    def answer(self, request: str) -> Optional[str]:
        if request in self.resumes:
            self.run(True)
            return None
        if request[0] in "gp" and self.running or request[0] in "GPMXsZkR":
            self.mistakes.append(request)
        if request[0] == "D":
            self.run(self.resumes_at_detach)
            return "OK"
        if request[0] == "m":
            address, size = (int(part, 16) for part in request[1:].split(","))
            return (self.read(address, size) or b"").hex() or "E01"
        if request[0] in "gp":
            values = self.registers()[:self.in_g] if request == "g" else [self.registers()[int(request[1:], 16)]]
            return struct.pack(f"<{len(values)}I", *values).hex()
        if request.startswith("qXfer:"):
            offset, size = (int(part, 16) for part in request.rpartition(":")[2].split(","))
            text = self.objects()[request.split(":")[1]]
            return ("m" if offset + size < len(text) else "l") + text[offset:offset + size]
        if request.startswith("qRcmd,"):
            self.commands.append(bytes.fromhex(request[6:]).decode())
            self.send("O" + f"did {self.commands[-1]}\n".encode().hex())
            return "E01" if self.commands[-1] == "nonsense" else "OK"
        known = {"qSupported": self.features, "?": self.stop_reply(), "QStartNoAckMode": "OK", "!": "OK"}
        return known.get(request.partition(":")[0], "")


class OpenOcd(Probe):
    """With an RTOS configured. A detach does not resume, and a failed read gives zeros."""

    features = "PacketSize=4000;qXfer:memory-map:read+;qXfer:features:read+;qXfer:threads:read+;QStartNoAckMode+;vContSupported+"
    names = [name.replace("xpsr", "xPSR") for name in Probe.names]
    in_g = 17
    resumes_at_detach = False
    answers_while_running = True
    unreadable = range(0)
    selected = ""

    def current(self) -> str:
        return list(TASKS)[self.state.word(self.symbols["current"][0])]

    def stop_reply(self) -> str:
        self.selected = self.current()
        return f"T02thread:{int(self.current(), 16):016x};"

    def objects(self) -> dict[str, str]:
        threads = "".join(f'<thread id="{task}" name="{name}">Name: {name}, State: Ready</thread>' for task, name in TASKS.items())
        regions = (("flash", 0, len(FLASH)), ("ram", len(FLASH), 2**32 - len(FLASH)))
        memory = "".join(f'<memory type="{kind}" start="{start:#x}" length="{size:#x}"/>' for kind, start, size in regions)
        return super().objects() | {"threads": f"<threads>{threads}</threads>", "memory-map": f"<memory-map>{memory}</memory-map>"}

    def registers(self) -> list[int]:
        if self.selected == self.current():
            return self.state.registers
        saved = self.state.word(self.symbols["task_sp"][0] + 4 * list(TASKS).index(self.selected))
        words = [self.state.word(saved + 4 * index) for index in range(17)]
        sp = saved + 68 + (4 if words[16] & 0x200 else 0)
        return [*words[9:13], *words[:8], words[13], sp, *words[14:17], 0, 0]

    def read(self, address: int, size: int) -> Optional[bytes]:
        if size > 256:
            self.send("oocd_keepalive:00", b"%")
        data = super().read(address, size)
        return bytes(size) if data is None or address in self.unreadable else data

    def answer(self, request: str) -> Optional[str]:
        if request.startswith("Hg"):
            self.selected = f"{int(request[2:], 16):x}"
            return "OK"
        if request in ("qfThreadInfo", "qsThreadInfo"):
            return "m" + ",".join(f"{int(task, 16):016x}" for task in TASKS) if request[1] == "f" else "l"
        reply = super().answer(request)
        if reply is None:
            self.send("O")
        return reply


class PyOcd(Probe):
    """It sends four registers with a stop, and answers while the core runs only in non-stop mode."""

    features = "qXfer:features:read+;QStartNoAckMode+;QNonStop+;PacketSize=800;qXfer:memory-map:read+;qXfer:threads:read+"

    def stop_reply(self) -> str:
        return "T02" + "".join(f"{number:02x}:{struct.pack('<I', self.state.registers[number]).hex()};" for number in (7, 13, 14, 15)) + "thread:1;"

    def objects(self) -> dict[str, str]:
        return super().objects() | {"threads": '<threads><thread id="1">SysTick</thread></threads>',
                                    "memory-map": f'<memory-map><memory type="ram" start="{RAM.start:#x}" length="{len(RAM):#x}"/></memory-map>'}

    def answer(self, request: str) -> Optional[str]:
        if request.startswith("QNonStop:"):
            self.answers_while_running = request.endswith("1")
            return "OK"
        reply = super().answer(request)
        return "OK" if reply is None and self.answers_while_running else reply


class BlackMagic(Probe):
    """It has no target until it has scanned and attached."""

    attached = False

    def answer(self, request: str) -> Optional[str]:
        if request == "vAttach;1":
            self.attached = "swdp_scan" in self.commands
            return "T05thread:1;" if self.attached else "E01"
        if not self.attached and (request[0] in "?gmc" or request.startswith("qXfer")):
            return "W00" if request[0] in "?c" else "EFF"
        return super().answer(request)


class JLink(Probe):
    """It has no vCont and no detach, and gives the stack pointers only one by one."""

    features = "PacketSize=4000;qXfer:memory-map:read-;QStartNoAckMode+;hwbreak+;qXfer:features:read+"
    in_g = 17
    resumes = ("c",)

    def stop_reply(self) -> str:
        return "S05"

    def answer(self, request: str) -> Optional[str]:
        return "" if request[0] == "D" else super().answer(request)


class StUtil(Probe):
    """It reads at most a page of flash at a time, and looks for an interrupt only every 100 ms."""

    features = "PacketSize=3fff;qXfer:features:read+"

    def read(self, address: int, size: int) -> Optional[bytes]:
        return super().read(address, min(size, 128))

    def interrupted(self) -> None:
        time.sleep(0.1)
        super().interrupted()


class ProbeRs(Probe):
    """It ends if a client goes without a detach, and answers while the core runs."""

    features = "PacketSize=1000;vContSupported+;multiprocess+;QStartNoAckMode+;qXfer:features:read+"
    answers_while_running = True

    def disconnected(self) -> None:
        if not self.requests[-1].startswith("D"):
            self.mistakes.append("no detach")


class Minimal(Probe):
    """A stub in ROM or a simulator: acknowledgements, no features, no description."""

    features = ""
    in_g = 17
