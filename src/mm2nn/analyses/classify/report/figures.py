"""Charts of windows and their classes."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.ir.columns import Array, Indices
from mm2nn.reporting.drawing import MOST_CURVES, colour, draw_panels, plot_band, thin
from mm2nn.signals.spectra import band_edges, spectrum

CHANNELS, CLASSES = 6, 8  # the most that are drawn


def draw_spectra(
    windows: Array, classes: Indices, levels: Sequence[str], channels: Sequence[str], rate: float
) -> Markup:
    """Each class's median power spectrum and its band, for each channel."""
    edges = band_edges(windows.shape[1]) * rate / windows.shape[1]
    commonest = np.argsort(-np.bincount(classes), kind="stable")[:CLASSES].tolist()

    def draw(axes: Axes, channel: int) -> None:
        for place, label in enumerate(commonest):
            own = windows[thin(np.flatnonzero(classes == label), MOST_CURVES), :, channel : channel + 1]
            plot_band(axes, (edges[1:] + edges[:-1]) / 2, 10 * spectrum(own)[:, 0], colour(place), label=levels[label])
        axes.set(xlabel="frequency [Hz]")
        if not channel:
            axes.set(ylabel="power [dB]")
            axes.legend()

    return draw_panels(draw, channels[:CHANNELS], min(len(channels), 3), 3)
