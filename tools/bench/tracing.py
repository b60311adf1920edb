"""What a traced call costs, and how true its time is."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

from harness.processes import PROJECT, counts_in, gdbserver, pmp

SOURCE = """#include "work.h"
FRAME long tiny(long value) { return value + 1; }
FRAME int64_t timed(void) {
  const int64_t start = nanoseconds(CLOCK_MONOTONIC);
  SPIN(1000000);
  return nanoseconds(CLOCK_MONOTONIC) - start;
}
int main(int argc, char** argv) {
  const int64_t start = nanoseconds(CLOCK_MONOTONIC);
  long calls = 0;
  while (calls < 20000) calls = tiny(calls);
  const int64_t each = (nanoseconds(CLOCK_MONOTONIC) - start) / calls;
  int64_t sum = 0;
  for (int i = 0; i < 500; i++) sum += timed();
  fprintf(fopen(argv[1], "w"), "tiny=%ld timed=%ld", (long)each, (long)sum / 500);
}"""


def cost() -> None:
    print("As the program itself times them: a call of a tiny function, and a longer one beside pmp's figure")
    with tempfile.TemporaryDirectory() as folder:
        program, own = Path(folder) / "program", Path(folder) / "own"
        subprocess.run(["gcc", "-O2", "-g", f"-I{PROJECT}/targets", "-xc", "-", "-o", program], input=SOURCE, text=True, check=True)
        for remote in (False, True):
            for options in ((), ("--no-times",)):
                with contextlib.ExitStack() as stack:
                    target: tuple[object, ...] = ("--", program, own)
                    if remote:
                        target = ("--remote", stack.enter_context(gdbserver(program, own))[0], "--allow-breakpoints", "--sysroot", "/")
                    report = json.loads(pmp("trace", "-e", "tiny", "-e", "timed", "-f", "json", *options, *target).stdout)
                seen, time = counts_in(own.read_text()), report["rows"][1]["time"]
                print(f"{'gdbserver' if remote else 'local':10}{' '.join(options):11}{seen['tiny'] / 1000:6.1f} µs a call, "
                      f"{report['stops']['hold_us']['p50']:6.1f} µs a stop by the tally;  {seen['timed'] / 1000:.0f} µs"
                      + (f" against {time['per_call_us']:.0f} µs" if time else ""), flush=True)
