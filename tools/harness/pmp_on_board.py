"""Runs a cross-built pmp on the armhf board: pmp_on_board PMP SPLIT."""

import json
import sys
import tempfile
from pathlib import Path

from harness.board import COMPILERS, boot, compile_program

LIBRARIES = ("libdw1", "libfmt9", "libpugixml1v5", "libcapstone4", "libzstd1", "libncursesw6")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        dozer = compile_program("dozer", Path(folder) / "dozer", compiler=COMPILERS["armhf"])
        with boot("armhf", [dozer, *(Path(name).absolute() for name in sys.argv[1:])], LIBRARIES) as board:
            with board.program("split") as pid:
                print(board.run(f"pmp attach --pid {pid} -n 500 -o /tmp/split.json"))
            report = json.loads(board.run("cat /tmp/split.json"))
            assert report["rows"][0]["name"] == "sixty" and report["samples"]["complete"] >= 495
            with board.program("dozer 20000 1") as pid:
                board.run(f"pmp attach --pid {pid} -d 20 -r 500 -o /tmp/dozer.json")
                counts = board.finish(pid)
            calls = json.loads(board.run("cat /tmp/dozer.json"))["stops"]["calls"]
            print(f"\nA program that keeps falling asleep in epoll_wait saw {counts}; pmp counted {calls}")
            assert counts["interrupted"] <= calls["interrupted"] and counts["other"] == 0


main()
