"""The words for how well a validation went."""

from typing import NamedTuple

import numpy as np

from mm2nn.common.text import counted
from mm2nn.ir.columns import Indices
from mm2nn.learning.experiments.plan import TrainedEffects
from mm2nn.learning.experiments.selection import FEW_RUNS, HINTED
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.schemes import Scheme
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.validation import Validation

FEWEST_FOR_GOOD = 10  # runs or groups that were tested, of each class and of new data
LEAST_SKILL, FAIR, SURELY_FAIR = 0.05, 0.7, 0.78
SMALL_DESIGN, OVERWHELMING, UNEVEN = 20, 6.0, "is predicted unevenly"
DRAWS, DOUBT, BOOTSTRAP_ROWS = 200, 0.05, 2_000
GRADES = (  # the least skill, the grade and its words
    (0.9, "good", "is predicted well"),
    (FAIR, "fair", "is predicted fairly well"),
    (0.35, "rough", "is predicted only roughly"),
    (LEAST_SKILL, "poor", "is barely predictable from these inputs"),
    (float("-inf"), "poor", "is barely predictable from these inputs, and no better than by guessing"),
)
TESTED_ON: dict[Scheme, str] = {
    "shuffled": "unseen rows",
    "groups": "unseen groups",
    "blocks": "unseen blocks of neighbouring rows",
    "later": "later rows",
    "runs": "runs left out in turn",
}


class Grade(NamedTuple):
    """A grade, and how the verdict words it."""

    name: str
    words: str
    why: str = ""  # it is not what the figures alone would give


def grade(score: Score, groups: Indices, has_inputs: bool) -> Grade:
    """GOOD and POOR are each kept for where the validation leaves little doubt."""
    plain = Grade(*grade_of(min(score.skill, score.ordinary.skill) if has_inputs else 0))
    if plain.name == "good" and (least := _least_skill(score, groups)) < SURELY_FAIR:
        figure = "" if score.is_category else f": R² could as well be {least:.2f}"
        return Grade(*grade_of(FAIR), f"The figures look good, but rest on too few rows or groups to be sure{figure}.")
    if plain.name == "poor" and has_inputs:
        for usual, others in (
            (score.where_ok, "outside the training data"),
            (score.without_surprises, "that read oddly"),
        ):
            if min(usual.skill, usual.ordinary.skill) >= FAIR:
                count = counted(len(score.rows) - len(usual.rows), "row")
                figure = f"{usual.confusion.accuracy:.0%} are right" if score.is_category else f"R² is {usual.r2:.2f}"
                return Grade("rough", UNEVEN, f"Apart from {count} {others}, {figure}.")
    return plain


def grade_fit(fitted: Fit, validation: Validation, *, has_inputs: bool = False) -> Grade:
    """The effects of a designed experiment are also judged on all its runs together."""
    found = grade(validation.leading, validation.groups, has_inputs or bool(fitted.preparation.inputs))
    if found.name == "poor" and validation.fails_only_outside and validation.planned.ordinary.skill >= FAIR:
        return Grade("rough", UNEVEN)
    is_raced = fitted.task.design and fitted.preparation.inputs and not isinstance(fitted.trained, TrainedEffects)
    if is_raced and found.name == "poor":
        why = "Its shape rests on a few runs, and with one left out the others don't show it. Add runs where it bends."
        return Grade("rough", "follows no polynomial, and its predictions are unconfirmed", why)
    if not isinstance(fitted.trained, TrainedEffects) or fitted.trained.effects.design.stated:
        return found
    effects = fitted.trained.effects
    if not effects.selection.is_beyond_chance(len(effects.table)):
        stated = f"predict {fitted.task.metric.name} {{ terms {', '.join(fitted.preparation.inputs)} }}"
        why = (
            "Among so many possible terms, some fit by luck, so the report's p values look too sure. Add runs; or, if "
            f"you expected these factors to act, test just them: `{stated}`."
        )
        if effects.selection.log_odds > HINTED:
            return Grade("poor", "may have effects, but these runs are too few to be sure of them", why)
        return Grade("poor", "shows no effect that these runs can tell from chance", why)
    score = validation.leading
    if found.name == "poor" and grade_of(1 - (score.linear_rmse / score.spread) ** 2)[0] != "poor":
        why = "The left-out runs confirm the factors' own effects. They are too few to settle which other terms act."
        return Grade("rough", "has clear effects, but its interactions and bends are unsettled", why)
    # Where left-out runs could have confirmed the effects and did not, it takes far more to believe in them.
    runs = len(effects.table)
    is_unconfirmable = runs <= FEW_RUNS or (runs <= SMALL_DESIGN and effects.selection.log_odds > OVERWHELMING)
    if (found.name == "poor" or found.words == UNEVEN) and is_unconfirmable:
        why = "All runs together show the effects. With one left out, too few remain to find them again, so add runs."
        return Grade("rough", "has effects that are likely real, but its predictions are unconfirmed", why)
    return found


def _least_skill(score: Score, groups: Indices) -> float:
    """A lower confidence bound, by the bootstrap over groups."""
    score = score.only(np.arange(0, len(score.rows), len(score.rows) // BOOTSTRAP_ROWS + 1))
    distinct, group = np.unique(groups[score.rows], return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(distinct), np.full(len(distinct), 1 / len(distinct)), DRAWS)
    return float(np.quantile([score.only(np.repeat(np.arange(len(group)), one[group])).skill for one in draws], DOUBT))


def grade_of(skill: float) -> tuple[str, str]:
    """The grade that an R², or its like for a category, earns; and its words."""
    return next((name, words) for least, name, words in GRADES if skill >= least)
