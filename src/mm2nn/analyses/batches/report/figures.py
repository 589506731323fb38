"""Charts of batches: their sensors, their clusters, and the odd ones against their peers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from scipy.cluster import hierarchy

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.report import data_overview
from mm2nn.analyses.batches.train.clustering import WARPED_POINTS, dtw_linkage
from mm2nn.analyses.batches.train.review import Review
from mm2nn.common.text import titled
from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.reporting.drawing import (
    BLUE,
    FAINT,
    GREY,
    HALF,
    INK,
    ORANGE,
    WIDE,
    colour,
    draw_chart,
    draw_panels,
    plot_band,
    plot_dots,
)

HIGHEST = 10  # score that is drawn
ACROSS, MOST_MARKS, MOST_NAMED = 3, 150, 8
MOST_EXPLAINED, MOST_PEERS, MOST_SENSORS, MOST_WARPED, MOST_MAPPED = 8, 300, 24, 80, 24


def draw_over_phases(series: Array, titles: Sequence[str], phases: Sequence[str]) -> Markup:
    """Each sensor's median and band over the phases. `series` is batches × points × sensors."""
    return draw_panels(lambda axes, place: _plot_phases(axes, series[:, :, place], phases), titles, ACROSS, 1.8)


def draw_over_batches(columns: Mapping[str, Numbers], anomalous: Mask) -> Markup:
    """A run chart of each column, with the anomalous batches marked."""

    def draw(axes: Axes, place: int) -> None:
        _plot_in_order(axes, list(columns.values())[place], anomalous, most=MOST_MARKS, ms=3.5)
        axes.locator_params("x", nbins=4)

    return draw_panels(draw, list(columns), min(len(columns), ACROSS), 1.8)


def draw_against_peers(own: Array, peers: Array, titles: Sequence[str], phases: Sequence[str]) -> Markup:
    """One batch's curves over the band of its peers."""

    def draw(axes: Axes, place: int) -> None:
        _plot_phases(axes, peers[:, :, place], phases)
        axes.plot(np.arange(len(own)) + 0.5, own[:, place], color=ORANGE, linewidth=1.4)

    return draw_panels(draw, titles, len(titles), 1.9, HALF if len(titles) == 1 else WIDE)


def draw_anomaly_scores(values: Numbers, names: Sequence[str], near: int) -> Markup:
    """Each batch's anomaly score against the limit, with the worst named, and so many of those `near` it."""

    values = values.clip(max=HIGHEST)

    def draw(axes: Axes) -> None:
        _plot_in_order(axes, values, values > 1, alpha=1)
        named, top = list[int](), max(np.nanmax(values), 1)
        for row in np.argsort(-values)[: min((values > 1).sum() + near, MOST_NAMED)].tolist():
            room = len(values) * (len(names[row][:20]) + 2) / 140
            if all(abs(row - one) > room or values[one] - values[row] > top / 15 for one in named):
                axes.annotate(names[row][:20], (row + 1, values[row]), (4, 3), textcoords="offset points", fontsize=8)
                named.append(row)
        axes.axhline(1, color=GREY, linewidth=1)
        axes.set(xlabel="batch, in order", ylabel="anomaly score", ylim=(0, min(1.08 * top, HIGHEST + 0.3)))

    return draw_chart(draw, WIDE, 2.8)


def draw_pca_scores(points: Numbers, shares: Numbers, labels: Indices, anomalous: Mask) -> Markup:
    """The batches on their first two principal components, by cluster."""

    def draw(axes: Axes) -> None:
        for label in np.unique(labels):
            own = points[labels == label]
            plot_dots(axes, own[:, 0], own[:, 1], colour(label), label=f"cluster {label + 1} ({len(own):,})")
        odd = points[anomalous]
        plot_dots(axes, odd[:, 0], odd[:, 1], INK, ms=9, mew=1, mfc="none", label="anomalous")
        axes.set(xlabel=f"the main difference between batches ({shares[0]:.0%})", ylabel=f"the next ({shares[1]:.0%})")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return draw_chart(draw, WIDE, 3.4)


def draw_dendrogram(linkage: Numbers, names: Sequence[str], labels: Indices) -> Markup:
    """The hierarchical clustering of the batches' curves."""

    def draw(axes: Axes) -> None:
        short = [name[-16:] for name in names]
        tree = hierarchy.dendrogram(
            linkage, labels=short, link_color_func=lambda _: GREY, leaf_font_size=8, leaf_rotation=90, ax=axes
        )
        for text, leaf in zip(axes.get_xticklabels(), tree["leaves"], strict=True):
            text.set_color(colour(labels[leaf]))
        axes.set(ylabel="difference of curves")

    return draw_chart(draw, WIDE, 3.4)


def draw_correlations(coefficients: Numbers, names: Sequence[str]) -> Markup:
    """A heat map of the features' correlations, with like features together."""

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

    return draw_chart(draw, WIDE, 1.2 + 0.2 * len(names))


def _plot_in_order(axes: Axes, values: Numbers, anomalous: Mask, **style: Any) -> None:
    for rows, tint in ((~anomalous, BLUE), (anomalous, ORANGE)):
        plot_dots(axes, np.flatnonzero(rows) + 1, values[rows], tint, **style)
    axes.locator_params("x", integer=True)


def _plot_phases(axes: Axes, curves: Array, phases: Sequence[str]) -> None:
    points, every = curves.shape[1] // len(phases), len(phases) // 13 + 1
    plot_band(axes, np.arange(curves.shape[1]) + 0.5, curves)
    for place in range(1, len(phases)):
        axes.axvline(place * points, color=FAINT, linewidth=1, zorder=0)
    names, room = phases[::every], max(26 // len(phases), 3)
    if max(map(len, names)) > room:  # on two lines in turn, each has twice the room
        short = (one if len(one) <= 2 * room + 1 else one[: 2 * room] + "…" for one in names)
        names = ["\n" * (at % 2) + one for at, one in enumerate(short)]
    axes.set_xticks((np.arange(len(phases))[::every] + 0.5) * points, names)
    axes.tick_params("x", length=0, labelsize=8)
    axes.set_xlim(0, curves.shape[1])


def draw_figures(job: BatchesJob, batches: BatchSet, review: Review, correlations: pd.DataFrame) -> dict[str, Any]:
    """All the charts of a review, under the names that its template uses."""
    layout, anomalous = batches.layout, review.anomalous
    titles = {name: titled(name, unit) for name, unit in job.units.items()}
    shown = [titles[name] for name in layout.sensors[:MOST_SENSORS]]
    means = batches.values[:, [one.statistic == "mean" for one in layout.features]].reshape(*batches.samples.shape, -1)
    with np.errstate(invalid="ignore"):
        weights = batches.samples[:, :, None] * ~np.isnan(means)
        means = np.nansum(means * weights, axis=1) / weights.sum(axis=1)
    sample = np.sort(np.random.default_rng(job.seed).permutation(len(anomalous))[:MOST_WARPED])
    tree = dtw_linkage([_unwarp_phases(batches, row) for row in sample])
    found: dict[str, Any] = {
        "scores": draw_anomaly_scores(review.scores, batches.names, len(review.doubts)),
        "explained": {
            batches.names[row]: _draw_anomaly(batches, review, row, titles) for row in review.worst[:MOST_EXPLAINED]
        },
        "sensors_shown": len(shown),
        "over_phases": draw_over_phases(batches.series, shown, layout.phases),
        "over_batches": draw_over_batches(dict(zip(shown, means.T, strict=False)), anomalous),
        "components": draw_pca_scores(review.components, review.explained, review.clusters, anomalous),
        "dendrogram": draw_dendrogram(tree, [batches.names[row] for row in sample], review.clusters[sample]),
        "warped": len(sample),
    }
    if targets := data_overview.numeric_targets(job, batches):
        found["lab"] = draw_over_batches({titles[one]: batches.facts[one].to_numpy() for one in targets}, anomalous)
    if len(mapped := _choose_heat_map_features(batches, correlations)) > 1:
        table = pd.DataFrame(batches.values[:: len(anomalous) // 2_000 + 1, mapped]).corr("spearman").fillna(0)
        found["heat_map"] = draw_correlations(table.to_numpy(), [layout.features[one].name for one in mapped])
    return found


def _draw_anomaly(batches: BatchSet, review: Review, row: int, titles: dict[str, str]) -> str:
    layout = batches.layout
    named = dict.fromkeys(one.sensor for one in review.reasons[row])
    places = [layout.sensors.index(name) for name in named if name in layout.sensors]
    peers = np.flatnonzero((review.groups == review.groups[row]) & ~review.anomalous)[:MOST_PEERS]
    if not places or not len(peers):
        return ""
    names = [titles[layout.sensors[place]] for place in places]
    return draw_against_peers(batches.series[row][:, places], batches.series[peers][:, :, places], names, layout.phases)


def _unwarp_phases(batches: BatchSet, row: int) -> Array:
    """A batch's curves, with each phase given back its own length."""
    lengths = np.repeat(batches.samples[row], batches.layout.points).cumsum()
    count = np.clip(
        round(WARPED_POINTS * lengths[-1] / np.median(batches.samples.sum(axis=1) * batches.layout.points + 1)),
        2,
        3 * WARPED_POINTS,
    )
    curves: Array = batches.series[row][lengths.searchsorted((np.arange(count) + 0.5) / count * lengths[-1])]
    return curves


def _choose_heat_map_features(batches: BatchSet, correlations: pd.DataFrame) -> list[int]:
    """The features that go most with the lab results; without those, durations, parameters and means."""
    if len(correlations):
        return list(dict.fromkeys(correlations["spearman"].abs().sort_values(ascending=False).index))[:MOST_MAPPED]
    varies = np.fmin.reduce(batches.values) < np.fmax.reduce(batches.values)
    longest = batches.layout.phases[batches.samples.sum(axis=0).argmax()]
    plain = [
        k
        for k, one in enumerate(batches.layout.features)
        if varies[k] and one.statistic in ("duration", "value", "mean")
    ]
    return sorted(plain, key=lambda place: batches.layout.features[place].phase not in (longest, ""))[:MOST_MAPPED]
