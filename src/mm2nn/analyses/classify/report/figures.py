"""Charts of windows and their classes."""

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.analyses.classify.learners import Windows
from mm2nn.reporting.drawing import MOST_CURVES, colour, draw_panels, plot_band, thin
from mm2nn.signals.spectra import band_edges, spectrum

CHANNELS, CLASSES, POINTS = 6, 8, 400  # the most that are drawn


def draw_classes(windows: Windows, rate: float) -> Markup:
    """Each class's median and its band, for each channel: of whole curves as they are, and else of the spectra."""
    length, is_whole = windows.values.shape[1], windows.durations is not None
    edges, shown = band_edges(length) * rate / length, thin(np.arange(length), POINTS)
    commonest = np.argsort(-np.bincount(windows.classes), kind="stable")[:CLASSES].tolist()

    def draw(axes: Axes, channel: int) -> None:
        for place, label in enumerate(commonest):
            own = windows.values[thin(np.flatnonzero(windows.classes == label), MOST_CURVES), :, channel : channel + 1]
            if is_whole:
                along, curves = 100 * shown / (length - 1), own[:, shown, 0]
            else:
                along, curves = (edges[1:] + edges[:-1]) / 2, 10 * spectrum(own)[:, 0]
            plot_band(axes, along, curves, colour(place), label=windows.levels[label])
        axes.set(xlabel="% of the way" if is_whole else "frequency [Hz]")
        if not channel:
            axes.set(ylabel="" if is_whole else "power [dB]")
            axes.legend()

    return draw_panels(draw, windows.channels[:CHANNELS], min(len(windows.channels), 3), 3)
