"""Takes single rows past FastAPI's routing, which would take longer than scoring them."""

import asyncio
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from mm2nn.common.errors import InputError
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.messages import error_reply, read_body
from mm2nn.service.routers.openscoring.evaluation import score_row

PREFIX = "/openscoring/model"
ROUTE = Route(f"{PREFIX}/{{id}}", score_row)  # names these requests in the metrics


@dataclass
class Shortcut:
    """Answers as the route `score_a_row` does, which documents the request and takes those for an unknown model."""

    app: ASGIApp
    catalogue: Catalogue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        folder, _, name = scope.get("path", "").rpartition("/")
        if folder != PREFIX or scope.get("method") != "POST" or not (served := self.catalogue.models.get(name)):
            return await self.app(scope, receive, send)
        scope["route"] = ROUTE
        try:
            response = await served.run(score_row, await read_body(Request(scope, receive)))
        except (HTTPException, InputError) as error:
            response = error_reply(scope, error)
        await asyncio.sleep(0)  # waiting rows are scored first, while the model is in the processor's cache
        return await response(scope, receive, send)
