"""What an engineer signs off a designed experiment with: its effects, the ANOVA, the aliases and the equation."""

from collections.abc import Iterator
from itertools import product
from math import isnan, prod

import numpy as np

from mm2nn.analyses.predict.report.equation import format_centred, format_term
from mm2nn.analyses.predict.summary import Alias, AnovaLine, EffectEstimate, ExperimentFacts
from mm2nn.common.text import amount, listed, literal
from mm2nn.ir.predictor import Metric
from mm2nn.learning.experiments.design import Factor, Term, label
from mm2nn.learning.experiments.plan import Effects
from mm2nn.learning.experiments.recognition import number_settings
from mm2nn.learning.experiments.regression import Regression, Source

FULLY, PARTLY = 0.99, 0.3  # correlations
SIGNIFICANT, ODD = 0.05, 0.01
MOST_NAMED = 4
LACK_OF_FIT, CURVATURE = "lack of fit", "the centre to the mean of both ends"


def describe_experiment(effects: Effects) -> ExperimentFacts:
    """Its figures are those of least squares on the chosen terms, as any statistics program gives them."""
    fitted, settings = effects.regression, number_settings(effects.table, effects.design)
    total, error = Source(len(fitted.y) - 1, float(len(fitted.y) * fitted.y.var())), fitted.error
    is_defined = fitted.leverages.max() < 1 - 1e-9
    press = float(((fitted.residuals / (1 - fitted.leverages)) ** 2).sum()) if is_defined else None
    return ExperimentFacts(
        runs=len(settings),
        settings=int(settings.max()) + 1,
        terms=list(map(list, fitted.terms)),
        effects=[one for term in fitted.terms for one in _estimates(effects, term)],
        anova=[*_anova(fitted, effects.design.strata_kind, fitted.lack_of_fit(settings)), _line("total", total)],
        aliases=list(_aliases(fitted)),
        noise=error.mean_square**0.5,
        r2=1 - error.squares / total.squares,
        adjusted_r2=1 - error.mean_square / total.mean_square,
        predicted_r2=None if press is None else 1 - press / total.squares,
    )


def _estimates(effects: Effects, term: Term) -> Iterator[EffectEstimate]:
    factors = [effects.design.factors[name] for name in term]

    def estimate(name: str, change: str, weights: list[float], per_unit: float | None) -> EffectEstimate:
        value, half, p = effects.regression.contrast(term, weights)
        coefficient = None if per_unit is None else value * per_unit
        return EffectEstimate(
            term=name,
            change=change,
            effect=value,
            lower=value - half,
            upper=value + half,
            p=_known(p),
            coefficient=coefficient,
        )

    if all(len(one.levels) <= 2 for one in factors):
        is_square = len(term) == 2 and term[0] == term[1]
        span, per_unit = 1 if is_square else 2, 1 / prod(one.half_range for one in factors)
        change = " to ".join(_ends(factors[0])) if len(term) == 1 else CURVATURE * is_square
        yield estimate(label(term), change, [span], None if any(one.levels for one in factors) else per_unit / span)
    elif len(term) == 1:
        for level, weights in zip(factors[0].levels, factors[0].contrasts.tolist(), strict=True):
            yield estimate(label(term), f"the mean of all levels to {level}", weights, None)


def _ends(factor: Factor) -> tuple[str, ...]:
    return factor.levels or tuple(amount(end, digits=6) for end in (factor.low, factor.high))


def _anova(fitted: Regression, strata_kind: str, parts: tuple[Source, Source]) -> Iterator[AnovaLine]:
    for term in fitted.terms:
        yield _line(label(term), fitted.source(term), fitted.error_of(term))
    if (strata := fitted.source(())).freedom:
        yield _line(strata_kind, strata, fitted.error)
    yield _line("residual", fitted.error)
    if all(part.freedom > 0 for part in parts):
        yield _line(LACK_OF_FIT, *parts)
        yield _line("pure error", parts[1])


def _line(name: str, source: Source, error: Source | None = None) -> AnovaLine:
    f, p = map(_known, source.test(error)) if error else (None, None)
    return AnovaLine(source=name, df=source.freedom, squares=source.squares, mean_square=source.mean_square, f=f, p=p)


def _known(value: float) -> float | None:
    return None if isnan(value) else value


def _aliases(fitted: Regression) -> Iterator[Alias]:
    """Of each term in the model, with those that are not."""
    columns = fitted.columns
    for term in fitted.terms:
        others = {one: columns.correlation(term, one) for one in columns.of if one not in fitted.terms}
        ranked = sorted(others, key=lambda one: -round(others[one], 6))
        full, partial = (
            [label(one) for one in ranked if low <= others[one] < high] for low, high in ((FULLY, 2), (PARTLY, FULLY))
        )
        if full or partial:
            yield Alias(term=label(term), fully=full, partly=partial)


def remark_on_experiment(effects: Effects, metric: Metric) -> Iterator[str]:
    """Sentences for the verdict."""
    facts = describe_experiment(effects)
    clear = sorted((one for one in facts.effects if (one.p or 0) < SIGNIFICANT), key=lambda one: -abs(one.effect))
    if clear:
        told = (
            f"{one.term} ({amount(one.effect, metric.unit)}"
            + ("" if one.change in ("", CURVATURE) else f" from {one.change}")
            + ")"
            for one in clear
        )
        yield f"The clearest effects, the largest first: {listed(told, most=MOST_NAMED + 1)}."
    if remainder := effects.design.remainder:
        yield f"The shares add up, so each one's effect is that of trading it for {remainder}, near the mean blend."
    if any(line.source == "blocks" and (line.p or 1) < SIGNIFICANT for line in facts.anova):
        yield "The blocks differ. The typical error is that within one; the error bars also allow for a new one."
    for alias in (one for one in facts.aliases if one.fully):
        yield f"These runs can't tell {alias.term} from {listed(alias.fully, 'or', MOST_NAMED)}; further runs can."
    if any(line.source == LACK_OF_FIT and line.p is not None and line.p < SIGNIFICANT for line in facts.anova):
        yield "The surface misses the runs by more than repeated runs differ (lack of fit), so it lacks some shape."
    if (run := _odd_run(effects.regression)) is not None:
        yield f"Run {run + 1} stands far from what the others suggest; check how it was made and written down."


def _odd_run(fitted: Regression) -> int | None:
    """By its externally studentised residual, with Bonferroni's correction."""
    own = fitted.residuals**2 / np.maximum(1 - fitted.leverages, 1e-6)
    worst, error = int(own.argmax()), fitted.error
    rest = Source(error.freedom - 1, max(error.squares - own[worst], 0))
    is_odd = (
        rest.freedom > 2
        and error.squares > 1e-12 * fitted.y.var()
        and Source(1, own[worst]).test(rest)[1] < ODD / len(own)
    )
    return worst if is_odd else None


def format_equation(effects: Effects, metric: Metric) -> str:
    """In the factors' own units, a term to a line."""
    fitted, factors = effects.regression, effects.design.factors
    lines = [f"{metric.name} = {fitted.coefficients[0]:.7g}"]
    for term in fitted.terms:
        scale = prod(factors[name].half_range for name in term)
        columns = product(*(_centred(factors[name]) for name in term))
        for weight, parts in zip(fitted.coefficients[fitted.places[term]] / scale, columns, strict=True):
            shown = f"{parts[0]} ^ {len(parts)}" if len(parts) > 1 and len(set(parts)) == 1 else " * ".join(parts)
            lines.append(f"    {format_term(weight, shown)}")
    return "\n".join(lines)


def _centred(factor: Factor) -> list[str]:
    name = factor.name
    if not factor.levels:
        return [format_centred(name, factor.centre)]
    if len(factor.levels) == 2:
        return [f"if({name} == {literal(factor.levels[1])}, 1, -1)"]
    flags = [f"({name} == {literal(level)})" for level in factor.levels]
    sums = (zip(weights, flags, strict=True) for weights in factor.contrasts.T)
    return [f"({' '.join(f'{weight:+.7g} * {flag}' for weight, flag in own if weight)})" for own in sums]
