"""The chance that a part is within its specification, from a prediction and its interval."""

from math import ceil, floor
from statistics import NormalDist
from typing import TypeAlias

from mm2nn.ir.expressions import Constant, Expression, Reference, call
from mm2nn.ir.predictor import Metric
from mm2nn.ir.program import Define
from mm2nn.learning.domain import Domain

Spec: TypeAlias = tuple[float | None, float | None]  # the lower and the upper limit

DEVIATIONS = NormalDist().inv_cdf(0.95)  # from a prediction to an end of its 90% interval
FARTHEST, NARROWEST = 8, 1e-30


def in_spec_steps(metric: Metric, spec: Spec, domain: Domain) -> list[Define]:
    """On each side, the errors are taken to be normal, and as wide as the interval reaches there."""
    low, high = spec
    if domain.is_count:
        low, high = (None if low is None else ceil(low) - 0.5), (None if high is None else floor(high) + 0.5)
    predicted, steps = Reference(metric.predicted), list[Define]()
    reaches = [call("max", Reference(f"{bound}.reach"), NARROWEST) for bound in metric.bounds]

    def chance_below(limit: float) -> Expression:
        name, distance = f"spec.{len(steps)}", call("-", limit, predicted)
        scaled = call("/", call("*", distance, DEVIATIONS), call("if", call("lessThan", distance, 0), *reaches))
        steps.append(Define(name, call("min", call("max", scaled, -FARTHEST), FARTHEST)))
        return _normal_cdf(Reference(name))

    upper = Constant(1.0) if high is None or high >= domain.high else chance_below(high)
    lower = Constant(0.0) if low is None or low <= domain.low else chance_below(low)
    is_predicted = call("not", call("isMissing", predicted))
    return [*steps, Define(metric.in_spec, call("if", is_predicted, call("-", upper, lower)))]


def _normal_cdf(z: Expression) -> Expression:
    """Page's approximation (1977), since PLCs have no error function. It is off by 0.00015 at most."""
    exponent = call("*", z, call("+", call("*", call("*", z, z), -0.070566), -1.5976))
    return call("/", 1, call("+", call("exp", exponent), 1))
