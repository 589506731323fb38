"""The style of all charts, and the marks that they are made of."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from io import StringIO
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import ScalarFormatter

from mm2nn.ir.columns import Array, Numbers

BLUE, ORANGE, GREY, INK, FAINT = "#1f6fb2", "#d9640d", "#7b8794", "#1f2933", "#dde2e8"  # as in page.css
PALETTE = (BLUE, ORANGE, "#1a7f4b", "#c0392b", "#7d4fb5", "#8c5a3c", "#d45fa8", "#17a2b8", "#9a9a1e", INK)
WIDE, HALF = 10.0, 4.8  # inches: the width of a page, and of one of two columns
LEGIBLE = 76  # pixels to an inch, below which a chart scrolls and shrinks no further
MOST_POINTS, MOST_CURVES = 1_500, 400
LETTERS_IN_AN_INCH = 11  # of a panel's width, in its title
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mm2nn",
    "text.parse_math": False,
    "font.size": 9.5,
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), "#5b6876"),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.formatter.useoffset", "legend.frameon"), False),
    "axes.edgecolor": "#b8c1cb",
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": "#edf0f4",
}


def colour(place: int) -> str:
    """The colour of a class or cluster, by its number."""
    return PALETTE[place % len(PALETTE)]


def thin(rows: Array, most: int = MOST_POINTS) -> Array:
    """Evenly spaced rows, few enough to draw."""
    return rows[:: len(rows) // most + 1]


def plot_dots(axes: Axes, x: Array, y: Array, tint: str = BLUE, most: int = MOST_POINTS, **style: Any) -> None:
    """A scatter plot, thinned where there are many points."""
    if len(x):
        axes.plot(thin(x, most), thin(y, most), "o", **{"ms": 4.5, "mew": 0, "alpha": 0.7, **style}, color=tint)


def plot_band(axes: Axes, along: Array, curves: Array, tint: str = BLUE, **style: Any) -> None:
    """The median of the curves, within the band that holds nine in ten."""
    with warnings.catch_warnings(action="ignore"):
        low, middle, high = np.nanquantile(thin(curves, MOST_CURVES), [0.05, 0.5, 0.95], axis=0)
    axes.fill_between(along, low, high, color=tint, alpha=0.22, linewidth=0)
    axes.plot(along, middle, color=tint, linewidth=1.2, **style)


def plot_parity(axes: Axes, title: str, *series: tuple[Numbers, Numbers, str]) -> None:
    """Predicted against measured, with the diagonal. Each series is those two and a colour."""
    for measured, predicted, tint in series:
        plot_dots(axes, measured, predicted, tint, alpha=0.55 if tint == BLUE else 1)
    limits = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
    axes.plot(limits, limits, color=GREY, linewidth=1, zorder=1)
    axes.set(xlim=limits, ylim=limits, xlabel=f"measured {title}", ylabel=f"predicted {title}")
    axes.locator_params(nbins=5)
    axes.grid()


def draw_panels(
    draw: Callable[[Axes, int], None], titles: Sequence[str], across: int, height: float, width: float = WIDE
) -> Markup:
    """A small chart for each title, in rows of this height. A narrow page has fewer in a row."""

    def draw_one(place: int, axes: Axes) -> None:
        axes.set_title(fill(titles[place], int(LETTERS_IN_AN_INCH * each), max_lines=3, placeholder=" …"))
        axes.locator_params("y", nbins=4)
        draw(axes, place)

    each = min(width / across, HALF)  # which fits a phone
    charts = (draw_chart(partial(draw_one, place), each, height) for place in range(len(titles)))
    style = f"--across: {across}; --legible: {LEGIBLE * each:.0f}px"
    return Markup(f'<div class="panels" style="{style}">{"".join(charts)}</div>')


def draw_chart(draw: Callable[[Axes], None], width: float, height: float) -> Markup:
    """One chart as inline SVG. Sizes are in inches."""
    return draw_figure(lambda figure: draw(figure.add_subplot()), width, height)


def draw_figure(draw: Callable[[Figure], None], width: float, height: float) -> Markup:
    """A matplotlib figure as inline SVG, in the reports' style."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        layout, text = ConstrainedLayoutEngine(), StringIO()
        canvas = FigureCanvasSVG(figure := Figure((width, height), dpi=72, layout=layout))
        draw(figure)
        for axis in (one for axes in figure.axes for one in (axes.xaxis, axes.yaxis)):
            reach = np.abs(axis.get_view_interval()).max()
            if isinstance(axis.get_major_formatter(), ScalarFormatter) and 1e3 <= reach < 1e9:
                axis.set_major_formatter("{x:,.12g}")
        layout.execute(figure)  # `savefig` would draw it all once more for this
        figure.set_layout_engine("none")
        canvas.print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))  # type: ignore[no-untyped-call]
    return Markup(f'<svg style="--legible: {LEGIBLE * width:.0f}px"' + text.getvalue().partition("<svg")[2])
