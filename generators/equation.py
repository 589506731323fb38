"""A response surface as an equation in the engineer's names and units."""

from mm2nn.core.predictor import Metric
from mm2nn.learning.linear import TrainedLinear


def equations(trained: TrainedLinear, metric: Metric) -> list[str]:
    """One term to a line. A category has a score for each level; the probabilities are their softmax."""
    response = trained.response
    centres = response.centres.tolist()
    # An input near zero reads best as it stands; one far from it would need many digits.
    expanded = [abs(centre) < 100 * scale for centre, scale in zip(centres, response.scales.tolist(), strict=True)]
    centred = [
        f"({feature.label} {'-' if centre > 0 else '+'} {abs(centre):.15g})" if centre else feature.label
        for feature, centre in zip(trained.features, centres, strict=True)
    ]
    terms = [
        feature.label if plain else term
        for feature, plain, term in zip(trained.features, expanded, centred, strict=True)
    ]
    terms += [f"{centred[a]} ^ 2" if a == b else f"{centred[a]} * {centred[b]}" for a, b in response.surface.products]
    names = [f"score of {level}" for level in metric.levels] or [metric.name]
    texts = []
    for name, weights, intercept in zip(names, response.weights.T, response.surface.intercepts, strict=True):
        constant = intercept - weights[: len(centres)] @ (response.centres * expanded)
        lines = [
            f"    {'-' if w < 0 else '+'} {abs(w):.7g} * {term}" for w, term in zip(weights, terms, strict=True) if w
        ]
        texts.append("\n".join([f"{name} = {constant:.7g}", *lines]))
    return texts
