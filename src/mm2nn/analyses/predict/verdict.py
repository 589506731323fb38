"""How good the model is, in the engineer's words."""

from collections.abc import Iterator

from mm2nn.core.predictor import Metric
from mm2nn.generators.wording import amount, counted
from mm2nn.pipeline.schemes import Scheme
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.validation import Validation

GRADES = (  # the least R², the grade and its words
    (0.9, "good", "is predicted well"),
    (0.7, "fair", "is predicted fairly well"),
    (0.35, "rough", "is predicted only roughly"),
    (0.05, "poor", "is barely predictable from these inputs"),
    (float("-inf"), "poor", "is barely predictable from these inputs, if at all: the mean does about as well"),
)
TESTED_ON: dict[Scheme, str] = {
    "shuffled": "held-out rows",
    "groups": "held-out groups",
    "blocks": "unseen blocks of neighbouring rows",
    "later": "later rows",
}
CLEARLY_BETTER = 0.95


def grade(score: Score, has_inputs: bool) -> tuple[str, str]:
    return _grade(min(score.r2, score.ordinary.r2) if has_inputs else 0)


def _grade(r2: float) -> tuple[str, str]:
    return next((name, words) for least, name, words in GRADES if r2 >= least)


def verdict(metric: Metric, validation: Validation, has_inputs: bool) -> Iterator[str]:
    """Sentences, the headline first."""
    score = validation.leading
    if not has_inputs:
        yield f"Nothing predicts {metric.name}: no input does better than chance, so the export gives the mean."
        yield f"That mean is typically off by {amount(score.spread, metric.unit)}."
        return

    headline = f"{metric.name} {grade(score, has_inputs)[1]}"
    if grade(score, has_inputs) == _grade(score.r2):
        yield f"{headline}: {_figures(score, metric)}."
    else:
        extreme = counted(len(score.rows) - len(score.ordinary.rows), "extreme row")
        yield f"{headline}: {_figures(score.ordinary, metric)}, apart from {extreme}."
        yield f"With those the error is {_error(score, metric)}, but that R² mostly shows that they stand out."
    if score is not validation.planned:
        yield (
            f"It looks better {_figures(validation.planned, metric, 'shuffled rows')}, but that figure flatters: "
            "neighbouring rows resemble each other, as they do when a process drifts or runs in campaigns, and new "
            "rows will have no such neighbours. Say `order by` or `group by` in the data block to train for that."
        )
    elif validation.sorted_by and validation.blocks:
        yield (
            f"The table is sorted by {validation.sorted_by}, so the worse figure {_figures(validation.blocks, metric)} "
            "shows only what to expect outside the range that training covered."
        )
    yield _against_simpler(score, metric)
    if score.declined:
        yield (
            f"These figures leave out {counted(score.declined, 'held-out row')} with a level or a gap that their "
            "training rows lacked; such rows get no prediction."
        )


def _figures(score: Score, metric: Metric, rows: str = "") -> str:
    return f"on {rows or TESTED_ON[score.scheme]} the typical error is {_error(score, metric)}"


def _error(score: Score, metric: Metric) -> str:
    return f"{amount(score.rmse, metric.unit)} (R² {score.r2:.{2 + (score.r2 > 0.99)}f})"


def _against_simpler(score: Score, metric: Metric) -> str:
    linear, mean = amount(score.linear_rmse, metric.unit), amount(score.spread, metric.unit)
    if score.rmse < CLEARLY_BETTER * score.linear_rmse:
        return f"A linear fit is off by {linear}, and always guessing the mean by {mean}."
    standing = "does better" if score.linear_rmse < CLEARLY_BETTER * score.rmse else "does about as well"
    return f"A linear fit {standing}, at {linear}; always guessing the mean is off by {mean}."
