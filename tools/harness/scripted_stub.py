"""The server's side of the remote protocol, for stubs that are scripted in tests."""

import contextlib
import socket
import threading
from typing import Callable, Optional


def framed(payload: bytes, start: bytes = b"$") -> bytes:
    return b"%s%s#%02x" % (start, payload, sum(payload) % 256)


class ScriptedStub(contextlib.AbstractContextManager["ScriptedStub"]):
    """Serves one client on the loopback interface. `answer` gives the reply to a request, or None for no reply."""

    def __init__(self, answer: Optional[Callable[[str], Optional[str]]] = None) -> None:
        self.requests: list[str] = []
        self.acknowledges = True
        self.deaf = False  # To all but 0x03, as some stubs are while their target runs.
        self._answer = answer or self.answer
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def answer(self, request: str) -> Optional[str]:
        return ""

    def interrupted(self) -> None:
        pass

    def connected(self) -> None:
        pass

    def disconnected(self) -> None:
        pass

    def send(self, payload: str, start: bytes = b"$") -> None:
        self._client.sendall(framed(payload.encode("latin-1"), start))

    def _serve(self) -> None:
        with contextlib.suppress(OSError), self._listener.accept()[0] as self._client, self._client.makefile("rb") as stream:
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connected()
            while byte := stream.read(1):
                if byte == b"\x03":
                    self.requests.append("\x03")
                    self.interrupted()
                elif byte == b"$" and not self.deaf:
                    request = b"".join(iter(lambda: stream.read(1) or b"#", b"#")).decode("latin-1")
                    stream.read(2)
                    self.requests.append(request)
                    if self.acknowledges:
                        self._client.sendall(b"+")
                    if (reply := self._answer(request)) is not None:
                        self.send(reply)
                    self.acknowledges &= not (request == "QStartNoAckMode" and reply == "OK")
        self.disconnected()

    def wait_for_the_end(self) -> None:
        self._thread.join(60)
        assert not self._thread.is_alive()

    def __exit__(self, *_: object) -> None:
        with self._listener, contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)


class Client:
    """Enough of a client to read a QEMU."""

    def __init__(self, address: str) -> None:
        self.socket = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = self.socket.makefile("rb")
        # Connecting stops the machine, which QEMU 7 reports without being asked.
        if self.call("qC").startswith("T"):
            self.receive()

    def receive(self) -> str:
        packet = b"".join(iter(lambda: self._stream.read(1) or b"#", b"#"))
        self._stream.read(2)
        return packet.partition(b"$")[2].decode()

    def call(self, request: str) -> str:
        self.socket.sendall(framed(request.encode()))
        return self.receive()

    def call_all(self, *requests: str) -> list[str]:
        return [self.call(request) for request in requests]
