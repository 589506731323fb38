"""Charts as SVG, for pages that work offline."""

from collections.abc import Callable, Sequence
from io import StringIO
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mm2nn.core.columns import Mask, Numbers
from mm2nn.core.predictor import Metric

BLUE, ORANGE, GREY = "#1f6fb2", "#d9640d", "#7b8794"
PALETTE = (BLUE, ORANGE, "#1a7f4b", "#c0392b", "#7d4fb5", "#8c5a3c", "#d45fa8", "#17a2b8", "#9a9a1e", "#1f2933")
MOST_POINTS = 1_500
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mm2nn",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


def predicted_against_measured(metric: Metric, measured: Numbers, predicted: Numbers, suspect: Mask) -> Markup:
    def draw(axes: Axes) -> None:
        for rows, colour, label in ((~suspect, BLUE, "held-out row"), (suspect, ORANGE, "suspect reading")):
            shown = np.flatnonzero(rows)[:: rows.sum() // MOST_POINTS + 1]
            if len(shown):
                axes.plot(measured[shown], predicted[shown], "o", ms=4, mew=0, alpha=0.55, color=colour, label=label)
        limits = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
        axes.plot(limits, limits, color=GREY, linewidth=1, zorder=0, label="no error")
        name = f"{metric.name} [{metric.unit}]" if metric.unit else metric.name
        axes.set(xlim=limits, ylim=limits, xlabel=f"measured {name}", ylabel=f"predicted {name}")
        axes.locator_params(nbins=6)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, handletextpad=0.3, columnspacing=1)

    return svg(draw, width=5.6, height=5.2)


def trade_off(goals: Sequence[str], values: Numbers, chosen: int) -> Markup:
    """The first two goals, with a third as the colour. Points are numbered as the rows of their table."""

    def draw(axes: Axes) -> None:
        if len(goals) == 2:
            axes.plot(*values.T, "o-", color=BLUE, linewidth=1)
        else:
            axes.figure.colorbar(axes.scatter(values[:, 0], values[:, 1], c=values[:, 2]), label=goals[2])
        axes.plot(*values[chosen, :2], "o", ms=13, mfc="none", mew=2, color=ORANGE)
        for number, point in enumerate(values[:, :2].tolist(), start=1):
            axes.annotate(str(number), point, (7, 6), textcoords="offset points", color=GREY, fontsize=8)
        axes.set(xlabel=goals[0], ylabel=goals[1])
        axes.locator_params(nbins=6)

    return svg(draw, width=6.4, height=4.4)


def trend(title: str, values: Numbers) -> Markup:
    def draw(axes: Axes) -> None:
        visits, every = np.arange(1, len(values) + 1), len(values) // 400 + 1
        axes.plot(visits[::every], values[::every], "o", ms=3, mew=0, alpha=0.5, color=BLUE)
        axes.plot(visits[[0, -1]], np.polyval(np.polyfit(visits, values, 1), visits[[0, -1]]), color=ORANGE)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set(xlabel="visit")

    return svg(draw, width=7.5, height=2.2)


def colour(place: int) -> str:
    return PALETTE[place % len(PALETTE)]


def svg(draw: Callable[[Axes], None], width: float, height: float) -> Markup:
    return drawn(lambda figure: draw(figure.add_subplot()), width, height)


def drawn(draw: Callable[[Figure], None], width: float, height: float) -> Markup:
    with mpl.rc_context(STYLE):
        figure, text = Figure((width, height), layout="constrained"), StringIO()
        draw(figure)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = text.getvalue()
    return Markup(document[document.index("<svg") :])
