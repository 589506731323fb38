"""Between a plant's wall clock and UTC. Both count seconds from 1970."""

import re
from datetime import time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mm2nn.data.cells import numbers
from mm2nn.data.errors import DataError, problem
from mm2nn.data.sheet import Cells
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.expressions import Expression, call

HOUR = 3_600
DAY = 86_400
NAME_THE_ZONE = 'name the zone of the plain ones, as in `zone "Europe/Berlin"`'
NAME_THE_CLOCK = 'to use the time of day or the date, name the plant\'s zone, as in `zone "Europe/Berlin"`'
# One for each hour and day on which clocks are widely set back.
RULES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "America/New_York",
    "Australia/Sydney",
    "Pacific/Auckland",
)
LEAST_FALL = 600  # a smaller one is a row out of turn
YEARS_AHEAD = 20

_ZONED = r"(?i)\d:\d\d[\d:.,]* ?([ap]m)? ?(z|utc|[-+]\d\d(:?\d\d)?)$"
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])(1[0-4]|0?\d)(?::?([0-5]\d))?")


def zone_named(name: str) -> tzinfo:
    """A zone of the IANA database, or a fixed offset such as "UTC+1"."""
    if offset := _OFFSET.fullmatch(name):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise DataError(
            problem("bad-setting", f'"{name}" is no time zone; one is "Europe/Berlin", or "UTC+1"')
        ) from None


def give_zone(dates: Cells) -> Mask:
    """True for each date that gives its zone or offset. Dates of one length are taken to be alike in that."""
    lengths = np.diff(np.frombuffer(dates.buffers()[1], np.int32)[dates.offset :][: len(dates) + 1])
    _, first, kind = np.unique(lengths, return_index=True, return_inverse=True)
    spread = np.linspace(0, len(dates) - 1, min(len(dates), 1_000)).astype(np.intp)
    zoned: Mask = numbers.matching(dates.take(first), _ZONED)[kind]
    is_uniform = (numbers.matching(dates.take(spread), _ZONED) == zoned[spread]).all()
    return zoned if is_uniform else numbers.matching(dates, _ZONED)


def stated_offsets(dates: Cells) -> Numbers:
    """The seconds by which each date says that its clock is ahead of UTC."""
    if pc.all(pc.ends_with(dates, "Z")).as_py():
        return np.zeros(len(dates))
    found = pc.extract_regex(dates, r"(?i)\d:\d\d[\d:.,]* ?(?:[ap]m)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)(?: |$)")
    texts = pc.dictionary_encode(pc.struct_field(found, "offset").fill_null("+00"))
    seconds = [
        int(f"{text[0]}1") * (HOUR * int(text[1:3]) + 60 * int(text[3:].lstrip(":") or 0))
        for text in texts.dictionary.to_pylist()
    ]
    return np.array(seconds, np.float64).take(np.asarray(texts.indices, np.intp))


def spell_offset(seconds: float) -> str:
    """As in: +05:30."""
    return time(tzinfo=timezone(timedelta(seconds=round(seconds)))).isoformat().removeprefix("00:00:00")


def to_wall(utc: Numbers, zone: str) -> Numbers:
    """What the zone's clocks show at these times."""
    times = _stamps(utc)
    return utc + _seconds(times.tz_localize("UTC").tz_convert(zone_named(zone)).tz_localize(None) - times)


def both_readings(wall: Numbers, zone: str) -> tuple[Numbers, Numbers]:
    """The earlier and the later time in UTC. They differ in a repeated hour, and are NaN in a skipped one."""
    times, place = _stamps(wall), zone_named(zone)
    one, other = (
        wall + _seconds(times.tz_localize(place, np.full(len(wall), is_summer), "NaT").tz_convert(None) - times)
        for is_summer in (True, False)
    )
    return np.minimum(one, other), np.maximum(one, other)


def to_utc(wall: Numbers, zone: str, after: float = np.nan) -> tuple[Numbers, Mask]:
    """The order of the rows tells the two passes of a repeated hour apart. The mask is true where it does not.

    `after` is the time of the row before these, in UTC.
    """
    utc, late = both_readings(wall, zone)
    known, doubtful = np.flatnonzero(~np.isnan(utc)), np.zeros(len(wall), bool)
    if len(known) and np.median(np.sign(np.diff(wall[known], append=wall[known[-1]]))) < 0:
        known = known[::-1]
    twice = np.flatnonzero(utc[known] < late[known])
    for places in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1) if len(twice) else ():
        rows = known[places]
        steps = np.diff(wall[rows])
        if not places[0] and utc[rows[0]] + LEAST_FALL <= after <= late[rows[0]] + LEAST_FALL:
            utc[rows] = late[rows]
        elif len(steps) and (steps.min() <= -LEAST_FALL or (len(steps) == 1 and not steps[0])):
            second_pass = rows[steps.argmin() + 1 :]
            utc[second_pass] = late[second_pass]
        else:
            doubtful[rows] = True
            is_alone = places[0] < 2 or wall[known[places[0] - 1]] != wall[known[places[0] - 2]]
            if is_alone and len(rows) % 2 == 0 and not steps[::2].any() and steps[1::2].all():  # sorted by local time
                utc[rows[1::2]] = late[rows[1::2]]
    return utc, doubtful


def zone_that_fits(wall: Numbers) -> str:
    """A zone whose clocks go back just where these do, and whose skipped hours they skip. Else empty."""
    wall = wall[~np.isnan(wall)]
    steps = np.diff(wall)
    steps = -steps if len(steps) and np.median(steps) < 0 else steps
    is_hourly = len(steps) and np.median(steps) == HOUR
    falls = np.flatnonzero((steps > -HOUR) & (steps <= (0 if is_hourly else -LEAST_FALL)))
    falls = falls[_is_sunday_night(wall[falls])]
    for zone in RULES if len(falls) else ():
        is_repeated = np.less(*both_readings(wall[falls], zone)) & np.less(*both_readings(wall[falls + 1], zone))
        if is_repeated.any() and not np.isnan(both_readings(wall, zone)[0]).any():
            return zone
    return ""


def repeats_an_hour(before: float, after: float) -> bool:
    """Whether a clock of no known zone goes from one time to the other as some clocks do when summer time ends."""
    if not (before - after >= LEAST_FALL and before // HOUR == after // HOUR and _is_sunday_night(after)):
        return False
    return any(np.less(*both_readings(np.array([after]), zone))[0] for zone in RULES)


def _is_sunday_night(wall: Numbers | float) -> Mask:
    return np.asarray(((wall // DAY + 4) % 7 == 0) & (wall % DAY < 4 * HOUR))


def squeeze_repeated_hours(wall: Numbers) -> Numbers:
    """For a model that knows no zone: the two passes of an hour share it, so that they keep their order."""
    if not (zone := zone_that_fits(wall)):
        return wall
    (early, late), utc = both_readings(wall, zone), to_utc(wall, zone)[0]
    return np.where(early < late, wall - wall % HOUR / 2 + (utc - early) / 2, wall)


def wall_clock(utc: Expression, zone: str, since: float) -> Expression:
    """As `to_wall`, for the exports. It knows the changes of the clock from a year before `since` on."""
    times = np.arange(since // HOUR * HOUR - 366 * DAY, since + YEARS_AHEAD * 366 * DAY, HOUR / 2)
    offsets = to_wall(times, zone) - times

    def offset(changes: list[int], before: int) -> Expression:
        if not changes:
            return call("+", utc, float(offsets[before]))
        middle = len(changes) // 2
        earlier, later = offset(changes[:middle], before), offset(changes[middle + 1 :], changes[middle])
        return call("if", call("lessThan", utc, float(times[changes[middle]])), earlier, later)

    return offset((np.flatnonzero(np.diff(offsets)) + 1).tolist(), 0)


def _stamps(seconds: Numbers) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.floor(np.nan_to_num(seconds)).astype(np.int64).astype("datetime64[s]"))


def _seconds(spans: pd.TimedeltaIndex) -> Numbers:
    return np.asarray(spans.total_seconds(), np.float64)
