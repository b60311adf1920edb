"""A real ssh server on the loopback interface."""

import contextlib
import getpass
import os
import subprocess
from pathlib import Path
from typing import Iterator

from harness.processes import Process, free_port


@contextlib.contextmanager
def ssh_server(folder: Path) -> Iterator[tuple[str, str]]:
    """Gives its address, and a client that has the key and reads none of the user's own files."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    port = free_port()
    settings = (f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={folder}/user.pub", "StrictModes=no", "PidFile=none",
                "PasswordAuthentication=no", "KbdInteractiveAuthentication=no", "UsePAM=yes", "AllowTcpForwarding=no",
                # The client shares the profiled program's CPUs here, and the default exchange would take much of them.
                "KexAlgorithms=curve25519-sha256")
    (folder / "known").write_text(f"[127.0.0.1]:{port} " + (folder / "host.pub").read_text())
    options = [word for setting in settings for word in ("-o", setting)]
    with Process("/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", "-h", folder / "host", *options, merge_errors=True) as server:
        server.line_with("Server listening")
        client = f"ssh -F none -i {folder}/user -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes -o UserKnownHostsFile={folder}/known"
        yield f"ssh://{getpass.getuser()}@127.0.0.1:{port}", client
