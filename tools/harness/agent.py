"""Finds what pmp's agent may have left on this machine."""

import contextlib
from pathlib import Path


def agents_of(gdbserver: int) -> list[int]:
    """The agents that this gdbserver has started and that are still running, even after its own end."""
    found = []
    for link in Path("/proc").glob("[0-9]*/exe"):
        with contextlib.suppress(OSError):
            if link.readlink().name.startswith(f"pmp-agent-{gdbserver}-"):
                found.append(int(link.parent.name))
    return found


def uploads_of(gdbserver: int, *directories: "Path | str") -> list[Path]:
    return [path for directory in directories or ("/tmp", "/dev/shm") for path in Path(directory).glob(f"pmp-agent-{gdbserver}-*")]
