"""Which batches are odd, and how far that can be trusted, in the engineer's words."""

from collections.abc import Iterator, Sequence

import numpy as np

from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.summary import BatchesSummary
from mm2nn.analyses.batches.train.review import Review
from mm2nn.common.text import counted, listed
from mm2nn.reporting.report import Verdict
from mm2nn.results.sharing import FEWEST_AVERAGED
from mm2nn.results.summary import KeyFigure

ENOUGH = 30  # batches


def write_verdict(
    job: BatchesJob, summary: BatchesSummary, review: Review, names: Sequence[str], of_lab: Sequence[str]
) -> Verdict:
    """Grades a review by how many batches it could judge. `of_lab` are the headlines of the lab results."""
    count, odd, unjudged = summary.batches, summary.anomalous, summary.too_few_peers
    by_chance = job.false_alarms * (count - unjudged)
    expected = f"about {by_chance:,.0f}" if by_chance >= 1 else "less than one"
    grade, trust = "good", f"Chance alone would flag {expected}, and quirks of the sensors may add a few"
    if count < ENOUGH:
        grade, trust = "rough", "With so few batches, only gross faults stand out"
    elif unjudged > count / 10:
        grade, trust = "rough", f"But {unjudged:,} have too few peers to be judged at all"
    found = f"{odd or 'none'} {'is' if odd < 2 else 'are'} anomalous"
    headline = f"The review is {'sound' if grade == 'good' else 'rough'}: of {count:,} batches, {found}."
    figures = (
        KeyFigure(
            "Batches", f"{count:,}", f"{unjudged:,} not judged: too few peers" if unjudged else "all were judged"
        ),
        KeyFigure("Anomalous", f"{odd:,}", f"by chance: {expected}"),
        KeyFigure("Sensors", f"{len(job.sensors):,}", f"in {counted(len(summary.phases), 'phase')}"),
        KeyFigure("Groups of peers", f"{len(summary.peer_groups):,}", f"by {job.compare_label or 'clustering'}"),
    )
    return Verdict(grade, (headline, f"{trust}.", *_remarks(job, summary, review, names), *of_lab), figures)


def _remarks(job: BatchesJob, summary: BatchesSummary, review: Review, names: Sequence[str]) -> Iterator[str]:
    for oddest in summary.anomalies[:1]:
        yield f"The oddest is {oddest.batch}: {oddest.reason.split('; ')[0]}."
    if job.detector != "pca" and len(others := np.flatnonzero((review.scores["pca"] > 1) & ~review.anomalous)):
        more = f" and {len(others) - 1:,} more" * (len(others) > 1)
        yield f"As a second opinion, `detector pca` flags {names[others[review.scores['pca'][others].argmax()]]}{more}."
    if not job.compare and (kinds := len(summary.peer_groups)) > 1:
        yield (
            f"The batches are of {kinds} kinds, and each is compared with its own kind. A lasting fault would "
            "pass for a kind too, so name the product or campaign with `compare by` if you can."
        )
    if few := [str(one["cluster"]) for one in summary.clusters if one["batches"] < FEWEST_AVERAGED]:
        yield (
            f"Only one or two batches are in cluster {listed(few, 'or')}, so the model's files show their features, "
            "roughly."
        )
    if flaws := summary.flaws:
        yield flaws[0] + " The report lists more flaws of the recording." * (len(flaws) > 1)
