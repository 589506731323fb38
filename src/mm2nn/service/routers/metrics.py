"""Figures for Prometheus."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from mm2nn.feedback.store import StoreError
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.meter import Requests
from mm2nn.service.model_health import assess_health
from mm2nn.service.traffic import WINDOW

LATEST = f"the latest {WINDOW:,} rows"
FEEDBACK = {
    "live_error": "The RMSE, or the share of wrong classes, on the latest measured rows.",
    "validated_error": "The same in validation.",
    "unlearned_rows": "Rows with feedback that this version has not learned.",
    "relearn": "1 if it is time to relearn.",
}


def router(catalogue: Catalogue, requests: Requests) -> APIRouter:
    routes = APIRouter(tags=["Monitoring"])

    @routes.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """Requests, rows outside the training range and each input's drift, in Prometheus's text format."""
        return Response(generate_latest(Figures(catalogue, requests)), media_type="text/plain; version=0.0.4")

    return routes


@dataclass
class Figures(Collector):
    catalogue: Catalogue
    requests: Requests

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
        for name, served in self.catalogue.models.items():
            with suppress(StoreError):
                now = assess_health(served, self.catalogue.source(name))
                values = now.live_error, now.validated_error, now.unlearned, now.advice == "relearn"
                for gauge, value in zip(gauges, values, strict=True):
                    if value is not None:
                        gauge.add_metric([name], value)
        yield from gauges
