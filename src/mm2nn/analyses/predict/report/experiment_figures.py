"""The charts of a designed experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.common.text import amount, titled
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.predictor import Metric
from mm2nn.learning.experiments.design import Factor, Term, label
from mm2nn.learning.experiments.plan import Effects
from mm2nn.learning.experiments.regression import Regression
from mm2nn.reporting.drawing import BLUE, GREY, HALF, ORANGE, WIDE, colour, draw_chart, draw_panels

MOST_BARS, MOST_TRIED, MOST_PANELS = 15, 80, 6


def draw_experiment(
    effects: Effects, metric: Metric, units: Mapping[str, str], order: Indices | None
) -> dict[str, Markup]:
    """`order` is the place in time of each run, where that is not its place in the table."""
    figures = {
        "pareto": _draw_pareto(effects.regression),
        "residuals": _draw_residuals(effects.regression, metric, order),
    }
    if pairs := [term for term in effects.regression.terms if len(set(term)) == len(term) == 2][:MOST_PANELS]:
        figures["interactions"] = _draw_interactions(effects, pairs, titled(metric.name, metric.unit), units)
    return figures


def _draw_pareto(fitted: Regression) -> Markup:
    """Each term that was left out is added on its own, and set against the same noise."""
    from scipy.stats import t

    def size(model: Regression, term: Term) -> float:
        noise = fitted.error_of(term).mean_square
        return float(np.sqrt(model.source(term).mean_square / max(noise, 1e-12 * fitted.y.var())))

    sizes = {term: size(fitted, term) for term in fitted.terms}
    for term in [one for one in fitted.columns.of if one not in fitted.terms][:MOST_TRIED]:
        if term in fitted.columns.estimable(terms := (*fitted.terms, term)):
            sizes[term] = size(replace(fitted, terms=terms), term)
    shown = sorted(sizes, key=sizes.__getitem__)[-MOST_BARS:]

    def draw(axes: Axes) -> None:
        tints = [BLUE if term in fitted.terms else GREY for term in shown]
        axes.barh(
            range(len(shown)),
            [sizes[term] for term in shown],
            color=tints,
            tick_label=[label(one)[:40] for one in shown],
        )
        axes.axvline(t.ppf(0.975, fitted.error.freedom), color=ORANGE, linewidth=1.2)
        axes.set_xlabel("effect over its standard error")

    return draw_chart(draw, HALF, 3.4)


def _draw_residuals(fitted: Regression, metric: Metric, order: Indices | None) -> Markup:
    residuals = fitted.residuals if order is None else fitted.residuals[np.argsort(order, kind="stable")]

    def draw(axes: Axes) -> None:
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.plot(np.arange(len(residuals)) + 1, residuals, "o-", color=BLUE, ms=4, linewidth=0.7)
        axes.locator_params("x", integer=True)
        axes.set(xlabel="run", ylabel=titled("measured − fitted", metric.unit))

    return draw_chart(draw, HALF, 3.4)


def _draw_interactions(effects: Effects, pairs: Sequence[Term], title: str, units: Mapping[str, str]) -> Markup:
    def draw(axes: Axes, place: int) -> None:
        across, other = sorted(
            (effects.design.factors[name] for name in pairs[place]), key=lambda one: bool(one.levels)
        )
        stops = list(across.levels) or np.linspace(across.low, across.high, 21).tolist()
        settings: Sequence[str | float] = other.levels or (other.low, other.high)
        for k, setting in enumerate(settings):
            table = pd.DataFrame(product(stops, [setting]), columns=[across.name, other.name])
            name = setting if isinstance(setting, str) else amount(setting, units.get(other.name, ""), 6)
            heights = _predict_pair(effects, (across, other), table)
            axes.plot(
                stops, heights, "o-" if across.levels else "-", color=colour(k), label=f"{other.name} {name}"[:40]
            )
        axes.set(xlabel=titled(across.name, units.get(across.name)), ylabel=title * (place % 3 == 0))
        axes.legend(fontsize=8)

    return draw_panels(draw, list(map(label, pairs)), min(len(pairs), 3), 2.7, WIDE * min(len(pairs) + 0.4, 3) / 3)


def _predict_pair(effects: Effects, pair: tuple[Factor, Factor], table: pd.DataFrame) -> Numbers:
    """With the other numbers at their centres, and averaged over the levels of the other categories."""
    fitted, design = effects.regression, replace(effects.design, factors={one.name: one for one in pair})
    columns = design.columns(table, (term for term in fitted.terms if set(term) <= set(design.factors)))
    return np.asarray(
        fitted.coefficients[0] + sum(x @ fitted.coefficients[fitted.places[term]] for term, x in columns.of.items())
    )
