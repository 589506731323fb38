"""What a new version achieved and what became of it, in words."""

from collections.abc import Iterator

from mm2nn.common.text import amount, counted, listed
from mm2nn.pipeline.continual.checkpoint import FIRST_BUILD, Checkpoint
from mm2nn.pipeline.grades import FEWEST_FOR_GOOD, grade_of
from mm2nn.pipeline.intervals import Interval
from mm2nn.relearning.scorecard import Scorecard, TaskPredictions
from mm2nn.relearning.slips import DOUBTFUL, EVEN_SO, IF_RIGHT, MEND
from mm2nn.relearning.trial import tell_gain
from mm2nn.reporting.report import format_r2
from mm2nn.results.summary import KeyFigure, Learning

MOST_NEWS = 6
FORGET = "the process has changed, so that the earlier data no longer holds, give `--forget`."
TRUST = {
    "good": "You can rely on it for data like that which it has learned, old and new.",
    "fair": "It is a fair guide for data like that which it has learned; measure where much depends on it.",
    "rough": "Use it only as a rough guide, and not in place of a measurement.",
    "poor": "Do not rely on it. Record more data, and build anew on all of it.",
}


def grade_version(card: Scorecard) -> tuple[str, str]:
    """That of the hardest task, and the words that lead up to its figures."""
    if not card.is_accepted:
        return "poor" if card.is_spoiled else "rough", ""
    grade, words = grade_of(min(skills := card.skills))
    if grade != grade_of(skills[-1])[0]:
        return grade, f"{words} for some of the earlier data;"
    if grade == "good" and card.rises:
        return "fair", f"{words}, but less well than before for some of the data;"
    return "fair" if grade == "good" and card.fewest_tested < FEWEST_FOR_GOOD else grade, f"{words}:"


def verdict_sentences(
    checkpoint: Checkpoint, card: Scorecard, learning: Learning, interval: Interval | None, noun: str
) -> Iterator[str]:
    """How good the new version is, whether to rely on it, and what it kept."""
    grade, words = grade_version(card)
    target, task, parent = checkpoint.task.metric, checkpoint.experiences[-1], learning.parent

    def describe(predictions: TaskPredictions | None) -> str:
        if predictions is None:
            return "no prediction for most of them"
        if target.levels:
            return f"a mean F1 of {predictions.score:.2f}"
        return f"a typical error of {amount(predictions.rmse, target.unit)} (R² {format_r2(predictions.score)})"

    new, before = describe(card.latest[-1]), describe(card.predictions[parent][-1])
    if card.is_accepted:
        yield f"{target.name} {words} on unseen {noun}s of the new data, version {card.version} has {new}."
        yield TRUST[grade]
        yield f"Version {card.version} {tell_gain([card.contest], f'version {parent}')}, and is current."
        if card.fewest_tested < FEWEST_FOR_GOOD:
            units = "rows or groups" if noun == "row" else "runs" if noun == "window" else f"{noun}s"
            part = "the new data, or of some class" if target.levels else "the new data"
            yield f"Fewer than {FEWEST_FOR_GOOD} {units} were tested of {part}, so these figures are uncertain."
    else:
        fault = DOUBTFUL if card.doubts.slips else _tell_fault(card, parent)
        yield f"Version {card.version} {fault}, so it was not made current."
        advice = "Do not rely on it; use" if card.is_spoiled else "Keep using"
        yield f"{advice} version {parent}. On unseen {noun}s of the new data, version {card.version} has {new}."
    yield f"On those {counted(len(task.held), noun)}, which are from {task.name}, version {parent} had {before}."
    yield from card.contest.tell_flags(f"version {parent}")
    if card.news:
        yield f"New to it: {listed(card.news, most=MOST_NEWS)}."
    yield from _explain_decision(checkpoint, card, learning)
    yield (
        f"The first build is scored here on {noun}s that it learned from, which flatters it. On unseen ones it had "
        f"{_first_validation(checkpoint, learning)}."
    )
    if target.levels:
        tested = card.pooled.confusion.support
        if untested := [level for level, count in zip(target.levels, tested, strict=True) if not count]:
            yield f"No held-out {noun} has {listed(untested, 'or')}, so nothing shows how well that is found."
    if (predictions := card.latest[-1]) and (declined := len(task.held) - len(predictions.measured)):
        yield f"{counted(declined, f'held-out {noun}')} got no prediction, and did not count."
    if interval:
        low, high = (amount(half, target.unit, 2) for half in sorted(interval.half_widths))
        yield f"Each prediction has error bars (a 90% interval) of ± {low if low == high else f'{low} to {high}'}."
    if learning.caveat:
        yield learning.caveat
    yield from card.doubts.far_values[:MOST_NEWS]


def key_figures(checkpoint: Checkpoint, card: Scorecard, parent: int, noun: str) -> Iterator[KeyFigure]:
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
    yield KeyFigure(f"New {noun}s learned", f"{task.rows:,}", f"and {len(task.held):,} held out to test on")


def _first_validation(checkpoint: Checkpoint, learning: Learning) -> str:
    if checkpoint.task.metric.levels:
        return f"a mean F1 of {checkpoint.promised:.2f}"
    error = f"a typical error of {amount(checkpoint.promised, checkpoint.task.metric.unit)}"
    return (
        f"{error} (R² {format_r2(first.r2)})"
        if (first := learning.first_validation) and first.r2 is not None
        else error
    )


def _data_of(task: str) -> str:
    return f"the data of {'the ' * (task == FIRST_BUILD)}{task}"


def _format_score(card: Scorecard, value: float) -> str:
    return f"{value:.2f}" if card.pooled.levels else format_r2(value)


def _tell_fault(card: Scorecard, parent: int) -> str:
    return "has lost too much accuracy" if card.is_inaccurate else f"is no better than version {parent} beyond chance"


def _explain_decision(checkpoint: Checkpoint, card: Scorecard, learning: Learning) -> Iterator[str]:
    if slips := card.doubts.slips:
        is_sound = card.is_better and not card.is_inaccurate
        yield from (*slips, MEND)
        yield IF_RIGHT.format(card.version) if is_sound else f"{EVEN_SO} {_tell_fault(card, learning.parent)}."
    for harm in card.harms:
        yield f"On {_data_of(harm.task)}, {card.measure} falls from {harm.was:.2f} to {harm.now:.2f}."
    if card.harms:
        advice = (
            f"If {'the data is right and ' * bool(slips)}{FORGET}"
            if learning.strategy == "replay"
            else "Try `--strategy replay`, or raise `--margin` if that data no longer matters."
        )
        yield f"It may fall by {card.margin:g} at most. {advice}"
    elif card.is_guessing:
        yield "On the new data it does hardly better than a guess. Check that each row has its own measured value."
    elif slips:
        return
    elif card.is_spoiled:
        yield (
            "Its own test grades it poor. Check the new data's units, and that each row has its own measured value. "
            f"To use it all the same, give `--rollback {card.version}`."
        )
    elif not card.is_better:
        advice = "Learn again when there is more data."
        if not card.contest.figures[0]:
            advice = f"Version {learning.parent} makes no mistake on this data, so there is nothing to gain from it."
        yield f"{advice} To use version {card.version} all the same, give `--rollback {card.version}`."
    else:
        yield from ["It has kept what it knew of the earlier data."] * (not card.rises)
        for rise in card.rises:
            was, now = (amount(error, checkpoint.task.metric.unit) for error in (rise.was, rise.now))
            yield f"The typical error on {_data_of(rise.task)} has risen from {was} to {now}."
