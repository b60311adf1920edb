"""Serves an emulated microcontroller through OpenOCD, for scripts/board. Arguments: PORT KERNEL"""

import contextlib
import signal
import sys

from harness.debug_port import Core, DebugPort
from harness.firmware import emulated
from harness.probe_servers import openocd


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), emulated(f"{sys.argv[2]} cortex-m3") as machine:
        with openocd(DebugPort([Core(machine.address)]), gdb_port=int(sys.argv[1])) as address:
            print(f"OpenOCD serves the chip until you press Ctrl-C. Try: pmp remote {address} --exe {machine.elf} -d 10 --threads", flush=True)
            signal.pause()


if __name__ == "__main__":
    main()
