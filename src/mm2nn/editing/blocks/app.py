"""`edit`: the editor's server. All its routes lie under a secret path, behind the service's guard."""

import logging
import mimetypes
import shutil
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from hmac import compare_digest
from pathlib import Path
from secrets import token_urlsafe
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Annotated, Any

import pandas as pd
import uvicorn
from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Body, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mm2nn.common.errors import Fault, InputError
from mm2nn.common.text import as_typed
from mm2nn.data import write_csv
from mm2nn.data.frames import Data, flattened
from mm2nn.editing.blocks.answers import Answers, describe_faults
from mm2nn.editing.blocks.block import Block
from mm2nn.editing.blocks.document import Document
from mm2nn.editing.blocks.palette import palette
from mm2nn.editing.checker import Checker
from mm2nn.editing.worker import Outcome, Worker
from mm2nn.editing.worker_process import Order
from mm2nn.language.source import MOST_BYTES
from mm2nn.reporting.rendering import read_source
from mm2nn.service.guard import AccessPolicy, Guard
from mm2nn.service.messages import error_reply, on_error
from mm2nn.service.server import GracefulServer, listen

HOST = "127.0.0.1"
HEADERS = {  # each page states the rest of its policy itself
    "Content-Security-Policy": "frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Text = Annotated[str, Body(embed=True, max_length=MOST_BYTES)]

log = logging.getLogger(__name__)


def create_app(checker: Checker, builder: Worker, reports: Path, secret: str) -> FastAPI:
    """The editor's server: its page, and the routes that check, save and build the model."""
    order = checker.order
    model, data = Path(order.model), None if order.data is None else Path(order.data)
    reports.mkdir()
    for kind, suffix in ("text/javascript", ".js"), ("text/css", ".css"), ("image/svg+xml", ".svg"):
        mimetypes.add_type(kind, suffix)  # Windows' registry may call them plain text, which a browser would not run
    handlers: dict[Any, Any] = dict.fromkeys((HTTPException, InputError, Exception), on_error)
    handlers |= dict.fromkeys((OSError, RequestValidationError), _on_refusal)
    app = FastAPI(openapi_url=None, exception_handlers=handlers)
    for router in (_file(model, data), _model(Answers(model, data), checker), _builds(builder, order, reports)):
        app.include_router(router, prefix=f"/{secret}")
    app.mount(f"/{secret}/reports", StaticFiles(directory=reports))
    app.mount(f"/{secret}", StaticFiles(packages=[("mm2nn.editing.blocks", "static")], html=True))
    app.add_middleware(Private, secret)
    app.add_middleware(Guard, AccessPolicy.of(HOST, None, ()))
    return app


@dataclass
class Private:
    """Middleware that serves only requests with the editor's secret, and adds its security headers."""

    app: ASGIApp
    secret: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] == "http" and not compare_digest(
            scope["path"][1:].partition("/")[0].encode(), self.secret.encode()
        ):
            refusal = HTTPException(403, "open the whole address that `mm2nn edit` printed")
            return await error_reply(scope, refusal)(scope, receive, send)
        return await self.app(scope, receive, send_with_headers)


def _file(model: Path, data: Path | None) -> APIRouter:
    router, one_writer = APIRouter(), Lock()
    command = as_typed("mm2nn", "build", str(model), *(["--data", str(data)] if data else []), "-o", "out")

    @router.get("/page.css")
    def look() -> Response:
        return Response(read_source("page.css"), media_type="text/css")

    @router.get("/open")
    def open_() -> dict[str, Any]:
        document = Document.at(model)
        file = {"name": model.name, "text": document.text, "revision": document.revision, "command": command}
        return {"file": file, "palette": palette()}

    @router.post("/save")
    def save(text: Text, revision: Annotated[str, Body()]) -> dict[str, str]:
        with one_writer:
            document, remark = Document.at(model).saved(text, revision)
        return {"revision": document.revision, "remark": remark}

    return router


def _model(answers: Answers, checker: Checker) -> APIRouter:
    router, one_reader = APIRouter(), CapacityLimiter(1)

    async def aside(answer: Callable[..., Any], *given: object) -> Any:
        """Large data takes long to read, and Ctrl-C must not wait for that."""
        return await to_thread.run_sync(answer, *given, abandon_on_cancel=True, limiter=one_reader)

    @router.post("/blocks")
    def blocks(text: Text) -> Any:
        return answers.blocks(text)

    @router.post("/text")
    def text(root: Annotated[Block, Body(embed=True)]) -> Any:
        return answers.text(root)

    @router.post("/offers")
    async def offers(text: Text) -> Any:
        return await aside(answers.offers, text)

    @router.post("/rename")
    async def rename(root: Block, id: Annotated[str, Body()], used: dict[str, str]) -> Any:
        return await aside(answers.renamed, root, id, used)

    @router.post("/check")
    async def check(text: Text, data: Annotated[bool, Body()] = True) -> Any:
        verdict = await (checker.with_data if data else checker.at_once)(text)
        state = {"results": verdict.results, "unchecked": verdict.unchecked, "isPending": verdict.is_pending}
        return {"faults": describe_faults([*verdict.faults, *verdict.earlier]), **state}

    @router.post("/owl")
    async def owl(text: Text) -> Any:
        return await aside(answers.owl, text)

    return router


def _builds(builder: Worker, order: Order, reports: Path) -> APIRouter:
    router, latest = APIRouter(), dict[str, Any]()  # for a page that is opened later

    @router.post("/build")
    def start(text: Text, expected: Annotated[tuple[str, ...], Body()] = ()) -> Any:
        if builder.outcome.is_running:
            builder.stop()
        shutil.rmtree(reports, ignore_errors=True)
        latest.update(text=text, expected=expected, started=time.time())
        return _state(builder.start(replace(order, text=text, output=str(reports)))) | latest

    @router.post("/stop")
    def stop() -> Any:
        builder.stop()
        return _state(builder.outcome)

    @router.get("/build")
    def progress() -> Any:
        return _state(builder.outcome) | latest

    return router


def _state(build: Outcome) -> dict[str, Any]:
    is_running = build.is_running  # first, so that all is there once it is false
    faults = [Fault("the build broke off; the terminal says why")] if build.broke_off else build.faults
    return {"isRunning": is_running, "reports": build.results, "faults": describe_faults(faults)}


async def _on_refusal(request: Request, error: OSError | RequestValidationError) -> Response:
    said = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error.errors()[0]["msg"]
    return await on_error(request, InputError(said))


def edit(model: Path | str, data: Data | None = None, *, port: int = 0, browser: bool = True) -> None:
    """Serves the block editor for a model file, which need not exist yet. Port 0 takes a free one."""
    path, secret = Path(model), token_urlsafe(24)
    if path.suffix.lower() != ".mfg":
        raise InputError(f"the editor takes a model file, whose name ends in .mfg; {path} does not")
    Document.at(path).text  # noqa: B018  refuses what is no text
    with listen(HOST, port) as listener, TemporaryDirectory(prefix="mm2nn-edit-") as folder:
        scratch, address = Path(folder), f"http://{HOST}:{listener.getsockname()[1]}/{secret}/"
        if isinstance(data, pd.DataFrame):  # checks and builds run in other processes
            write_csv(flattened(data)[0], data := scratch / "DataFrame.csv")
        checker, builder = Checker(Order(".", str(path), None if data is None else str(data)), Worker()), Worker()
        app = create_app(checker, builder, scratch / "reports", secret)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=1)
        with suppress(KeyboardInterrupt), checker.worker, builder:
            checker.worker.start(checker.order)  # it loads while the browser does
            log.info("Editing %s at %s\nPress Ctrl-C to end.", path, address)
            if browser:
                _open(address, scratch / "open.html")
            GracefulServer(config).run([listener])


def _open(address: str, page: Path) -> None:
    """Through a private file, since other users can read a browser's command line."""
    page.write_text(
        f'<!DOCTYPE html><meta http-equiv="refresh" content="0; url={address}"><title>mm2nn</title>', "utf-8"
    )
    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
