"""A socket to listen on, and a server that ends in good order on each signal."""

import errno
import signal
import socket
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress

import uvicorn

from mm2nn.common.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        in_use = "another program has it, perhaps an earlier mm2nn; end that, or choose another with --port"
        cause = in_use if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(f"can't listen on {host}, port {port}: {cause}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        """Where a closed terminal would interrupt the program, it ends the server as Ctrl-C does."""
        with super().capture_signals(), ExitStack() as undo:
            with suppress(AttributeError, ValueError):  # on Windows, or in a thread
                if callable(before := signal.getsignal(signal.SIGHUP)):
                    signal.signal(signal.SIGHUP, self.handle_exit)
                    undo.callback(signal.signal, signal.SIGHUP, before)
            yield
