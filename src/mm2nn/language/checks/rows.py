"""Checks of the settings that time, order and join a data block's rows."""

import math
import re
from collections.abc import Iterator

from pyecore.ecore import EObject

from mm2nn.data.stated_units import conversion
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import MFG

MOST_JOINS = 20  # in a block
_FORMAT = re.compile(r"(?:[^%]|%[YymdjbBaAHIpMSfz%])*")
_TWO_AT_MOST = "a time is one column, or a date and a time of day in two"


def clocks(root: EObject) -> Iterator[ModelFault]:
    for block in root.dataBlocks:
        keys = block.orderBy
        if len(keys) > 2 or (len(keys) == 2 and not all(isinstance(key, MFG.ColumnReference) for key in keys)):
            message = "`order by` takes one key, or a date and a time of day in two columns"
            yield ModelFault(block, "bad-setting", message, "order by")
        if block.batchSeconds is not None and not (block.time and 0.001 <= block.batchSeconds < 1e9):
            yield ModelFault(
                block, "bad-setting", "`batch every` needs a `time`, and a length of 1 ms or more", "batch"
            )
        if block.rateHertz is not None and not 0 < block.rateHertz < math.inf:
            yield ModelFault(block, "bad-setting", "a rate is a finite number above 0", "rate")
        if not (clock := block.time):
            continue
        codes = re.findall("%[^%]", clock.format.replace("%%", ""))
        is_format = _FORMAT.fullmatch(clock.format) and 0 < len(codes) == len(set(codes))
        faults = (
            (block.rateHertz is not None, "`time` and `rate` both give the rows their times; keep one"),
            (len(clock.columns) > 2, _TWO_AT_MOST),
            (clock.unit and not conversion(clock.unit, "s"), f'"{clock.unit}" is no unit of time'),
            (clock.unit and (clock.format or len(clock.columns) > 1), "only a time that is a number has a unit"),
            (clock.format and not is_format, 'a format is written with codes, as in "%d.%m.%Y %H:%M:%S.%f"'),
        )
        yield from (ModelFault(clock, "bad-setting", message) for found, message in faults if found)


def joins(root: EObject) -> Iterator[ModelFault]:
    for block in root.dataBlocks:
        if len(block.joins) > MOST_JOINS:
            yield ModelFault(block.joins[MOST_JOINS], "bad-setting", f"a data block has at most {MOST_JOINS} joins")
        for join in block.joins:
            timed = [key for key in join.keys if key.way]
            equal = [(*key.left, *key.right) for key in join.keys if not key.way]
            faults = (
                (len(timed) > 1, "a join has one `before` or `after` at most"),
                (any(key.way not in ("before", "after") for key in timed), "a time is `before` or `after` another"),
                (any(max(len(key.left), len(key.right)) > 2 for key in timed), _TWO_AT_MOST),
                (any(len(pair) != 2 for pair in equal), "a key is one column of each file"),
                (join.withinSeconds is not None and not timed, "`within` needs a key with `before` or `after`"),
                (join.keep not in (None, "first", "last", "all"), "a join keeps `first`, `last` or `all`"),
                (set(join.ignore) & set(join.prefer), "a column can't be both ignored and preferred"),
            )
            yield from (ModelFault(join, "bad-setting", message) for found, message in faults if found)
