"""How good the model is, in the engineer's words."""

from collections.abc import Iterator, Mapping

import numpy as np

from mm2nn.core.predictor import Metric
from mm2nn.core.wording import amount, counted
from mm2nn.pipeline.grades import TESTED_ON, grade, grade_of
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.validation import Validation

CLEARLY_BETTER = 0.95
FEW_EXAMPLES = 10


def verdict(metric: Metric, validation: Validation, has_inputs: bool, giveaways: Mapping[str, float]) -> Iterator[str]:
    """Sentences, the headline first."""
    score = validation.leading
    if not has_inputs:
        gives = "each level's share" if metric.levels else "the mean"
        yield f"Nothing predicts {metric.name}: no input does better than chance, so the export gives {gives}."
        if not metric.levels:
            yield f"That mean is typically off by {amount(score.spread, metric.unit)}."
        return

    yield from _headline(score, metric)
    for name, share in giveaways.items():
        yield (
            f"{name} almost reproduces {metric.name} on its own ({share:.1%} of its variance). If it is computed from "
            f"{metric.name}, or known only afterwards, these figures are too good: leave it out of the inputs."
        )
    yield from _sequence(validation, metric)
    yield from (
        _levels(score, metric) if metric.levels else (_against_simpler(score, metric), _interval(validation, metric))
    )
    if score.declined:
        yield (
            f"These figures leave out {counted(score.declined, 'held-out row')} with a level or a gap that their "
            "training rows lacked; such rows get no prediction."
        )


def _headline(score: Score, metric: Metric) -> Iterator[str]:
    headline = f"{metric.name} {grade(score, True)[1]}"
    if grade(score, True) == grade_of(score.skill):
        yield f"{headline}: {_figures(score, metric)}."
    else:
        extreme = counted(len(score.rows) - len(score.ordinary.rows), "extreme row")
        yield f"{headline}: {_figures(score.ordinary, metric)}, apart from {extreme}."
        yield f"With those the error is {_error(score, metric)}, but that R² mostly shows that they stand out."


def _sequence(validation: Validation, metric: Metric) -> Iterator[str]:
    if validation.leading is not validation.planned:
        yield (
            f"By contrast, {_figures(validation.planned, metric, 'shuffled rows')}, but that figure flatters: "
            "neighbouring rows resemble each other, as they do when a process drifts or runs in campaigns, and new "
            "rows will have no such neighbours. Say `order by` or `group by` in the data block to train for that."
        )
    elif validation.sorted_by and validation.blocks:
        yield (
            f"The table is sorted by {validation.sorted_by}. That is why {_figures(validation.blocks, metric)}, which "
            "shows only what to expect outside the range that training covered."
        )


def _figures(score: Score, metric: Metric, rows: str = "") -> str:
    on = f"on {rows or TESTED_ON[score.scheme]}"
    if not metric.levels:
        return f"{on} the typical error is {_error(score, metric)}"
    found = score.confusion
    return f"{on} {found.accuracy:.0%} are right, and on average {found.balanced_accuracy:.0%} of each level are found"


def _error(score: Score, metric: Metric) -> str:
    return f"{amount(score.rmse, metric.unit)} (R² {score.r2:.{2 + (score.r2 > 0.99)}f})"


def _against_simpler(score: Score, metric: Metric) -> str:
    linear, mean = amount(score.linear_rmse, metric.unit), amount(score.spread, metric.unit)
    if score.rmse < CLEARLY_BETTER * score.linear_rmse:
        return f"A plain linear fit is off by {linear}, and always guessing the mean by {mean}."
    if score.linear_rmse < CLEARLY_BETTER * score.rmse:
        return f"A plain linear fit does better, at {linear}, so try `using linear`. The mean is off by {mean}."
    return f"A plain linear fit does about as well, at {linear}; always guessing the mean is off by {mean}."


def _interval(validation: Validation, metric: Metric) -> str:
    assert validation.interval
    low, high = (amount(half, metric.unit, 2) for half in sorted(validation.interval.half_widths))
    planned, leading = validation.planned, validation.leading
    held = f"{validation.coverage(planned):.0%} of {TESTED_ON[planned.scheme]}"
    if leading is not planned:
        held += f", and {validation.coverage(leading):.0%} of {TESTED_ON[leading.scheme]}"
    return f"The 90% interval, ± {low if low == high else f'{low} to {high}'}, held {held}."


def _levels(score: Score, metric: Metric) -> Iterator[str]:
    found = score.confusion
    commonest, hardest = found.support.argmax(), np.where(found.support > 0, found.recall, 2).argmin()
    yield f"Always guessing {metric.levels[commonest]} gets {found.support.max() / found.support.sum():.0%} right."
    if found.recall[hardest] < 1:
        hits, calls = found.counts[hardest, hardest], found.counts[:, hardest].sum()
        yield (
            f"{metric.levels[hardest]} is the hardest: {hits:,} of its {counted(found.support[hardest], 'row')} "
            f"were found, with {counted(calls - hits, 'false alarm')}."
        )
    if rare := [level for level, rows in zip(metric.levels, found.support, strict=True) if rows < FEW_EXAMPLES]:
        yield f"Fewer than {FEW_EXAMPLES} tested rows have {', '.join(rare)}: too few to learn from or to judge by."
