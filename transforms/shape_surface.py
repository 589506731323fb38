"""Decides whether the response surface is a plane, or has squares and products too."""

from mm2nn.learning.linear import WORTH_PRODUCTS, tune_linear
from mm2nn.transforms.draft import Draft


def shape_surface(draft: Draft) -> Draft:
    # Alone, it keeps the inputs' own units so that its equation can be read. In a blend it must not run away.
    features = draft.preparation.linear_features() if draft.task.family == "linear" else draft.preparation.features()
    plain, curved = tune_linear(features, draft.trial, draft.preparation)
    is_curved = draft.trial.error(curved.held_out) < WORTH_PRODUCTS * draft.trial.error(plain.held_out)
    tried = {"a plane": plain, "a surface with squares and products": curved}
    return draft.choosing("shape_surface", "response surface", tried, list(tried)[is_curved])
