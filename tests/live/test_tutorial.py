"""Runs the commands of the tutorials in docs."""

import os
import re
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from harness.processes import BUILD, PROJECT, Process, free_port


def outputs_after_boot(name_of_page: str) -> list[str]:
    page = (PROJECT / "docs" / name_of_page).read_text()
    commands = [line.replace("2345", str(port)) for port in [free_port()] for line in re.findall(r"^    \$ (.*)", page, re.MULTILINE)]
    for name, target in (("scripts", PROJECT / "scripts"), ("targets", PROJECT / "targets"), ("build", BUILD)):
        Path(name).symlink_to(target)
    environment = os.environ | {"BROWSER": "true"}

    def run(command: str) -> str:
        return subprocess.check_output(["bash", "-c", command], text=True, env=environment, timeout=300)

    boot = next(index for index, command in enumerate(commands) if command.startswith("scripts/board"))
    for command in commands[:boot]:
        run(command)
    with Process("bash", "-c", "exec " + commands[boot]) as board:
        try:
            board.line(deadline=900)
            return [run(command) for command in commands[boot + 1:]]
        finally:
            board.send(signal.SIGTERM)
            board.popen.wait(60)


def test_from_a_c_file_to_a_flame_graph() -> None:
    outputs = outputs_after_boot("tutorial.md")
    assert "armhf" in outputs[0] and re.search(r"function\n.* checksum ", outputs[0]) and "hotspot.c:17" in "".join(outputs)
    assert "checksum" in ElementTree.tostring(ElementTree.parse("flame.svg").getroot(), encoding="unicode")
    assert "checksum" in Path("hotspot.html").read_text()


def test_from_a_late_loop_to_the_line_of_the_holder() -> None:
    _, locks, stalls, _ = outputs_after_boot("latency.md")
    assert "lock devices.lock" in locks and re.search(r" bus +update_device +control.c:34 +asleep in usleep", locks)
    assert "housekeeping held the lock in clean_up_table (control.c:42)" in stalls and "read_setpoint" in Path("control.html").read_text()
