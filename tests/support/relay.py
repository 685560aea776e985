"""A loopback relay in front of a test's own S3 server, which can answer 503 or slow the answers down."""

import socket
import time
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

BUSY = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Relay(ThreadingTCPServer):
    daemon_threads, block_on_close = True, False

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.url = port, f"http://127.0.0.1:{self.server_address[1]}"
        # Requests that start with these bytes get a 503.
        self.refuses, self.refused = None, 0
        self.bytes_per_second = float("inf")
        Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Connection(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            Thread(target=self.answer, args=[upstream], daemon=True).start()
            while data := self.request.recv(2**16):
                if self.server.refuses is not None and data.startswith(self.server.refuses):
                    self.server.refused += 1
                    return self.request.sendall(BUSY)
                upstream.sendall(data)
        return None

    def answer(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(2**13):
                self.request.sendall(data)
                time.sleep(len(data) / self.server.bytes_per_second)
            self.request.shutdown(socket.SHUT_RDWR)
