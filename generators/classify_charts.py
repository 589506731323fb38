"""Charts of windows and their classes."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from mm2nn.core.columns import Array, Indices
from mm2nn.generators.charts import colour, drawn
from mm2nn.signals.spectra import band_edges, spectrum

WINDOWS, CHANNELS, CLASSES = 400, 6, 8  # the most that are drawn


def spectra(windows: Array, classes: Indices, levels: Sequence[str], channels: Sequence[str], rate: float) -> Markup:
    edges, shown = band_edges(windows.shape[1]) * rate / windows.shape[1], channels[:CHANNELS]
    middles, across = (edges[1:] + edges[:-1]) / 2, min(len(shown), 3)
    down = -(-len(shown) // across)

    def draw(figure: Figure) -> None:
        grid = [figure.add_subplot(down, across, place + 1) for place in range(len(shown))]
        for label, level in enumerate(levels[:CLASSES]):
            rows = np.flatnonzero(classes == label)
            decibels = 10 * spectrum(windows[rows[:: len(rows) // WINDOWS + 1], :, :CHANNELS])
            for axes, (low, middle, high) in zip(
                grid, np.quantile(decibels, [0.1, 0.5, 0.9], axis=0).swapaxes(0, 1), strict=True
            ):
                axes.fill_between(middles, low, high, color=colour(label), alpha=0.2, linewidth=0)
                axes.plot(middles, middle, color=colour(label), label=level)
        for axes, name in zip(grid, shown, strict=True):
            axes.set(title=name, xlabel="Hz")
        grid[0].set(ylabel="power [dB]")
        grid[0].legend(frameon=False)

    return drawn(draw, width=9, height=3 * down)
