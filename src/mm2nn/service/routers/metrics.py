"""Counts and times requests, and gives those figures and the models' to Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mm2nn.feedback.health import most_urgent
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.model_health import health_of
from mm2nn.service.results import scan_results
from mm2nn.service.traffic import WINDOW

BUCKETS = (0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
LATEST = f"the latest {WINDOW:,} rows"
FEEDBACK = {
    "live_error": "The RMSE, or the share of wrong classes, on the latest measured rows.",
    "validated_error": "The same in validation.",
    "unlearned_rows": "Rows with feedback that this version has not learned.",
    "relearn": "1 if it is time to relearn.",
}


class RequestMetrics:
    """A latency histogram by route. Labels never hold a caller's text, so nobody can make them grow."""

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
class MetricsMiddleware:
    """ASGI middleware that times each request."""

    app: ASGIApp
    requests: RequestMetrics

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


def router(catalogue: Catalogue, requests: RequestMetrics) -> APIRouter:
    """The route /metrics."""
    routes = APIRouter(tags=["Monitoring"])

    @routes.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """Requests, rows outside the training range and each input's drift, in Prometheus's text format."""
        return Response(generate_latest(ServiceCollector(catalogue, requests)), media_type="text/plain; version=0.0.4")

    return routes


@dataclass
class ServiceCollector(Collector):
    """Gathers the figures of all models at each scrape."""

    catalogue: Catalogue
    requests: RequestMetrics

    def collect(self) -> Iterator[Metric]:
        info = GaugeMetricFamily("mm2nn_model_info", "The version that serves.", labels=["model", "version"])
        broken = GaugeMetricFamily("mm2nn_model_broken", "1 if the file on disk does not load.", labels=["model"])
        loads = CounterMetricFamily("mm2nn_loads", "Attempts to load a model.", labels=["outcome"])
        rows = CounterMetricFamily("mm2nn_rows", "Rows scored.", labels=["model", "outcome"])
        outside = CounterMetricFamily("mm2nn_outside_range_rows", "Rows outside the training range.", labels=["model"])
        share = GaugeMetricFamily("mm2nn_outside_range_share", f"Their share of {LATEST}.", labels=["model"])
        drift = GaugeMetricFamily(
            "mm2nn_input_drift", f"Population stability index of {LATEST} against training.", labels=["model", "input"]
        )
        models, faults = self.catalogue.models, self.catalogue.faults
        for outcome, count in self.catalogue.loads.items():
            loads.add_metric([outcome], count)
        for name in {**models, **faults}:
            broken.add_metric([name], name in faults)
        for name, served in models.items():
            traffic = served.traffic
            info.add_metric([name, served.version], 1)
            for outcome, count in traffic.outcomes.items():
                rows.add_metric([name, outcome], count)
            if traffic.knows_range:
                outside.add_metric([name], traffic.outside)
            if (latest := traffic.outside_share()) is not None:
                share.add_metric([name], latest)
            for given, index in traffic.drifts().items():
                drift.add_metric([name, given], index)
        yield from (info, broken, loads, rows, outside, share, drift)
        yield from self._of_feedback()
        yield from self.requests.seconds.collect()

    def _of_feedback(self) -> Iterator[Metric]:
        gauges = [GaugeMetricFamily(f"mm2nn_{name}", meaning, labels=["model"]) for name, meaning in FEEDBACK.items()]
        readers = (name for name, one in scan_results(self.catalogue.folder).items() if one.reads_recordings)
        for name in dict.fromkeys([*self.catalogue.models, *readers]):
            if not isinstance(found := health_of(self.catalogue, name), str):
                now = most_urgent(found)
                values = now.live_error, now.validated_error, now.unlearned, now.advice == "relearn"
                for gauge, value in zip(gauges, values, strict=True):
                    if value is not None:
                        gauge.add_metric([name], value)
        yield from gauges
