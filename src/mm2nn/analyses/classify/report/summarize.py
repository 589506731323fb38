"""Works out the summary of a classifier of signals."""

from collections.abc import Iterator
from typing import Any

from mm2nn.analyses.classify.dataset import WindowSet
from mm2nn.analyses.classify.job import ClassifyJob
from mm2nn.analyses.classify.learners import WindowFit
from mm2nn.analyses.classify.report.verdict import describe_validation
from mm2nn.analyses.classify.summary import ClassifySummary
from mm2nn.analyses.classify.train.validation import Tested
from mm2nn.learning.confusion import Confusion
from mm2nn.results.result import provenance
from mm2nn.results.summary import Scores

TOLD = 5  # features


def summarize(job: ClassifyJob, found: WindowSet, fit: WindowFit, tested: Tested) -> ClassifySummary:
    """The summary of a classifier, without its novelty detector and fingerprint."""
    setup = found.setup
    words = setup.feature_words
    return ClassifySummary(
        **provenance("classify", job.folder, job.asked.seed, job.digest, found.intake),
        metric=job.metric,
        levels=list(found.windows.levels),
        balance=job.asked.balance,
        window=setup.windowing.length,
        hop=setup.windowing.hop,
        whole=setup.whole,
        stretched=setup.whole and not setup.span,
        rate=setup.windowing.rate if (setup.recipe.time or setup.recipe.rate) and not setup.columns else None,
        windows=len(found.windows),
        runs=len(found.runs),
        tested_on=describe_validation(job, "curve" if setup.whole else "run"),
        per_window=_scores(tested.confusion),
        per_run=_scores(tested.by_run().confusion),
        held_out=list(_score_held_out_levels(job, found, tested)),
        trace=list(fit.trace),
        telling=list(dict.fromkeys(words[name] for name in fit.telling))[:TOLD],
        **{"learner": job.asked.learner, **fit.facts},
    )


def _scores(confusion: Confusion) -> Scores:
    return Scores(**{name: one for name, one in confusion.scores().items() if name != "balanced_accuracy"})


def _score_held_out_levels(job: ClassifyJob, found: WindowSet, tested: Tested) -> Iterator[dict[str, Any]]:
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
