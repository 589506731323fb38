"""Sets the dates of one file on the clock of another, where only one of the two gives a time zone."""

from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from mm2nn.data.cells import numbers
from mm2nn.data.errors import DataError, problem
from mm2nn.data.sheet import Cells
from mm2nn.ir.columns import Numbers

_ZONED = r"(?i)\d:\d\d[\d:.,]* ?([ap]m)? ?(z|utc|[-+]\d\d(:?\d\d)?)$"


def gives_zone(dates: Cells) -> bool:
    """Whether these give their zone or offset. The first ones speak for all."""
    return bool(numbers.matching(dates[:1_000], _ZONED).any())


def on_other_clock(seconds: Numbers, zone: str | None, *, from_utc: bool, origin: Path | str) -> Numbers:
    """From UTC to the zone's wall clock, or back. Raises DataError without a zone, and for a time that means two."""
    if not zone:
        own, other = ("a", "none") if from_utc else ("no", "one")
        cause = f"the times of {origin} give {own} time zone, and those that they are joined to give {other}"
        raise DataError(problem("bad-date", f'{cause}; name the zone of the plain ones, as in `zone "Europe/Berlin"`'))
    try:
        place = ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise DataError(problem("bad-setting", f'"{zone}" is no time zone; one is "Europe/Berlin", or "UTC"')) from None
    known, moved = ~np.isnan(seconds), seconds.copy()
    times = pd.to_datetime(np.floor(seconds[known]), unit="s")
    wall = times.tz_localize("UTC").tz_convert(place).tz_localize(None) if from_utc else times
    utc = wall.tz_localize(place, ambiguous="NaT", nonexistent="NaT").tz_convert(None)
    if utc.hasnans:
        cause = f"{origin} has a time at {wall[utc.isna()][0]}, when the clocks of {zone} were changed"
        raise DataError(problem("bad-date", f"{cause}; export both files with their zones, or take that hour out"))
    moved[known] += ((wall if from_utc else utc) - times).total_seconds()
    return moved
