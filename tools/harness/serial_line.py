"""A serial cable between two pseudo-terminals: as slow as a real one, and as noisy as asked."""

import contextlib
import os
import random
import select
import threading
import time
import tty
from typing import Callable, Iterator

from harness.processes import Process


class SerialLine(contextlib.AbstractContextManager["SerialLine"]):
    def __init__(self, baud: int = 115200, seed: int = 1) -> None:
        self.noise = 0.0  # The chance for each byte to have a bit flipped, or to be lost.
        self.zeros_to_lose = 0  # On the way to the board.
        self.bytes = [0, 0]  # To the board, and from it.
        self.requests = bytearray()  # What was sent to the board, before any damage.
        self.gate: Callable[[], None] = lambda: None  # Each piece of those waits until this returns.
        self.faults = 0
        self.set_baud(baud)
        self._open = True
        self._ends = [os.openpty(), os.openpty()]
        for _, terminal in self._ends:
            tty.setraw(terminal)
        self.host, self.board = (os.ttyname(terminal) for _, terminal in self._ends)
        self._threads = [threading.Thread(target=self._carry, args=(way, random.Random(seed + way))) for way in (0, 1)]
        for thread in self._threads:
            thread.start()

    def set_baud(self, baud: int) -> None:
        self._byte_time = 10 / baud

    def _damage(self, data: bytes, chance: random.Random) -> bytes:
        # One fault in a piece, and none that makes 0x03, since no client can guard against what the checksum misses.
        if chance.random() >= self.noise * len(data):
            return data
        self.faults += 1
        at = chance.randrange(len(data))
        flipped = bytes([data[at] ^ 1 << chance.randrange(8)])
        return data[:at] + (b"" if chance.random() < 0.25 or flipped == b"\x03" else flipped) + data[at + 1:]

    def _carry(self, way: int, chance: random.Random) -> None:
        source, sink = self._ends[way][0], self._ends[1 - way][0]
        free_at = 0.0
        calm_until = 0
        while self._open:
            if not select.select([source], [], [], 0.05)[0]:
                continue
            data = os.read(source, 32)
            self.bytes[way] += len(data)
            if way == 0:
                self.requests += data
                self.gate()
            free_at = max(free_at, time.monotonic() - 0.0005) + len(data) * self._byte_time
            time.sleep(max(free_at - time.monotonic(), 0))
            # Two faults in one packet cancel out in its checksum now and then.
            changed = self._damage(data, chance) if self.bytes[way] > calm_until else data
            if way == 0 and self.zeros_to_lose > 0 and b"\0" in changed:
                self.zeros_to_lose -= 1
                changed = changed.replace(b"\0", b"", 1)
            if changed != data:
                calm_until = self.bytes[way] + 1200
            if select.select([], [sink], [], 1)[1]:
                os.write(sink, changed)

    def __exit__(self, *_: object) -> None:
        self._open = False
        for thread in self._threads:
            thread.join()
        for pair in self._ends:
            for fd in pair:
                os.close(fd)


@contextlib.contextmanager
def gdbserver_on(line: SerialLine) -> Iterator[SerialLine]:
    """gdbserver --multi at the board's end. The line is closed afterwards."""
    with line, Process("gdbserver", "--multi", line.board, merge_errors=True) as server:
        server.line_with("Remote debugging using")
        server.let_it_talk()  # It complains of each damaged packet.
        yield line


def gdbserver_on_serial(baud: int = 115200) -> contextlib.AbstractContextManager[SerialLine]:
    return gdbserver_on(SerialLine(baud))
