"""Reviews the batches of a job, and gathers the files."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mm2nn.analyses.batches import looking, telling
from mm2nn.analyses.batches.gathering import Batches, gathered
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.reviewing import Review, reviewed
from mm2nn.analyses.job import Content, Result, heading
from mm2nn.data import write_csv
from mm2nn.generators.pages import render


def result(job: BatchesJob) -> Result:
    with threadpool_limits(1):
        batches = gathered(job)
        review = reviewed(job, batches)
        correlations = looking.correlations(job, batches, review.groups)
    rows = batches.reader.rows
    summary: dict[str, Any] = heading("batches", job.folder, job.seed, job.digest, None) | {
        "data_sha256": batches.reader.digest,
        "rows_read": rows["read"],
        "rows": 2 * rows["read"] - rows.total(),
        "left_out": {reason: count for reason, count in rows.items() if reason != "read"},
        "notes": list(batches.reader.notes),
        **telling.facts(job, batches, review, correlations),
    }
    sheet, figures = _sheet(job, batches, review), telling.figures(job, batches, review, correlations)
    features = pd.DataFrame(batches.values, columns=[one.name for one in batches.layout.features], copy=False)
    files: dict[str, Content] = {
        "features.csv": partial(write_csv, pd.concat([sheet[["batch"]], features], axis=1)),
        **({"correlations.csv": partial(write_csv, correlations)} if len(correlations) else {}),
        **review.reference.files(),
    }
    # Further parts add to `summary`, `sheet`, `figures` and `files` here.
    if job.metrics:
        from mm2nn.analyses.batches.quality.moments import quality  # the learners are slow to import

        lab = quality(job, batches)
        summary["quality"], figures["quality"] = lab.facts, lab.figures
        summary["verdict"] += "".join(f"\n{headline}" for headline in lab.headlines)
        files |= lab.files
    if job.forecast:
        from mm2nn.analyses.batches.forecasts import forecasts  # statsmodels is slow to import

        found = forecasts(job, batches)
        summary["forecasts"], figures["forecasts"] = found.facts, found.charts
    files = {"batches.csv": partial(write_csv, sheet), **files}
    files["report.html"] = render("batches.html", summary=summary, figures=figures, files=list(files)).encode()
    return Result(summary, files, render("batches.txt", summary=summary))


def _sheet(job: BatchesJob, batches: Batches, review: Review) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "batch": batches.names,
            "cluster": review.clusters + 1,
            "anomaly_score": review.scores[job.detector].round(4),
            "anomalous": review.anomalous * 1,
            "reason": review.reasons,
            "peers": np.array([*review.reference.groups, ""])[review.groups],
            **{f"score_{name}": scores.round(4) for name, scores in review.scores.items()},
        }
    )
