"""What a sample costs on a serial line, where bytes are hold time."""

import time

from bench.peers import resident_gdb
from harness.processes import built, profile, workload
from harness.serial_line import gdbserver_on_serial

SAMPLES = 20


def by_gdb(program: str, *arguments: object) -> float:
    with workload(program, *arguments) as target, gdbserver_on_serial() as line:
        setup = ("set sysroot /", f"file {built(program)}", "set serial baud 115200", f"target extended-remote {line.host}")
        with resident_gdb(*setup, f"-target-attach {target.pid}") as gdb:
            gdb.sample(0.05)
            before = sum(line.bytes)
            for _ in range(SAMPLES):
                assert gdb.sample(0.05).startswith("^done")
            time.sleep(0.1)
            return (sum(line.bytes) - before) / SAMPLES


def serial_bytes() -> None:
    print("Bytes for each sample, both ways, through gdbserver at 115,200 baud")
    for program, arguments, title in (("split", (), "5 frames"), ("gaps", (22,), "22 frames"), ("gaps", (100,), "100 frames")):
        with workload(program, *arguments) as target, gdbserver_on_serial() as line:
            report = profile("remote", line.host, "--pid", target.pid, "--sysroot", "/", "-n", 20 * SAMPLES, "-r", 99)
        ours, theirs = report["stops"]["bytes_per_sample"], by_gdb(program, *arguments)
        print(f"  {title}: pmp {ours:.0f} (held {report['stops']['hold_us']['p50'] / 1000:.0f} ms, "
              f"{report['samples']['complete'] / report['samples']['total']:.1%} whole), resident gdb {theirs:.0f}; gdb / pmp = {theirs / ours:.1f}")
    print()
