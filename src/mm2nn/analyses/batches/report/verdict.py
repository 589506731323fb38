"""Which batches are odd, and how far that can be trusted, in the engineer's words."""

from collections.abc import Iterator, Sequence

from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.summary import BatchesSummary, Sensitivity
from mm2nn.analyses.batches.train.norms import FEWEST_TO_CENTRE, FEWEST_TO_SCALE
from mm2nn.common.text import amount, counted, listed
from mm2nn.reporting.alarms import drifts, grade_alarms, percent
from mm2nn.reporting.report import Verdict
from mm2nn.results.sharing import FEWEST_AVERAGED
from mm2nn.results.summary import KeyFigure

ENOUGH, MOST_NAMED = 30, 5  # batches; peer groups


def write_verdict(job: BatchesJob, summary: BatchesSummary, of_lab: Sequence[str]) -> Verdict:
    """Grades a review by how often it alarms and what it could see. `of_lab` are the headlines of the lab results."""
    count, odd, unjudged = summary.batches, summary.anomalous, summary.too_few_peers
    typical = _typical(summary.smallest_shifts)
    flagged, asked = percent(summary.flagged_share), percent(job.false_alarms)
    grade, amiss = grade_alarms(summary.flagged_share, job.false_alarms, count - unjudged, 0)
    has_marks = bool(summary.marked_groups or summary.lone_marks)
    each = "Each unmarked batch" if has_marks else "Each batch"
    trust = f"{each} was judged without itself, and {flagged} were flagged where chance would give {asked}."
    if amiss:
        grade, amiss = "fair" if grade == "fair" else "rough", "needs a look"
        trust += " If those are real faults, leave them out with `where`. If not, expect as many false alarms."
    elif count < ENOUGH:
        grade, amiss, trust = "rough", "is coarse", "With so few batches, only gross faults stand out."
    elif unjudged > count / 10:
        grade, amiss, trust = "rough", "has gaps", f"{unjudged:,} batches have too few peers to be judged at all."
    elif drifts(summary.later_alarms, job.false_alarms):
        grade, amiss = "fair", "may not last"
        trust += (
            f" But the process drifts: by the first half of them, {percent(summary.later_alarms)} of the rest are odd."
        )
    elif typical:
        grade, amiss = grade_alarms(0, job.false_alarms, count, typical.deviations)
    found = f"{odd or 'none'} {'is' if odd < 2 else 'are'} anomalous"
    sentences = [
        f"Of {count:,} batches, {found}.",
        f"The grade is that of the check, which {amiss or 'is sound'}. {trust}",
    ]
    sentences += [f"The oddest is {one.batch}: {one.reason.split('; ')[0]}." for one in summary.anomalies[:1]]
    origin = f"by {job.compare_label or 'clustering'}"
    if marked := len(summary.marked_groups):
        origin = f"{len(summary.peer_groups) - marked:,} {origin}, {marked:,} from your marks"
    figures = [
        KeyFigure(
            "Batches", f"{count:,}", f"{unjudged:,} not judged: too few peers" if unjudged else "all were judged"
        ),
        KeyFigure("Anomalous", f"{odd:,}", f"{flagged}{' of the unmarked' * has_marks}; by chance, {asked}"),
        KeyFigure("Groups of peers", f"{len(summary.peer_groups):,}", origin),
    ]
    if typical:
        size = amount(typical.deviations, digits=2)
        sentences.append(f"It {_would_notice(typical)}.")
        figures.insert(2, KeyFigure("Smallest shift it would see", size, "standard deviations, typically"))
    return Verdict(grade, (*sentences, *_tell_marks(summary), *_remarks(job, summary), *of_lab), figures)


def _tell_marks(summary: BatchesSummary) -> Iterator[str]:
    """What has become of the batches that were marked as normal."""
    for group in summary.marked_groups:
        told = [f'{summary.peer_groups[group.name]:,} marked batches are the peer group "{group.name}".']
        if typical := _typical(group.smallest_shifts):
            told.append(f"There it {_would_notice(typical)}. A fault that looks like these batches passes too.")
        if odd := group.anomalous:
            told.append(f"Judged by the others alone, {odd:,} of them would alarm. If new ones do, mark those too.")
        yield " ".join(told)
    if lone := summary.lone_marks:
        yield (
            f"{counted(lone, 'marked batch')} {'stays' if lone == 1 else 'stay'} anomalous, since a peer group "
            f"needs {FEWEST_TO_CENTRE} that are odd in the same way."
        )


def _typical(shifts: Sequence[Sensitivity]) -> Sensitivity | None:
    return sorted(shifts, key=lambda one: one.deviations)[(len(shifts) - 1) // 2] if shifts else None


def _would_notice(least: Sensitivity) -> str:
    size, shift = amount(least.deviations, digits=2), amount(least.shift, least.unit, 2)
    return f"would notice a lasting shift only from about {size} standard deviations: {shift} in {least.sensor}"


def _remarks(job: BatchesJob, summary: BatchesSummary) -> Iterator[str]:
    if summary.warned_share > 1.3 * summary.flagged_share + 2 * job.false_alarms:
        yield f"While they ran, up to {percent(summary.warned_share)} of these batches would have been warned of."
    if not job.compare and (kinds := len(summary.peer_groups) - len(summary.marked_groups)) > 1:
        yield (
            f"The batches are of {kinds} kinds, and each is compared with its own kind. A lasting fault would "
            "pass for a kind too, so name the product or campaign with `compare by` if you can."
        )
    if small := [name for name, size in summary.peer_groups.items() if size < FEWEST_TO_SCALE < summary.batches]:
        yield (
            f"With under {FEWEST_TO_SCALE} batches, the limits of {listed(small, most=MOST_NAMED)} are rough: "
            "expect more false alarms there, and more missed faults."
        )
    if few := [str(one["cluster"]) for one in summary.clusters if one["batches"] < FEWEST_AVERAGED]:
        yield (
            f"Cluster {listed(few, 'or')} has only one or two batches, so their figures can be read from the model's "
            "files. Mind that if you share those."
        )
    if flaws := summary.flaws:
        yield flaws[0] + " The report lists more flaws of the recording." * (len(flaws) > 1)
