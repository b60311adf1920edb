"""A loopback proxy in front of a stub, which can delay, split, damage, stall and drop what passes."""

import contextlib
import queue
import socket
import threading
import time
from typing import Callable


class Proxy(contextlib.AbstractContextManager["Proxy"]):
    def __init__(self, upstream: str, round_trip: float = 0, piece: int = 1 << 20) -> None:
        self._upstream = ("127.0.0.1", int(upstream.rpartition(":")[2]))
        self._delay = round_trip / 2
        self._piece = piece
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.requests = bytearray()
        self.stalled = False
        self.change_reply: Callable[[bytes], bytes] = lambda data: data
        self.pass_request: Callable[[bytes], bool] = lambda data: True
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(self._upstream)
                self._sockets += [client, server]
                for source, sink in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    waiting: "queue.SimpleQueue[tuple[float, bytes]]" = queue.SimpleQueue()
                    threading.Thread(target=self._read, args=(source, waiting, source is client), daemon=True).start()
                    threading.Thread(target=self._write, args=(sink, waiting), daemon=True).start()

    def _read(self, source: socket.socket, waiting: "queue.SimpleQueue[tuple[float, bytes]]", from_client: bool) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if from_client:
                    self.requests += data
                if not self.stalled and (not from_client or self.pass_request(data)):
                    waiting.put((time.monotonic() + self._delay, data if from_client else self.change_reply(data)))
        waiting.put((0, b""))

    def _write(self, sink: socket.socket, waiting: "queue.SimpleQueue[tuple[float, bytes]]") -> None:
        with contextlib.suppress(OSError):
            while (item := waiting.get())[1]:
                if (wait := item[0] - time.monotonic()) > 0:
                    time.sleep(wait)
                for start in range(0, len(item[1]), self._piece):
                    sink.sendall(item[1][start:start + self._piece])
            sink.shutdown(socket.SHUT_RDWR)

    def drop(self) -> None:
        while self._sockets:
            with self._sockets.pop() as connection, contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_: object) -> None:
        with self._listener, contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self.drop()
