"""Charts of windows and their classes."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.ir.columns import Array, Indices
from mm2nn.reporting.drawing import MOST_CURVES, band, colour, panels, thinned
from mm2nn.signals.spectra import band_edges, spectrum

CHANNELS, CLASSES = 6, 8  # the most that are drawn


def spectra(windows: Array, classes: Indices, levels: Sequence[str], channels: Sequence[str], rate: float) -> Markup:
    edges = band_edges(windows.shape[1]) * rate / windows.shape[1]
    commonest = np.argsort(-np.bincount(classes), kind="stable")[:CLASSES].tolist()

    def draw(axes: Axes, channel: int) -> None:
        for place, label in enumerate(commonest):
            own = windows[thinned(np.flatnonzero(classes == label), MOST_CURVES), :, channel : channel + 1]
            band(axes, (edges[1:] + edges[:-1]) / 2, 10 * spectrum(own)[:, 0], colour(place), label=levels[label])
        axes.set(xlabel="frequency [Hz]")
        if not channel:
            axes.set(ylabel="power [dB]")
            axes.legend()

    return panels(draw, channels[:CHANNELS], min(len(channels), 3), 3)
