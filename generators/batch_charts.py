"""Charts of batches: their sensors, their clusters, and the odd ones against their peers."""

import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from mm2nn.core.columns import Array, Indices, Mask, Numbers
from mm2nn.generators.charts import BLUE, GREY, MOST_POINTS, ORANGE, colour, drawn, svg

ACROSS, MOST_BANDED, MOST_MARKS = 3, 300, 150


def over_phases(series: Array, titles: Sequence[str], phases: Sequence[str]) -> Markup:
    """`series` is batches × points × sensors."""

    def draw(figure: Figure) -> None:
        for place, axes in enumerate(_grid(figure, titles)):
            _band(axes, series[:, :, place], phases)

    return drawn(draw, 9, _height(titles))


def over_batches(columns: Mapping[str, Numbers], anomalous: Mask) -> Markup:
    def draw(figure: Figure) -> None:
        numbers = np.arange(len(anomalous))
        for axes, values in zip(_grid(figure, list(columns)), columns.values(), strict=True):
            for rows, tint in ((numbers[~anomalous], BLUE), (numbers[anomalous], ORANGE)):
                shown = rows[:: len(numbers) // MOST_MARKS + 1]
                axes.plot(shown + 1, values[shown], "o", ms=3, mew=0, color=tint)
            axes.locator_params("x", nbins=4, integer=True)

    return drawn(draw, 9, _height(list(columns)))


def against_peers(own: Array, peers: Array, titles: Sequence[str], phases: Sequence[str]) -> Markup:
    def draw(figure: Figure) -> None:
        for place, axes in enumerate(_grid(figure, titles)):
            _band(axes, peers[:, :, place], phases)
            axes.plot(np.arange(len(own)) + 0.5, own[:, place], color=ORANGE, linewidth=1.4)

    return drawn(draw, 9, _height(titles) + 0.3)


def scores(values: Numbers, names: Sequence[str]) -> Markup:
    def draw(axes: Axes) -> None:
        numbers = np.arange(len(values))
        for rows, tint in ((numbers[values <= 1], BLUE), (numbers[values > 1], ORANGE)):
            shown = rows[:: len(rows) // MOST_POINTS + 1]
            axes.plot(shown + 1, values[shown], "o", ms=4, mew=0, color=tint)
        for row in [row for row in np.argsort(-values)[:5] if values[row] > 1]:
            axes.annotate(names[row][:20], (row + 1, values[row]), (4, 3), textcoords="offset points", fontsize=8)
        axes.axhline(1, color=GREY, linewidth=1)
        axes.set(xlabel="batch, in order", ylabel="anomaly score", ylim=0)
        axes.locator_params("x", integer=True)

    return svg(draw, 9, 3)


def components(points: Numbers, labels: Indices, anomalous: Mask) -> Markup:
    def draw(axes: Axes) -> None:
        shown = np.arange(len(labels)) % (len(labels) // MOST_POINTS + 1) == 0
        for label in np.unique(labels):
            own = points[shown & (labels == label)]
            name = f"cluster {label + 1} ({(labels == label).sum():,})"
            axes.plot(own[:, 0], own[:, 1], "o", ms=5, mew=0, alpha=0.7, color=colour(label), label=name)
        if anomalous.any():
            axes.plot(*points[shown & anomalous, :2].T, "o", ms=9, mfc="none", color="black", label="anomalous")
        axes.set(xlabel="first principal component", ylabel="second")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return svg(draw, 8, 4)


def dendrogram(linkage: Numbers, names: Sequence[str], labels: Indices) -> Markup:
    def draw(axes: Axes) -> None:
        short = [name[-16:] for name in names]
        tree = hierarchy.dendrogram(
            linkage, labels=short, link_color_func=lambda _: GREY, leaf_font_size=7, leaf_rotation=90, ax=axes
        )
        for text, leaf in zip(axes.get_xticklabels(), tree["leaves"], strict=True):
            text.set_color(colour(labels[leaf]))
        axes.set(ylabel="warped distance")

    return svg(draw, 9, 3.4)


def heat_map(coefficients: Numbers, names: Sequence[str]) -> Markup:
    def draw(axes: Axes) -> None:
        order = hierarchy.leaves_list(hierarchy.linkage(np.abs(coefficients), "average"))
        mesh = axes.pcolormesh(coefficients[np.ix_(order, order)], cmap="RdBu", vmin=-1, vmax=1)
        places = np.arange(len(order))
        axes.set_yticks(places + 0.5, [f"{names[one][:55]}  {k + 1}" for k, one in enumerate(order)], fontsize=8)
        axes.set_xticks(places + 0.5, list(map(str, places + 1)), fontsize=8)
        axes.invert_yaxis()
        bar = axes.figure.colorbar(mesh, label="Spearman's coefficient")
        if bar.solids:
            bar.solids.set_rasterized(False)  # the page allows no images

    return svg(draw, 9, 1.2 + 0.2 * len(names))


def _height(titles: Sequence[str]) -> float:
    return 1.7 * -(-len(titles) // ACROSS)


def _grid(figure: Figure, titles: Sequence[str]) -> Iterator[Axes]:
    across = min(max(len(titles), 2), ACROSS)
    for place, title in enumerate(titles):
        axes = figure.add_subplot(-(-len(titles) // ACROSS), across, place + 1)
        axes.set_title(title[:40], loc="left", fontsize=9)
        axes.tick_params(labelsize=8)
        axes.locator_params("y", nbins=4)
        yield axes


def _band(axes: Axes, curves: Array, phases: Sequence[str]) -> None:
    with warnings.catch_warnings(action="ignore"):
        low, middle, high = np.nanquantile(curves[:: len(curves) // MOST_BANDED + 1], [0.05, 0.5, 0.95], axis=0)
    along, points = np.arange(curves.shape[1]) + 0.5, curves.shape[1] // len(phases)
    axes.fill_between(along, low, high, color=BLUE, alpha=0.25, linewidth=0)
    axes.plot(along, middle, color=BLUE, linewidth=0.8)
    for place in range(1, len(phases)):
        axes.axvline(place * points, color=GREY, linewidth=0.5)
    every = len(phases) // 13 + 1
    axes.set_xticks(
        (np.arange(len(phases))[::every] + 0.5) * points, [one[: max(30 // len(phases), 3)] for one in phases[::every]]
    )
    axes.tick_params("x", length=0, labelsize=7)
    axes.set_xlim(0, curves.shape[1])
