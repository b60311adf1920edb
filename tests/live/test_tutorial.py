"""Runs the commands of docs/tutorial.md."""

import os
import re
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from harness.processes import BUILD, PROJECT, Process, free_port


def test_the_tutorial(tmp_path: Path) -> None:
    page = (PROJECT / "docs/tutorial.md").read_text()
    commands = [line.replace("2345", str(port)) for port in [free_port()] for line in re.findall(r"^    \$ (.*)", page, re.MULTILINE)]
    for name, target in (("scripts", PROJECT / "scripts"), ("targets", PROJECT / "targets"), ("build", BUILD)):
        (tmp_path / name).symlink_to(target)
    environment = os.environ | {"BROWSER": "true"}

    def run(command: str) -> str:
        return subprocess.check_output(["bash", "-c", command], text=True, env=environment, timeout=300)

    boot = next(index for index, command in enumerate(commands) if command.startswith("scripts/board"))
    for command in commands[:boot]:
        run(command)
    with Process("bash", "-c", "exec " + commands[boot]) as board:
        try:
            board.line(deadline=900)
            outputs = [run(command) for command in commands[boot + 1:]]
        finally:
            board.send(signal.SIGTERM)
            board.popen.wait(60)
    assert "armhf" in outputs[0] and re.search(r"function\n.* checksum ", outputs[0]) and "hotspot.c:17" in "".join(outputs)
    assert "checksum" in ElementTree.tostring(ElementTree.parse("flame.svg").getroot(), encoding="unicode")
    assert "checksum" in Path("hotspot.html").read_text()
