"""When a version that has won its trial is barred by its own grade."""

from collections.abc import Sequence

import numpy as np

from mm2nn.learning.confusion import Confusion
from mm2nn.pipeline.grades import LEAST_SKILL
from mm2nn.results.summary import Scores, Summary, Target

NO_SKILL = "In its own validation it is no better than a guess."
FORESIGHT = (
    "Its grade is poor, because its own validation also tests it on changes that it had not yet learned. "
    "It is the better of the two, but check it against further measurements before you rely on it."
)


def tell_if_poor(made: Summary, parent: Summary, *, is_proven: bool = False) -> list[str]:
    """Why a version's own grade bars it, if it does. A trial shows only that the other one is worse still.

    A test on later rows, or on blocks, asks a model to foresee a change that it has not learned, and any model fails
    that. It is then enough that the version `is_proven` on the rows that followed the change.
    """
    scores = made.validation or Scores()
    if made.grade != "poor" or (scores.scheme in ("later", "blocks") and is_proven):
        return []
    skill = Confusion(np.array(scores.confusion)).skill if scores.confusion else scores.r2
    if skill is not None and skill < LEAST_SKILL:
        return [NO_SKILL]
    if parent.grade == "poor":
        return []
    return [f"Its own validation grades it poor, and the version in use is {parent.grade}."]


def tell_if_models_are_poor(made: Sequence[Target], parent: Sequence[Target]) -> list[str]:
    """Likewise for a search, whose grade is poor also where sound models show that its goals can't be met."""

    def has_skill(one: Target) -> bool:
        share = (one.error or 0) / (one.guess_error or 1)
        return 1 - (share if one.levels else share**2) >= LEAST_SKILL

    sound = {one.name for one in parent if has_skill(one)}
    return [
        f"In its own validation, its model of {one.name} is no better than a guess."
        for one in made
        if one.name in sound and not has_skill(one)
    ]
