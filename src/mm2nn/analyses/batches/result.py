"""Reviews the batches of a job, and gathers the files."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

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
    rows = batches.reader.rows
    summary: dict[str, Any] = heading("batches", job.folder, job.seed, job.digest, None) | {
        "data_sha256": batches.reader.digest,
        "rows_read": rows["read"],
        "rows": 2 * rows["read"] - rows.total(),
        "left_out": {reason: count for reason, count in rows.items() if reason != "read"},
        "notes": list(batches.reader.notes),
        "grade": "good",
        "verdict": f"{review.anomalous.sum()} of {len(batches.names)} batches are anomalous.",
    }
    sheet, figures = _sheet(job, batches, review), dict[str, Any]()
    features = pd.DataFrame(batches.values, columns=[one.name for one in batches.layout.features], copy=False)
    files: dict[str, Content] = {
        "features.csv": partial(write_csv, pd.concat([sheet[["batch"]], features], axis=1)),
        **review.reference.files(),
    }
    # Further parts add to `summary`, `sheet`, `figures` and `files` here.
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
