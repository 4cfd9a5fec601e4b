"""gunicorn's threaded worker, cheaper for each request and proof against silent clients."""

import select
import socket
import time
from contextlib import suppress
from typing import Any

from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

READ_PATIENCE = 10  # seconds for a request's headers and body together
STAY = 1000  # milliseconds for the next request


class WebWorker(ThreadWorker):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.read_deadlines: dict[socket.socket, float] = {}

    def handle(self, connection: Any) -> object:
        """In a thread: one request, and those that soon follow it."""
        # A second handle on the connection, which is ours to close and lies beneath any TLS.
        with socket.socket(fileno=socket.dup(connection.sock.fileno())) as client:
            (more := select.poll()).register(client, select.POLLIN)
            try:
                while True:
                    self.read_deadlines[client] = time.monotonic() + READ_PATIENCE
                    stays_open = super().handle(connection)
                    if not (stays_open is True and self.can_stay(connection) and more.poll(STAY)):
                        break
            finally:
                del self.read_deadlines[client]
            if not stays_open:
                # Or else the loop that accepts connections would wait 2 s for it to hang up.
                close_graceful(client.dup())
                _stop_reading(client)
            return stays_open

    def can_stay(self, connection: Any) -> bool:
        """Handing a connection to the main thread and back costs more than its request."""
        has_spare_threads = len(self.read_deadlines) < self.cfg.threads / 2
        return self.alive and has_spare_threads and not connection.parser.unreader.buf.getvalue()

    def notify(self) -> None:
        """Called at least once a second."""
        super().notify()
        for client, deadline in self.read_deadlines.copy().items():
            if time.monotonic() > deadline:
                _stop_reading(client)


def _stop_reading(client: socket.socket) -> None:
    """Whoever waits for more of the request finds its end, and can still answer."""
    with suppress(OSError):
        client.shutdown(socket.SHUT_RD)
