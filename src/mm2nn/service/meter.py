"""Counts and times requests."""

from dataclasses import dataclass
from time import perf_counter

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKETS = (0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


class Requests:
    """Labels never hold a caller's own text, so that nobody can make them grow."""

    def __init__(self) -> None:
        labels = ("method", "route", "status")
        self.seconds = Histogram("mm2nn_request_seconds", "Time to answer.", labels, registry=None, buckets=BUCKETS)
        self._series: dict[tuple[str, str, int], Histogram] = {}

    def record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in METHODS else "other"
        key = method, getattr(scope.get("route"), "path", "none"), status
        if key not in self._series:
            self._series[key] = self.seconds.labels(*key)
        self._series[key].observe(seconds)


@dataclass
class Meter:
    app: ASGIApp
    requests: Requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, noting)
        finally:
            self.requests.record(scope, status, perf_counter() - started)
