"""Works out the summary of a review of batches."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.report import data_overview
from mm2nn.analyses.batches.runtime.norms import NO_PEERS
from mm2nn.analyses.batches.runtime.trajectory import Reason, in_words
from mm2nn.analyses.batches.summary import AnomalousBatch, BatchesSummary, Correlations, MarkedGroup, Sensitivity
from mm2nn.analyses.batches.train.review import Review
from mm2nn.analyses.batches.train.sensitivity import smallest_shifts
from mm2nn.results.result import provenance

MOST_LISTED, MOST_CORRELATIONS = 100, 8


def summarize(job: BatchesJob, batches: BatchSet, review: Review, correlations: pd.DataFrame) -> BatchesSummary:
    """The summary of a review, without the lab models and the forecasts."""
    scores, model = review.scores, review.model

    def described(row: int, reasons: list[Reason]) -> AnomalousBatch:
        return AnomalousBatch(batch=batches.names[row], score=round(float(scores[row]), 2), reason=in_words(reasons))

    def shifts(group: int) -> list[Sensitivity]:
        return [
            Sensitivity(sensor=name, unit=job.units[name], shift=shift, deviations=shift / scatter)
            for name, (shift, scatter) in smallest_shifts(batches, review, group).items()
        ]

    sizes = np.bincount(review.groups[review.groups != NO_PEERS], minlength=len(review.names)).tolist()
    return BatchesSummary(
        **provenance("batches", job.folder, job.seed, job.digest, batches.intake),
        batches=len(scores),
        features=len(batches.layout.features),
        tsfresh=job.tsfresh or None,
        detector=job.detector,
        false_alarms=job.false_alarms,
        anomalous=int(review.anomalous.sum()),
        too_few_peers=int((review.groups == NO_PEERS).sum()),
        anomalies=[described(row, review.reasons[row]) for row in review.worst[:MOST_LISTED]],
        runners_up=[described(row, reasons) for row, reasons in review.doubts.items()],
        flagged_share=review.anomalous[(review.groups != NO_PEERS) & ~batches.is_marked].mean(),
        warned_share=review.warned,
        later_alarms=review.later,
        smallest_shifts=shifts(int(np.argmax(sizes[: len(model.groups)]))),
        explained_variance=review.explained.round(4).tolist(),
        detectors=[{"detector": name, "flags": int((own > 1).sum())} for name, own in review.parts.items()],
        peer_groups=dict(zip(review.names, sizes, strict=True)),
        compared_by=job.compare,
        marked_groups=[
            MarkedGroup(
                name=name, anomalous=int(review.anomalous[review.groups == at].sum()), smallest_shifts=shifts(at)
            )
            for at, name in enumerate(review.names)
            if at >= len(model.groups)
        ],
        lone_marks=int((batches.is_marked & review.anomalous & (review.groups < len(model.groups))).sum()),
        clusters=list(_describe_clusters(review)),
        phases=data_overview.describe_phases(batches, model.units[""]),
        sensors=data_overview.describe_sensors(batches),
        flaws=data_overview.find_data_flaws(batches, review.fragments),
        lab_results=data_overview.describe_lab_results(job, batches),
        correlations={
            str(name): Correlations(
                tried=len(table),
                standing=int(table["stands"].sum()),
                strongest=table[table["stands"] == 1].head(MOST_CORRELATIONS).to_dict("records"),
            )
            for name, table in (correlations.groupby("result", sort=False) if len(correlations) else ())
        },
    )


def _describe_clusters(review: Review) -> Iterator[dict[str, Any]]:
    clusters, features = review.model.clusters, review.model.features
    centres = clusters.centres @ clusters.components
    for label in np.unique(review.clusters).tolist():
        marks = dict[str, str]()
        for place in np.argsort(-np.abs(centres[label]))[:30] if len(centres) > 1 else ():
            way = "high" if centres[label, place] > 0 else "low"
            marks.setdefault(features[place].sensor, f"{way} {features[place].name}")
        own = review.clusters == label
        yield {
            "cluster": label + 1,
            "batches": int(own.sum()),
            "anomalous": int(review.anomalous[own].sum()),
            "marked by": ", ".join(list(marks.values())[:3]),
        }
