"""Puts the catalogue, the guard and the routers together, and runs them until a signal ends that."""

import asyncio
import gc
import logging
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError
from mm2nn.service.browser import handle_error
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.examples import add_examples
from mm2nn.service.guard import AccessPolicy, Guard
from mm2nn.service.ledger import Ledger
from mm2nn.service.queueing import Queueing
from mm2nn.service.results import scan_results
from mm2nn.service.routers import (
    downloads,
    explanations,
    feedback,
    inference,
    live,
    metrics,
    openscoring,
    pages,
    recordings,
)
from mm2nn.service.routers.metrics import MetricsMiddleware, RequestMetrics
from mm2nn.service.routers.openscoring.evaluation import SingleRowFastPath
from mm2nn.service.server import create_server, listen

ROUTERS = (openscoring, inference, explanations, pages, recordings, downloads, live)
SCAN_SECONDS = 0.5
DIGEST_EVERY = 10  # scans; it only frees the waiting rows, since whoever asks for the drift digests them first
DESCRIPTION = "Scores rows with the models of a folder. `GET /openscoring/model/{id}` lists a model's inputs."

log = logging.getLogger(__name__)


def create_app(
    folder: Path | str, *, host: str = "127.0.0.1", token: str | None = None, allowed_hosts: Iterable[str] = ()
) -> FastAPI:
    """The service as an ASGI application, for a server that listens on `host`."""
    policy = AccessPolicy.of(host, token, allowed_hosts)
    catalogue, requests = Catalogue(Path(folder)), RequestMetrics()
    catalogue.scan()
    ledger = Ledger(catalogue)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        keeper = asyncio.create_task(_keep_current(catalogue, ledger))
        yield
        keeper.cancel()
        ledger.flush()

    app = FastAPIOffline(
        title="mm2nn",
        version=version("mm2nn"),
        description=DESCRIPTION,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # the meter does that
        redirect_slashes=False,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys((HTTPException, InputError, OSError, Exception), handle_error),
    )
    for each in ROUTERS:
        app.include_router(each.router(catalogue))
    app.include_router(feedback.router(catalogue, ledger))
    app.include_router(metrics.router(catalogue, requests))
    app.add_middleware(SingleRowFastPath, catalogue)
    app.add_middleware(Queueing)
    app.add_middleware(Guard, policy)
    app.add_middleware(MetricsMiddleware, requests)
    description = app.openapi()
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    app.openapi = lambda: add_examples(description, catalogue.models)  # type: ignore[method-assign]
    return app


def serve(
    folder: Path | str,
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
) -> None:
    """Serves the result folders and .pmml files in `folder` until interrupted. Port 0 takes a free one."""
    app = create_app(folder, host=host, token=token, allowed_hosts=allowed_hosts)
    listener = listen(host, port)
    sys.setswitchinterval(0.001)  # how long a batch in a thread may keep other requests waiting
    gc.freeze()
    for name, one in scan_results(Path(folder).resolve()).items():
        if one.summary.kind and one.scores != "rows":  # the catalogue has told of those
            use = "scores recordings" if one.reads_recordings else "has a report to show"
            log.info("%s: a result of %s, which %s", name, one.summary.kind, use)
    log.info("Serving %s at http://%s:%d", folder, f"[{host}]" if ":" in host else host, listener.getsockname()[1])
    with listener, suppress(KeyboardInterrupt), ExitStack() as at_end:
        of_scoring = logging.getLogger("mm2nn.scoring")  # what is found in an upload goes to the caller
        at_end.callback(of_scoring.setLevel, of_scoring.level)
        of_scoring.setLevel(logging.WARNING)
        create_server(app).run([listener])


async def _keep_current(catalogue: Catalogue, ledger: Ledger) -> None:
    for scan in count(1):
        await asyncio.sleep(SCAN_SECONDS)
        try:
            await asyncio.to_thread(catalogue.scan)
            await asyncio.to_thread(ledger.flush)
            for served in catalogue.models.values() if scan % DIGEST_EVERY == 0 else ():
                await asyncio.to_thread(served.traffic.digest)
        except Exception:
            log.exception("Could not look through %s; its models go on serving", catalogue.folder)
