"""Charts of batches: their sensors, their clusters, and the odd ones against their peers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from scipy.cluster import hierarchy

from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.reporting.drawing import BLUE, FAINT, GREY, HALF, INK, ORANGE, WIDE, band, colour, dots, panels, svg

ACROSS, MOST_MARKS, MOST_NAMED = 3, 150, 8


def over_phases(series: Array, titles: Sequence[str], phases: Sequence[str]) -> Markup:
    """`series` is batches × points × sensors."""
    return panels(lambda axes, place: _phased(axes, series[:, :, place], phases), titles, ACROSS, 1.8)


def over_batches(columns: Mapping[str, Numbers], anomalous: Mask) -> Markup:
    def draw(axes: Axes, place: int) -> None:
        _in_order(axes, list(columns.values())[place], anomalous, most=MOST_MARKS, ms=3.5)
        axes.locator_params("x", nbins=4)

    return panels(draw, list(columns), min(len(columns), ACROSS), 1.8)


def against_peers(own: Array, peers: Array, titles: Sequence[str], phases: Sequence[str]) -> Markup:
    def draw(axes: Axes, place: int) -> None:
        _phased(axes, peers[:, :, place], phases)
        axes.plot(np.arange(len(own)) + 0.5, own[:, place], color=ORANGE, linewidth=1.4)

    return panels(draw, titles, len(titles), 1.9, HALF if len(titles) == 1 else WIDE)


def scores(values: Numbers, names: Sequence[str]) -> Markup:
    def draw(axes: Axes) -> None:
        _in_order(axes, values, values > 1, alpha=1)
        named, top = list[int](), np.nanmax(values)
        for row in np.argsort(-values)[: min((values > 1).sum(), MOST_NAMED)].tolist():
            room = len(values) * (len(names[row][:20]) + 2) / 140
            if all(abs(row - one) > room or values[one] - values[row] > top / 15 for one in named):
                axes.annotate(names[row][:20], (row + 1, values[row]), (4, 3), textcoords="offset points", fontsize=8)
                named.append(row)
        axes.axhline(1, color=GREY, linewidth=1)
        axes.set(xlabel="batch, in order", ylabel="anomaly score", ylim=0)

    return svg(draw, WIDE, 2.8)


def components(points: Numbers, labels: Indices, anomalous: Mask) -> Markup:
    def draw(axes: Axes) -> None:
        for label in np.unique(labels):
            own = points[labels == label]
            dots(axes, own[:, 0], own[:, 1], colour(label), label=f"cluster {label + 1} ({len(own):,})")
        odd = points[anomalous]
        dots(axes, odd[:, 0], odd[:, 1], INK, ms=9, mew=1, mfc="none", label="anomalous")
        axes.set(xlabel="the main difference between batches", ylabel="the next greatest")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return svg(draw, WIDE, 3.4)


def dendrogram(linkage: Numbers, names: Sequence[str], labels: Indices) -> Markup:
    def draw(axes: Axes) -> None:
        short = [name[-16:] for name in names]
        tree = hierarchy.dendrogram(
            linkage, labels=short, link_color_func=lambda _: GREY, leaf_font_size=7, leaf_rotation=90, ax=axes
        )
        for text, leaf in zip(axes.get_xticklabels(), tree["leaves"], strict=True):
            text.set_color(colour(labels[leaf]))
        axes.set(ylabel="difference of curves")

    return svg(draw, WIDE, 3.4)


def heat_map(coefficients: Numbers, names: Sequence[str]) -> Markup:
    def draw(axes: Axes) -> None:
        order = hierarchy.leaves_list(hierarchy.linkage(np.abs(coefficients), "average"))
        mesh = axes.pcolormesh(coefficients[np.ix_(order, order)], cmap="RdBu", vmin=-1, vmax=1)
        places = np.arange(len(order))
        axes.set_yticks(places + 0.5, [f"{names[one][:55]}  {k + 1}" for k, one in enumerate(order)], fontsize=8)
        axes.set_xticks(places + 0.5, list(map(str, places + 1)), fontsize=8)
        axes.invert_yaxis()
        bar = axes.figure.colorbar(mesh, label="correlation (Spearman)")
        if bar.solids:
            bar.solids.set_rasterized(False)  # the page allows no images

    return svg(draw, WIDE, 1.2 + 0.2 * len(names))


def _in_order(axes: Axes, values: Numbers, anomalous: Mask, **style: Any) -> None:
    for rows, tint in ((~anomalous, BLUE), (anomalous, ORANGE)):
        dots(axes, np.flatnonzero(rows) + 1, values[rows], tint, **style)
    axes.locator_params("x", integer=True)


def _phased(axes: Axes, curves: Array, phases: Sequence[str]) -> None:
    points, every = curves.shape[1] // len(phases), len(phases) // 13 + 1
    band(axes, np.arange(curves.shape[1]) + 0.5, curves)
    for place in range(1, len(phases)):
        axes.axvline(place * points, color=FAINT, linewidth=1, zorder=0)
    names = [one[: max(30 // len(phases), 3)] for one in phases[::every]]
    axes.set_xticks((np.arange(len(phases))[::every] + 0.5) * points, names)
    axes.tick_params("x", length=0, labelsize=8)
    axes.set_xlim(0, curves.shape[1])
