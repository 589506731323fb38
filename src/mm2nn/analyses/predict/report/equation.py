"""A response surface as an equation in the engineer's names and units."""

from math import isfinite

from mm2nn.ir.predictor import Metric
from mm2nn.learning.linear import Link, TrainedLinear
from mm2nn.learning.preparation import CategoryInput, Feature, Preparation


def format_equations(trained: TrainedLinear, preparation: Preparation, target: Metric) -> list[str]:
    """A linear model as text, a term to a line. A category has a score for each level, for a softmax."""
    response, labels = trained.response, [_label(feature, preparation) for feature in trained.features]
    centres = response.centres.tolist()
    # An input near zero reads best as it stands; one far from it would need many digits.
    expanded = [abs(centre) < 100 * scale for centre, scale in zip(centres, response.scales.tolist(), strict=True)]
    centred = list(map(format_centred, labels, centres))
    terms = [label if plain else term for label, plain, term in zip(labels, expanded, centred, strict=True)]
    terms += [f"{centred[a]} ^ 2" if a == b else f"{centred[a]} * {centred[b]}" for a, b in response.surface.products]
    names = [f"score of {level}" for level in target.levels] or [target.name]
    texts = []
    for name, weights, intercept in zip(names, response.weights.T, response.surface.intercepts, strict=True):
        constant = intercept - weights[: len(centres)] @ (response.centres * expanded)
        lines = [f"    {format_term(weight, term)}" for weight, term in zip(weights, terms, strict=True) if weight]
        texts.append(f"{name} = " + _apply_link("\n".join([f"{constant:.7g}", *lines]), response.link))
    return texts


def format_centred(name: str, centre: float) -> str:
    """As in: (feed - 250)."""
    return f"({name} {'-' if centre > 0 else '+'} {abs(centre):.15g})" if centre else name


def format_term(weight: float, term: str) -> str:
    """As in: - 2.5 * feed."""
    return f"{'-' if weight < 0 else '+'} {abs(weight):.7g} * {term}"


def _label(feature: Feature, preparation: Preparation) -> str:
    given = preparation.inputs[feature.input]
    if feature.role != "effect" or not isinstance(given, CategoryInput):
        return feature.label
    effects = given.effect(feature).items()
    return f"(0 {' '.join(format_term(one, Feature(given.name, 'level', level).label) for level, one in effects)})"


def _apply_link(surface: str, link: Link) -> str:
    if link.ceiling is not None:
        surface = f"exp(min({link.ceiling:.7g}, {surface}))"
    for function, end in (("max", link.censoring.low), ("min", link.censoring.high)):
        surface = f"{function}({end:.15g}, {surface})" if isfinite(end) else surface
    return surface
