"""Uvicorn's server, with the limits on connections that it lacks: it would wait for a caller for ever."""

import errno
import logging
import os
import signal
import socket
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from time import monotonic
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from mm2nn.common.errors import InputError

MOST_CONNECTIONS, WANTED_FILES = 1_000, 4_096
STRIDE = 64_000  # bytes: the longest head, and the least that a caller must send or read within the patience
PATIENCE_SECONDS, PATIENCE_AT_STOP = 20.0, 1.0
LOOK_SECONDS = 0.5
STOP_SECONDS = 5  # Docker kills after ten


def listen(host: str, port: int) -> socket.socket:
    """Opens the socket, or says why it can't."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        in_use = "another program has it, perhaps an earlier mm2nn; end that, or choose another with --port"
        cause = in_use if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(f"can't listen on {host}, port {port}: {cause}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class GracefulServer(uvicorn.Server):
    """Uvicorn's server, which also ends in good order on SIGHUP."""

    @contextmanager
    def capture_signals(self) -> Generator[None]:
        """Where a closed terminal would interrupt the program, it ends the server as Ctrl-C does."""
        with super().capture_signals(), ExitStack() as undo:
            with suppress(AttributeError, ValueError):  # on Windows, or in a thread
                if callable(before := signal.getsignal(signal.SIGHUP)):
                    signal.signal(signal.SIGHUP, self.handle_exit)
                    undo.callback(signal.signal, signal.SIGHUP, before)
            yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logging.getLogger("uvicorn.error").setLevel(logging.CRITICAL)  # a request that is cut short is no fault
        await super().shutdown(sockets)


class _PunctualServer(GracefulServer):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A thread can't be interrupted, and Python would wait for it. All that was acknowledged is stored by now."""
        await super().shutdown(sockets)
        if self.server_state.tasks and signal.SIGTERM in self._captured_signals:
            os._exit(0)


def create_server(app: ASGIApp) -> GracefulServer:
    """A server that holds the limits."""
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        limit_concurrency=min(MOST_CONNECTIONS, _allow_open_files() // 2) + 1,  # the first that is too many
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    return _PunctualServer(config)


def _allow_open_files() -> int:
    """Raises the process's limit as far as is needed and allowed, and returns it."""
    if sys.platform == "win32":  # which has none for sockets
        return WANTED_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, WANTED_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted


class Connection(HttpToolsProtocol):
    """Is dropped when its caller keeps it waiting, and answers a caller who has closed only its sending side."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._patience = PATIENCE_SECONDS
        self._note_progress()
        self._timer = self.loop.call_later(LOOK_SECONDS, self._look)
        if self.limit_concurrency and len(self.connections) >= self.limit_concurrency:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)
        if self._received > STRIDE and not self.transport.is_closing():  # as much of a body would have been progress
            self.send_400_response(f"The request's headers are over the limit of {STRIDE // 1000} kB.")

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        if self._received >= STRIDE:
            self._note_progress()

    def on_headers_complete(self) -> None:
        self._note_progress()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        self._note_progress()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._note_progress()
        super().resume_writing()

    def eof_received(self) -> bool:  # type: ignore[override]
        """Stays open if a whole request has yet to be answered."""
        if self._is_idle() or self.cycle.more_body:
            return False
        self.cycle.keep_alive = False
        return True

    def shutdown(self) -> None:
        self._patience = min(self._patience, PATIENCE_AT_STOP)
        self.loop.call_later(STOP_SECONDS, self._drop)
        super().shutdown()

    def _note_progress(self) -> None:
        self._since, self._received = monotonic(), 0

    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _awaits_caller(self) -> bool:
        """False while a request is queued or worked on."""
        if self._is_idle() or self.transport.get_write_buffer_size():
            return True
        return self.cycle.more_body and not (self.flow.read_paused or self.cycle.waiting_for_100_continue)

    def _look(self) -> None:
        if not self._awaits_caller():
            self._note_progress()
        if monotonic() - self._since > self._patience:
            self._drop()
        else:
            self._timer = self.loop.call_later(LOOK_SECONDS, self._look)

    def _make_room(self) -> None:
        """The caller who has been silent for longest gives way. If all are being served, uvicorn answers 503."""
        others = (one for one in self.connections if isinstance(one, Connection) and one is not self)
        if silent := min(filter(Connection._awaits_caller, others), key=lambda one: one._since, default=None):
            silent._drop()

    def _drop(self) -> None:
        if self in self.connections:
            self.connections.discard(self)
            self.transport.abort()
