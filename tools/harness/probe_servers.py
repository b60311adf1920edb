"""Real OpenOCD and pyOCD, each on an emulated probe that is wired to a DebugPort."""

import contextlib
import json
import socket
import threading
from typing import Any, Callable, Iterator

from harness.debug_port import DebugPort
from harness.processes import BOARD_CACHE, Process


class JtagPins:
    """The JTAG state machine of the debug port, as OpenOCD's remote_bitbang adapter drives it."""

    RESET, IDLE, SELECT, CAPTURE, SHIFT, EXIT, PAUSE, EXIT_AGAIN, UPDATE = range(9)
    # The next state for TMS low and high. The two columns of the standard's diagram differ only in SELECT.
    NEXT = ((IDLE, RESET), (IDLE, SELECT), (CAPTURE, SELECT), (SHIFT, EXIT), (SHIFT, EXIT), (PAUSE, UPDATE), (PAUSE, EXIT_AGAIN), (SHIFT, UPDATE),
            (IDLE, SELECT))
    DEBUG_PORT, ACCESS_PORT, IDENTITY = 0xa, 0xb, 0xe

    def __init__(self, port: DebugPort) -> None:
        self._port = port
        self._state, self._in_instruction, self._instruction = self.RESET, False, self.IDENTITY
        self._bits, self._length, self._last_read, self._clock = 0, 1, 0, 0

    def _capture(self) -> tuple[int, int]:
        if self._in_instruction:
            return 1, 4
        if self._instruction == self.IDENTITY:
            return 0x4ba00477, 32
        return (self._last_read << 3 | 2, 35) if self._instruction in (8, self.DEBUG_PORT, self.ACCESS_PORT) else (0, 1)

    def _advance(self, mode: int) -> None:
        before, self._state = self._state, self.NEXT[self._state][mode]
        if before == self.CAPTURE:
            self._bits, self._length = self._capture()
        if self._state == self.SELECT:
            self._state = self.RESET if before == self.SELECT and self._in_instruction else self.SELECT
            self._in_instruction = before == self.SELECT
        if self._state == self.RESET:
            self._instruction = self.IDENTITY
        elif self._state == self.UPDATE and self._in_instruction:
            self._instruction = self._bits
        elif self._state == self.UPDATE and self._instruction in (self.DEBUG_PORT, self.ACCESS_PORT):
            written = None if self._bits & 1 else self._bits >> 3
            self._last_read = self._port.transfer(self._instruction == self.ACCESS_PORT, (self._bits & 6) << 1, written)

    def serve(self, client: socket.socket) -> None:
        """A digit sets the pins TCK, TMS and TDI, and R asks for TDO."""
        while commands := client.recv(1 << 16):
            answers = bytearray()
            for command in commands:
                if command == 0x52:
                    answers.append(0x30 | self._bits & 1)
                elif command >> 3 == 6:
                    rises, self._clock = command & 4 > self._clock, command & 4
                    if rises and self._state == self.SHIFT:
                        self._bits = self._bits >> 1 | (command & 1) << self._length - 1
                    if rises and (command & 2 or self._state != self.SHIFT):
                        self._advance(command >> 1 & 1)
            client.sendall(answers)


def serve_remote_probe(port: DebugPort, client: socket.socket) -> None:
    """pyOCD's protocol for a probe on another machine: a line of JSON for each request."""
    def on_access_port(address: int, written: "int | None") -> int:
        port.select = address & 0xff0000f0
        return port.transfer(True, address & 0xc, written)

    properties = {"supported_wire_protocols": ["DEFAULT", "SWD"], "wire_protocol": "SWD", "is_open": True, "capabilities": ["MANAGED_AP_SELECTION"]}
    requests: dict[str, Callable[..., Any]] = {
        "readprop": lambda name: properties.get(name, "emulated"),
        "read_dp": lambda address: port.transfer(False, address & 0xc, None),
        "write_dp": lambda address, word: port.transfer(False, address & 0xc, word),
        "read_ap": lambda address: on_access_port(address, None),
        "write_ap": on_access_port,
        "read_ap_multiple": lambda address, count: [on_access_port(address, None) for _ in range(count)],
        "write_ap_multiple": lambda address, words: [on_access_port(address, word) for word in words],
    }
    for line in client.makefile("rb"):
        request = json.loads(line)
        result = requests.get(request["request"], lambda *_: None)(*request.get("arguments", ()))
        client.sendall(json.dumps({"id": request["id"], "status": 0, "result": result}).encode() + b"\n")


@contextlib.contextmanager
def listening(serve: Callable[[socket.socket], None]) -> Iterator[int]:
    """Serves one client on the loopback interface, and gives the port."""
    def accept() -> None:
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            serve(client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]


def announced_address(server: Process, words: str) -> str:
    """From the line in which `words` come before the port."""
    port = server.line_with(words).partition(words)[2].split()[0]
    server.let_it_talk()
    return f"127.0.0.1:{port}"


@contextlib.contextmanager
def openocd(port: DebugPort, *more_commands: str, gdb_port: int = 0) -> Iterator[str]:
    """Gives its address. Its targets are chip.core0 and so on."""
    with listening(JtagPins(port).serve) as pins:
        commands = ["bindto 127.0.0.1", f"gdb_port {gdb_port}", "telnet_port disabled", "tcl_port disabled", "adapter driver remote_bitbang",
                    "remote_bitbang host 127.0.0.1", f"remote_bitbang port {pins}", "transport select jtag", "jtag newtap chip tap -irlen 4",
                    "dap create chip.dap -chain-position chip.tap",
                    *(f"target create chip.core{index} cortex_m -dap chip.dap -ap-num {index} -coreid {index}" for index in range(len(port.cores)))]
        with Process("openocd", "-c", "; ".join((*commands, *more_commands)), merge_errors=True) as server:
            yield announced_address(server, "Listening on port ")


@contextlib.contextmanager
def pyocd(port: DebugPort, *options: str) -> Iterator[str]:
    with listening(lambda client: serve_remote_probe(port, client)) as probe:
        with Process("env", f"PYTHONPATH={BOARD_CACHE}/pyocd", "/usr/bin/python3", "-m", "pyocd", "gdbserver",
                     "--uid", f"remote:127.0.0.1:{probe}", "--target", "cortex_m", "--port", 0,
                     "--telnet-port", 0, "--persist", "--no-config", "-O", "connect_mode=attach", *options, merge_errors=True) as server:
            yield announced_address(server, "GDB server started on port ")
