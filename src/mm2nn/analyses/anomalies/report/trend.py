"""The data of the report's trend, which trend.js draws."""

from typing import Any

import numpy as np

from mm2nn.analyses.anomalies.job import AnomaliesJob
from mm2nn.analyses.anomalies.runtime.model import signals_in
from mm2nn.analyses.anomalies.summary import AnomaliesSummary
from mm2nn.analyses.anomalies.train.calibration import Calibration
from mm2nn.common.text import titled
from mm2nn.ir.columns import Indices

MOST_POINTS, MOST_SIGNALS = 8_000, 8


def trend_of(
    job: AnomaliesJob, found: Calibration, summary: AnomaliesSummary, episodes: list[Indices]
) -> dict[str, Any]:
    """Of a long log, each point is the sample that scores highest in its stretch. The episodes' signals come first."""
    scores = np.where(found.is_changing, found.scores.clip(max=1), found.scores)
    step = len(scores) // MOST_POINTS + 1
    rows = np.pad(scores, (0, -len(scores) % step)).reshape(-1, step).argmax(axis=1) + np.arange(0, len(scores), step)
    named = (name for one in summary.episodes for name in signals_in(one.reason))
    signals, names = list(job.units), list(dict.fromkeys([*named, *job.units]))[:MOST_SIGNALS]
    series = {titled(name, job.units[name]): found.log.values[rows, signals.index(name)] for name in names}
    return {
        "times": [job.written(row) for row in rows.tolist()],
        "series": [
            [title, [float(f"{value:.5g}") for value in values]]
            for title, values in {"anomaly score": scores[rows], **series}.items()
        ],
        "episodes": [[int(one[0]) // step, int(one[-1]) // step] for one in episodes],
    }
