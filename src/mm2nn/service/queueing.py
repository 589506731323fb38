"""Makes batches take turns, so that memory does not grow with the number of callers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mm2nn.service.messages import MEGABYTE, SMALL_BODY
from mm2nn.service.server import MOST_CONNECTIONS, STRIDE

LARGE_BODY = MEGABYTE
MOST_WAITING, LONGEST_WAIT = 32, 120.0  # large bodies; seconds
BEST_PACKING = 1032  # the most that deflate shrinks anything
RETRY = {"Retry-After": "10"}


class Lane:
    """The queue for bodies of one size.

    A request needs a place while its body and reply are in memory, and a turn while it is scored, which takes many
    times as much. So a slow line holds a place, but never a turn.
    """

    def __init__(self, turns: int, places: int, most_waiting: int) -> None:
        self.turn, self._places = asyncio.Semaphore(turns), asyncio.Semaphore(places)
        self._free = places + most_waiting

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        busy = HTTPException(503, "too many batches are waiting, and nothing was done; send this one again", RETRY)
        if not self._free:
            raise busy
        self._free -= 1
        try:
            try:
                await asyncio.wait_for(self._places.acquire(), LONGEST_WAIT)
            except TimeoutError:
                raise busy from None
            try:
                yield
            finally:
                self._places.release()
        finally:
            self._free += 1


class Queueing:
    """ASGI middleware that leaves a body unread until it has a place, and holds back its end until it has a turn."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._medium = Lane(turns=4, places=32, most_waiting=MOST_CONNECTIONS)
        self._large = Lane(turns=1, places=4, most_waiting=MOST_WAITING)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = dict(scope["headers"])
        declared = int(length) if (length := headers.get(b"content-length", b"")).strip().isdigit() else 0
        growth = 1 if headers.get(b"content-encoding", b"identity").lower() == b"identity" else BEST_PACKING
        if 0 < declared * growth <= SMALL_BODY:
            return await self.app(scope, receive, send)
        size, lane = 0, None

        async def take_place() -> None:
            """A body of no stated length changes lanes as it grows."""
            nonlocal lane
            if (needed := self._lane_for(max(size, declared) * growth)) and needed is not lane:
                await place.aclose()
                await place.enter_async_context((lane := needed).place())

        async def receive_in_turn() -> Message:
            nonlocal size
            await take_place()
            if (message := await receive())["type"] == "http.request":
                size += len(message.get("body", b""))
                await take_place()
                if lane and not message.get("more_body"):
                    await turn.enter_async_context(lane.turn)
            return message

        async def send_in_strides(message: Message) -> None:
            """Each waits until the caller has read the one before, so the reply keeps its place until it is gone."""
            await turn.aclose()
            body = message.get("body", b"")
            starts = range(0, len(body), STRIDE)
            for start in starts[:-1]:
                await send({**message, "body": body[start : start + STRIDE], "more_body": True})
            await send({**message, "body": body[starts[-1] :]} if starts else message)

        async with AsyncExitStack() as place, AsyncExitStack() as turn:
            return await self.app(scope, receive_in_turn, send_in_strides)

    def _lane_for(self, size: int) -> Lane | None:
        return self._large if size > LARGE_BODY else self._medium if size > SMALL_BODY else None
