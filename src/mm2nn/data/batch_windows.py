"""The batches that `batch every` cuts by the clock."""

from datetime import datetime, timedelta

import numpy as np

from mm2nn.data.zones import HOUR, both_readings, spell_offset
from mm2nn.ir.columns import GAP, Numbers, Texts

DATES = 1e9, 1e10  # seconds since 1970 that are shown as a date


def windows(seconds: Numbers, wall: Numbers, zone: str, length: float) -> Texts:
    """Each is named by its start on the clock, a multiple of its length, so it is the same wherever reading began.

    The two passes of a repeated hour have short windows of their own, which an offset in the name tells apart.
    """
    known, codes = ~np.isnan(seconds), np.full(len(seconds), GAP, np.intp)
    starts = np.floor(np.round(wall[known] / length, 6)) * length
    offsets = (wall - seconds)[known].round() * (length <= HOUR)
    _, first, codes[known] = np.unique(starts - offsets, return_index=True, return_inverse=True)
    starts, offsets = starts[first], offsets[first]
    is_marked = both_readings(starts, zone)[0] < starts - offsets - 1 if zone and length <= HOUR else offsets != 0
    marks = (spell_offset(offset) if marked else "" for offset, marked in zip(offsets, is_marked, strict=True))
    return Texts(codes, tuple(_named(start) + mark for start, mark in zip(starts.tolist(), marks, strict=True)))


def _named(start: float) -> str:
    return str(datetime(1970, 1, 1) + timedelta(seconds=start)) if DATES[0] < start < DATES[1] else f"{start:.15g} s"
