"""What a new version achieved and what became of it, in words."""

from collections.abc import Iterator

from mm2nn.common.text import amount, counted, listed
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.update import STRATEGIES
from mm2nn.pipeline.intervals import Interval
from mm2nn.relearning.scorecard import Scorecard, TaskPredictions
from mm2nn.reporting.report import format_r2
from mm2nn.results.summary import KeyFigure, Learning

MOST_NEWS = 6


def verdict_sentences(
    checkpoint: Checkpoint, card: Scorecard, learning: Learning, interval: Interval | None
) -> Iterator[str]:
    """What the new version learned, what it kept, and whether it is now current."""
    target, task, parent = checkpoint.task.metric, checkpoint.experiences[-1], learning.parent

    def describe(predictions: TaskPredictions | None) -> str:
        if predictions is None:
            return "no prediction for most of them"
        if target.levels:
            return f"a mean F1 of {predictions.score:.2f}"
        return f"a typical error of {amount(predictions.rmse, target.unit)} (R² {format_r2(predictions.score)})"

    if card.is_accepted:
        outcome = (
            f", but has lost accuracy on {listed(one.task for one in card.rises)}"
            if card.rises
            else " and keeps what it knew"
        )
    else:
        outcome = (
            f" but {'harms a task' if card.harms else f'is worse than version {parent}'}, so it was not made current"
        )
    yield f"Version {card.version} learned {task.name}{outcome}."
    yield (
        f"On {counted(len(task.held), 'held-out row')} of {task.name} it has {describe(card.latest[-1])}, where "
        f"version {parent} had {describe(card.predictions[parent][-1])}. It learned by {STRATEGIES[learning.strategy]}."
    )
    if card.news:
        yield f"New to it: {listed(card.news, most=MOST_NEWS)}."
    yield from _explain_decision(checkpoint, card, learning)
    yield (
        "The first build trained on all its rows, so its task is scored on rows that it saw, though no later version "
        f"did. That flatters it: its own validation gave {_first_validation(checkpoint, learning)}."
    )
    if target.levels:
        tested = card.pooled.confusion.support
        if untested := [level for level, count in zip(target.levels, tested, strict=True) if not count]:
            yield f"No held-out row has {listed(untested, 'or')}, so nothing shows how well that is found."
    if (predictions := card.latest[-1]) and (declined := len(task.held) - len(predictions.measured)):
        yield f"{counted(declined, 'held-out row')} got no prediction, and did not count."
    if interval:
        low, high = (amount(half, target.unit, 2) for half in sorted(interval.half_widths))
        yield f"The 90% interval, ± {low if low == high else f'{low} to {high}'}, is sized for the hardest task."
    if learning.caveat:
        yield learning.caveat


def key_figures(checkpoint: Checkpoint, card: Scorecard, parent: int) -> Iterator[KeyFigure]:
    """The new version beside its parent, on the new task and on the weakest earlier one."""

    def describe(predictions: TaskPredictions | None) -> str:
        if predictions is None:
            return "none"
        return (
            _format_score(card, predictions.score)
            if predictions.levels
            else amount(predictions.rmse, checkpoint.task.metric.unit)
        )

    task, label = checkpoint.experiences[-1], "Mean F1" if checkpoint.task.metric.levels else "Typical error"
    *earlier, new = zip(card.predictions[parent], card.latest, strict=True)
    weakest = min(earlier, key=lambda pair: pair[1].score if pair[1] else 0)
    for where, (was, now) in (("new data", new), ("earlier data" + ", at worst" * (len(earlier) > 1), weakest)):
        yield KeyFigure(f"{label}, {where}", describe(now), f"version {parent}: {describe(was)}")
    yield KeyFigure("New rows learned", f"{task.rows:,}", f"and {len(task.held):,} held out to test on")


def _first_validation(checkpoint: Checkpoint, learning: Learning) -> str:
    if checkpoint.task.metric.levels:
        return f"a mean F1 of {checkpoint.promised:.2f}"
    error = f"a typical error of {amount(checkpoint.promised, checkpoint.task.metric.unit)}"
    return (
        f"{error} (R² {format_r2(first.r2)})"
        if (first := learning.first_validation) and first.r2 is not None
        else error
    )


def _format_score(card: Scorecard, value: float) -> str:
    return f"{value:.2f}" if card.pooled.levels else format_r2(value)


def _explain_decision(checkpoint: Checkpoint, card: Scorecard, learning: Learning) -> Iterator[str]:
    for harm in card.harms:
        yield f"It harms {harm.task}: {card.measure} falls from {harm.was:.2f} to {harm.now:.2f}."
    if card.harms:
        advice = (
            "If the process has changed, so that the earlier data no longer holds, raise `--margin` or build anew."
            if learning.strategy == "replay"
            else "Try `--strategy replay`, or raise `--margin` if those tasks no longer matter."
        )
        yield f"That is past the margin of {card.margin:g}. {advice}"
    elif card.is_worse:
        yield (
            "It gains nothing there, and loses over all tasks together. Learn again when there are more rows, or "
            f"build on all the data. To use it all the same, give `--rollback {card.version}`."
        )
    else:
        yield f"Every task keeps the {card.measure} that is asked of it, within the margin of {card.margin:g}."
        for rise in card.rises:
            was, now = (amount(error, checkpoint.task.metric.unit) for error in (rise.was, rise.now))
            yield f"Still, the typical error on {rise.task} has risen from {was} to {now}."
