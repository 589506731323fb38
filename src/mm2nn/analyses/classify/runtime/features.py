"""What a model may read of a window: its statistics and spectra, its shapes and, of a whole curve, its duration."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Array, Numbers
from mm2nn.signals import spectra
from mm2nn.signals.shapes import Shape, shape_features, shapes_of

VALUES_AT_ONCE = 2**18


@cache
def shapes_on_offer(channels: tuple[str, ...], length: int) -> dict[str, Shape]:
    """All features beyond the spectral ones, by their column names. The duration is the last."""
    named = {
        f"{channel}_{one.name}": one._replace(words=f"{channel}'s {one.words}")
        for channel in channels
        for one in shapes_of(length)
    }
    return named | {f"{channels[0]}_duration": Shape("duration", "the duration", is_placed=True)}


def describe(
    values: Array, durations: Numbers | None, channels: tuple[str, ...], shapes: Sequence[str]
) -> pd.DataFrame:
    """A row for each window, with all spectral features and then these shapes."""
    length, found = values.shape[1], spectra.features(values)
    if shapes:
        places = _places(channels, length).get_indexer(pd.Index(shapes))
        durations, parts = np.zeros(len(values)) if durations is None else durations, []
        for rows in np.array_split(np.arange(len(values)), min(values.size // VALUES_AT_ONCE + 1, len(values))):
            every = np.column_stack([shape_features(values[rows]).reshape(len(rows), -1), durations[rows]])
            parts.append(every[:, places])
        found = np.hstack([found, np.concatenate(parts)])
    return pd.DataFrame(found, columns=[*spectra.feature_names(channels, length), *shapes])


def in_words(channels: tuple[str, ...], length: int, rate: float | None) -> dict[str, str]:
    """Every feature in the engineer's words, by its column name."""
    names, words = spectra.feature_names(channels, length), spectra.feature_words(channels, length, rate)
    return dict(zip(names, words, strict=True)) | {k: one.words for k, one in shapes_on_offer(channels, length).items()}


@cache
def _places(channels: tuple[str, ...], length: int) -> "pd.Index[str]":
    return pd.Index(list(shapes_on_offer(channels, length)))
