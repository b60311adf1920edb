"""Copies its input to its output like a slow link with a small buffer, so that the writer often has to wait."""

import fcntl
import os
import time

if __name__ == "__main__":
    fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 32 << 10)
    while data := os.read(0, 4096):
        os.write(1, data)
        time.sleep(0.002)
