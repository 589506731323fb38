"""What a new version achieved and what became of it, in words."""

from collections.abc import Iterator

from mm2nn.common.text import amount, counted, listed
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.update import STRATEGIES
from mm2nn.pipeline.intervals import Interval
from mm2nn.relearning.scorecard import Marks, Scorecard
from mm2nn.reporting.report import format_r2
from mm2nn.results.summary import KeyFigure, Learning

MOST_NEWS = 6


def verdict(memory: Checkpoint, card: Scorecard, how: Learning, interval: Interval | None) -> Iterator[str]:
    metric, task, parent = memory.task.metric, memory.experiences[-1], how.parent

    def told(marks: Marks | None) -> str:
        if marks is None:
            return "no prediction for most of them"
        if metric.levels:
            return f"a mean F1 of {marks.score:.2f}"
        return f"a typical error of {amount(marks.rmse, metric.unit)} (R² {format_r2(marks.score)})"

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
        f"On {counted(len(task.held), 'held-out row')} of {task.name} it has {told(card.latest[-1])}, where "
        f"version {parent} had {told(card.marks[parent][-1])}. It learned by {STRATEGIES[how.strategy]}."
    )
    if card.news:
        yield f"New to it: {listed(card.news, most=MOST_NEWS)}."
    yield from _decision(memory, card, how)
    yield (
        "The first build trained on all its rows, so its task is scored on rows that it saw, though no later version "
        f"did. That flatters it: its own validation gave {_first_validation(memory, how)}."
    )
    if metric.levels:
        tested = card.pooled.confusion.support
        if untested := [level for level, count in zip(metric.levels, tested, strict=True) if not count]:
            yield f"No held-out row has {listed(untested, 'or')}, so nothing shows how well that is found."
    if (marks := card.latest[-1]) and len(marks.measured) < len(task.held):
        yield f"{counted(len(task.held) - len(marks.measured), 'held-out row')} got no prediction, and did not count."
    if interval:
        low, high = (amount(half, metric.unit, 2) for half in sorted(interval.half_widths))
        yield f"The 90% interval, ± {low if low == high else f'{low} to {high}'}, is sized for the hardest task."
    if how.caveat:
        yield how.caveat


def key_figures(memory: Checkpoint, card: Scorecard, parent: int) -> Iterator[KeyFigure]:
    def told(marks: Marks | None) -> str:
        if marks is None:
            return "none"
        return _score(card, marks.score) if marks.levels else amount(marks.rmse, memory.task.metric.unit)

    task, label = memory.experiences[-1], "Mean F1" if memory.task.metric.levels else "Typical error"
    *earlier, new = zip(card.marks[parent], card.latest, strict=True)
    weakest = min(earlier, key=lambda pair: pair[1].score if pair[1] else 0)
    for where, (was, now) in (("new data", new), ("earlier data" + ", at worst" * (len(earlier) > 1), weakest)):
        yield KeyFigure(f"{label}, {where}", told(now), f"version {parent}: {told(was)}")
    yield KeyFigure("New rows learned", f"{task.rows:,}", f"and {len(task.held):,} held out to test on")


def _first_validation(memory: Checkpoint, how: Learning) -> str:
    if memory.task.metric.levels:
        return f"a mean F1 of {memory.promised:.2f}"
    error = f"a typical error of {amount(memory.promised, memory.task.metric.unit)}"
    return f"{error} (R² {format_r2(first.r2)})" if (first := how.first_validation) and first.r2 is not None else error


def _score(card: Scorecard, value: float) -> str:
    return f"{value:.2f}" if card.pooled.levels else format_r2(value)


def _decision(memory: Checkpoint, card: Scorecard, how: Learning) -> Iterator[str]:
    for harm in card.harms:
        yield f"It harms {harm.task}: {card.measure} falls from {harm.was:.2f} to {harm.now:.2f}."
    if card.harms:
        advice = (
            "If the process has changed, so that the earlier data no longer holds, raise `--margin` or build anew."
            if how.strategy == "replay"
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
            was, now = (amount(error, memory.task.metric.unit) for error in (rise.was, rise.now))
            yield f"Still, the typical error on {rise.task} has risen from {was} to {now}."
