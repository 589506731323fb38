"""The drawing of a latent-variable model: the usual spectrum, and the weight of each column."""

import re

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from mm2nn.ir.columns import Numbers
from mm2nn.ir.predictor import Metric
from mm2nn.learning.latent.plan import TrainedLatent
from mm2nn.reporting.drawing import GREY, WIDE, colour, draw_figure, plot_band

MOST_LEVELS, MOST_SPECTRA = 6, 6


def draw_spectrum(trained: TrainedLatent, table: pd.DataFrame, metric: Metric) -> Markup:
    """Those that weigh most, if there are many. Columns that are no curve have no common unit: only weights show."""
    effects = trained.weights * np.nanstd(table[list(trained.spectra.columns)].to_numpy(np.float64), axis=0)
    parts = list(trained.spectra.split(effects))
    shown = parts if len(parts) <= MOST_SPECTRA else sorted(parts, key=lambda one: -np.abs(one[1]).sum())[:MOST_SPECTRA]
    heights = [2.4 + 2 * spectrum.is_curve for spectrum, _ in shown]

    def draw(figure: Figure) -> None:
        cells = figure.add_gridspec(len(shown), height_ratios=heights)
        for row, (spectrum, own) in enumerate(shown):
            along, label = _positions(spectrum.columns)
            *above, below = cells[row].subgridspec(1 + spectrum.is_curve, 1).subplots(sharex=True, squeeze=False)[:, 0]
            for axes in above:
                plot_band(axes, along, table[list(spectrum.columns)].to_numpy(np.float64))
                axes.set_title(f"{spectrum.name}: the median, and nine in ten rows")
            below.axhline(0, color=GREY, linewidth=0.8)
            levels = metric.levels[-len(own) :] or (metric.name,)
            for place, (level, weights) in enumerate(zip(levels[:MOST_LEVELS], own, strict=False)):
                style = "-" if spectrum.is_curve else "."
                below.plot(along, weights, style, color=colour(place), linewidth=1, markersize=4, label=level)
            below.set(title="The weight of each column", xlabel=f"{spectrum.name}{label}", ylabel=metric.unit)
            if metric.levels:
                below.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return draw_figure(draw, WIDE, sum(heights))


def _positions(columns: tuple[str, ...]) -> tuple[Numbers, str]:
    """The numbers in the names, such as wavelengths, if they run one way."""
    found = [re.search(r"(?<![^_])\d+(_\d+)?$|\d+$", name) for name in columns]
    numbers = np.array([float(one[0].replace("_", ".")) if one else np.nan for one in found])
    if (np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all():
        return numbers, ""
    return np.arange(1.0, len(columns) + 1), ", column by column"
