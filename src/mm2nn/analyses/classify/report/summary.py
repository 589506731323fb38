"""What summary.json holds for a classifier of signals."""

from collections.abc import Iterator
from typing import Any

from mm2nn.analyses.classify.dataset import WindowSet
from mm2nn.analyses.classify.job import ClassifyJob
from mm2nn.analyses.classify.learners import WindowFit
from mm2nn.analyses.classify.report.verdict import tested_on, verdict
from mm2nn.analyses.classify.train.validation import Tested
from mm2nn.learning.confusion import Confusion
from mm2nn.results.result import heading


def summary(job: ClassifyJob, found: WindowSet, fit: WindowFit, tested: Tested) -> dict[str, Any]:
    return heading("classify", job.folder, job.asked.seed, job.digest, found.intake) | {
        **verdict(job, found, tested),
        "metric": job.metric,
        "levels": list(found.windows.levels),
        "learner": job.asked.learner,
        "balance": job.asked.balance,
        "window": job.window,
        "hop": job.hop,
        "rate": found.setup.windowing.rate,
        "windows": len(found.windows),
        "runs": len(found.runs),
        "tested_on": tested_on(job),
        "per_window": _figures(tested.confusion),
        "per_run": _figures(tested.by_run().confusion),
        "held_out": list(_each_held(job, found, tested)),
        "trace": list(fit.trace),
        **fit.facts,
    }


def _figures(confusion: Confusion) -> dict[str, Any]:
    by_class = {name: getattr(confusion, name).tolist() for name in ("precision", "recall", "f1")}
    whole = {"accuracy": confusion.accuracy, "macro_f1": confusion.macro_f1}
    return {"confusion": confusion.counts.tolist(), **by_class, **whole}


def _each_held(job: ClassifyJob, found: WindowSet, tested: Tested) -> Iterator[dict[str, Any]]:
    held = found.runs["held"].to_numpy()[tested.runs]
    for level in dict.fromkeys(held) if job.held else ():
        own = tested.only(held == level)
        runs = own.by_run().confusion
        yield {
            "held out": level,
            "runs": int(runs.counts.sum()),
            "right": int(runs.counts.trace()),
            "mean F1 per window": round(own.confusion.macro_f1, 2),
        }
