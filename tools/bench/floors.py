"""The least that a sample can cost: loops that stop, copy 4 KiB and resume, and do nothing else."""

import random
import re
import socket
import time
from pathlib import Path

from bench.gaps import Run
from harness.processes import DEADLINE, Process, built


def by_bare_ptrace(pid: int, samples: int, rate: int) -> Run:
    with Process(built("bare_ptrace"), pid, samples, rate) as loop:
        assert loop.popen.wait() == 0
    return Run(samples)


def by_bare_batch(address: str, pid: int, samples: int, rate: int, all_registers: bool) -> Run:
    """`all_registers`: gdbserver is asked for the AVX registers too, as by gdb, and by pmp where that is safe."""
    def exchange(*requests: str) -> None:
        link.sendall("".join(f"${text}#{sum(text.encode()) % 256:02x}" for text in requests).encode())
        replies = b""
        while len(re.findall(rb"\$[^#]*#..", replies)) < len(requests):
            replies += link.recv(1 << 16)

    stack_start = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[25])
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), DEADLINE) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(b"$QStartNoAckMode#b0+")
        link.recv(100)
        exchange("qSupported:multiprocess+" + (";xmlRegisters=i386" if all_registers else ""), "!", "QPassSignals:1e")
        exchange(f"vAttach;{pid:x}")
        for _ in range(samples):
            exchange("QNonStop:0", "?", f"Hgp{pid:x}.{pid:x}", "g", f"m{stack_start - 4096:x},1000", "QNonStop:1", "vCont;c")
            time.sleep(random.uniform(0.5, 1.5) / rate)
        exchange(f"D;{pid:x}")
    return Run(samples)
