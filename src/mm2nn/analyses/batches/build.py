"""Reviews the batches of a job, and gathers the files."""

from functools import partial

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.dataset import BatchSet, load_batches
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.report import data_overview
from mm2nn.analyses.batches.report.figures import draw_figures
from mm2nn.analyses.batches.report.summarize import summarize
from mm2nn.analyses.batches.report.verdict import write_verdict
from mm2nn.analyses.batches.runtime.model import FILE
from mm2nn.analyses.batches.runtime.trajectory import in_words
from mm2nn.analyses.batches.train.review import Review, review_batches
from mm2nn.common.parallel import one_thread
from mm2nn.common.serialization import dumps
from mm2nn.data import write_csv
from mm2nn.reporting.report import make_result
from mm2nn.results.result import Content, Result


def build_result(job: BatchesJob) -> Result:
    """Reviews the job's batches, adds the lab models and forecasts that it asks for, and makes the report."""
    with one_thread():
        batches = load_batches(job)
        review = review_batches(job, batches)
        correlations = data_overview.correlate_lab_results(job, batches, review.groups)
    sheet, drawn = _batch_table(batches, review), draw_figures(job, batches, review, correlations)
    features = pd.DataFrame(batches.values, columns=[one.name for one in batches.layout.features], copy=False)
    files: dict[str, Content] = {
        "batches.csv": partial(write_csv, sheet),
        "features.csv": partial(write_csv, pd.concat([sheet[["batch"]], features], axis=1)),
        **({"correlations.csv": partial(write_csv, correlations)} if len(correlations) else {}),
        FILE: dumps(review.model),
    }
    summary, of_lab = summarize(job, batches, review, correlations), list[str]()
    if job.metrics:
        from mm2nn.analyses.batches.quality.phase_snapshots import assess_quality  # the learners are slow to import

        lab = assess_quality(job, batches)
        summary.quality, drawn["quality"], of_lab = lab.facts, lab.figures, lab.headlines
        files |= lab.files
    if job.forecast:
        from mm2nn.analyses.batches.report.forecasts import evaluate_forecasts  # statsmodels is slow to import

        summary.forecasts, drawn["forecasts"] = evaluate_forecasts(job, batches)
    return make_result(summary, write_verdict(job, summary, of_lab), files, figures=drawn)


def _batch_table(batches: BatchSet, review: Review) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "batch": batches.names,
            "cluster": review.clusters + 1,
            "anomaly_score": review.scores.round(4),
            "anomalous": review.anomalous * 1,
            "reason": list(map(in_words, review.reasons)),
            "peers": np.array([*review.names, ""])[review.groups],
            **{f"score_{name}": scores.round(4) for name, scores in review.parts.items()},
        }
    )
