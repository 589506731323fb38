"""The data of the report's trend, which trend.js draws."""

import numpy as np

from mm2nn.analyses.anomalies.job import AnomaliesJob
from mm2nn.analyses.anomalies.summary import AnomaliesSummary
from mm2nn.analyses.anomalies.train.calibration import Calibration
from mm2nn.common.text import titled
from mm2nn.ir.columns import Indices
from mm2nn.reporting.trend import MOST_SIGNALS, SCORE, Marks, trend_json

MOST_POINTS = 8_000


def trend_of(job: AnomaliesJob, found: Calibration, summary: AnomaliesSummary, episodes: list[Indices]) -> bytes:
    """The episodes' signals come first."""
    scores = np.where(found.is_changing, found.scores.clip(max=1), found.scores)
    named = (name for one in summary.episodes for name in one.signals)
    signals, names = list(job.units), list(dict.fromkeys([*named, *job.units]))[:MOST_SIGNALS]
    series = {titled(name, job.units[name]): found.log.values[:, signals.index(name)] for name in names}
    marks = [Marks([(int(one[0]), int(one[-1]))]) for one in episodes]
    return trend_json(len(scores), job.place, {SCORE: scores, **series}, marks, MOST_POINTS)
