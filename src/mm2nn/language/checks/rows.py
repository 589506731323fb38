"""Checks of the settings that time, order and join a data block's rows."""

import re
from collections.abc import Iterator

from mm2nn.data.conversion import conversion
from mm2nn.language.findings import ModelFault
from mm2nn.metamodels import manufacturing as mfg

_FORMAT = re.compile(r"(?:[^%]|%[YymdjbBaAHIpMSfz%])*")
_TWO_AT_MOST = "a time is one column, or a date and a time of day in two"


def check_clocks(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A block's order, batches and times can be told from what it states."""
    for block in root.dataBlocks:
        keys = block.orderBy
        if len(keys) > 2 or (len(keys) == 2 and not all(isinstance(key, mfg.ColumnReference) for key in keys)):
            message = "`order by` takes one key, or a date and a time of day in two columns"
            yield ModelFault(block, "bad-setting", message, "order by")
        if block.batchSeconds is not None and not block.time:
            yield ModelFault(block, "bad-setting", "`batch every` needs a `time`", "batch")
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


def check_joins(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A join's keys and settings fit together."""
    for block in root.dataBlocks:
        for join in block.joins:
            timed = [key for key in join.keys if key.way]
            equal = [(*key.left, *key.right) for key in join.keys if not key.way]
            faults = (
                (len(timed) > 1, "a join has one `before` or `after` at most"),
                (any(max(len(key.left), len(key.right)) > 2 for key in timed), _TWO_AT_MOST),
                (any(len(pair) != 2 for pair in equal), "a key is one column of each file"),
                (join.withinSeconds is not None and not timed, "`within` needs a key with `before` or `after`"),
                (set(join.ignore) & set(join.prefer), "a column can't be both ignored and preferred"),
            )
            yield from (ModelFault(join, "bad-setting", message) for found, message in faults if found)
