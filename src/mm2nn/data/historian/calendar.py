"""Where periods begin and end, and how their starts are written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.data import zones
from mm2nn.data.errors import DataError, problem
from mm2nn.data.historian.offsets import Offsets
from mm2nn.data.sheet import Cells
from mm2nn.data.times import Times
from mm2nn.data.zones import DAY, HOUR
from mm2nn.ir.columns import Numbers

MOST_PERIODS = 2**25  # in one window
_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Calendar:
    """Periods of over an hour follow the plant's clock, so that a day may have 23 hours or 25."""

    length: float
    origin: float
    times: Times
    offsets: Offsets  # where the times have no zone
    unit: float  # seconds in one of the times, where those are numbers

    @classmethod
    def of(cls, reading: Mapping[str, str], times: Times, offsets: Offsets, unit: float) -> "Calendar":
        start = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", reading.get("periodStart", "0:00"))
        if not start:
            raise DataError(problem("bad-setting", 'a period starts at a time of day, as in `every 8 h from "06:00"`'))
        length = float(reading["periodSeconds"])
        origin = 3_600 * int(start[1]) + 60 * int(start[2]) + (_MONDAY if length % (7 * DAY) == 0 else 0)
        return cls(length, origin, times, offsets, unit)

    def edges(self, first: float, last: float) -> Numbers:
        """From the start of the first time's period to the end of the last one's."""
        ends = np.array([first, last])
        ahead = self._ahead(ends) if self.length > HOUR else self._ahead(ends[:1]) % HOUR
        low, high = np.floor((ends + ahead - self.origin) / self.length).tolist()
        if high - low > MOST_PERIODS:
            message = f"`every` would give over {MOST_PERIODS:,} rows; correct a stray time, or take longer periods"
            raise DataError(problem("too-large", message))
        edges = np.round(self.origin + self.length * np.arange(low - 1, high + 3), 6)
        edges = np.unique(self._first_showing(edges)) if self.length > HOUR else edges - ahead
        return edges[edges.searchsorted(first, "right") - 1 : edges.searchsorted(last, "right") + 1]

    def written(self, starts: Numbers, columns: int) -> list[Cells]:
        if self.times.notation == "numbers":
            return [pa.array(np.round(starts / self.unit, 9))]
        ahead = self._ahead(starts)
        stamps = np.round((starts + ahead) * 1e3).astype("datetime64[ms]")
        texts = pd.Series(np.datetime_as_string(stamps, "ms" if self.length % 1 else "s"), dtype=str)
        if self.times.in_utc and not self.times.zone:
            texts += pd.Series(ahead).map({one: zones.spell_offset(one) if one else "Z" for one in np.unique(ahead)})
        days, of_day = texts.str[:10], texts.str[11:]
        parts = [days, of_day] if columns > 1 else [days + " " + of_day if self.times.notation == "dates" else of_day]
        return [pa.array(part.tolist(), pa.string()) for part in parts]

    def _ahead(self, utc: Numbers) -> Numbers:
        """The seconds by which the plant's clock is ahead of these times."""
        return (zones.to_wall(utc, self.times.zone) - utc).round() if self.times.zone else self.offsets.at(utc)

    def _first_showing(self, wall: Numbers) -> Numbers:
        """An edge in the skipped hour falls to that hour's end."""
        if not (zone := self.times.zone):
            return self.offsets.first_showing(wall)
        exact, later = (zones.both_readings(one, zone)[0] for one in (wall, wall // HOUR * HOUR + HOUR))
        return np.where(np.isnan(exact), later, exact)
