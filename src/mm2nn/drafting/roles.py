"""Columns that describe no process: empty and constant ones, timestamps, ids and batch numbers."""

import re
from collections.abc import Iterable

import numpy as np

from mm2nn.data.cells.numbered_dates import DAY_NUMBERS
from mm2nn.data.conversion import conversion
from mm2nn.drafting.column import Column
from mm2nn.pipeline.problem import MOST_LEVELS

TIMESTAMP = "a timestamp"
CLOCK = "only ever rises, as a clock or a counter does"
ID = "an id"
BATCH = "names a batch or a part, and new ones would be unknown"
FEWEST_TO_JUDGE, FEWEST_TICKS = 8, 15
MOST_CODES, FEW_CODES, MOST_SET_TIMES = 50, 8, 4
LONG_NUMBER, LONG_CLOCK = 1_000, 50

_BATCH_WORDS = (
    "batch lot campaign charge heat coil reel wafer part workpiece specimen sample case run experiment trial order job "
    "schmelze colada coulée wytop lote lotto partia partie teil"
)
BATCH_WORDS = set(_BATCH_WORDS.split())
ID_WORDS = {"id", "no", "nr", "number", "serial", "index", "row", "record", "counter", "unnamed"}
RUN_WORDS = BATCH_WORDS | ID_WORDS | {"cycle", "shot", "stroke", "curve", "test", "unit", "file"}
_CODE_WORDS = "code type machine tool operator material cavity shift recipe line supplier"
CODE_WORDS = set(_CODE_WORDS.split())
TIME_UNITS = {
    "ms": "ms",
    "sec": "s",
    "second": "s",
    "seconds": "s",
    "minute": "min",
    "minutes": "min",
    "hour": "h",
    "hours": "h",
}
_TIME_WORDS = "time timestamp stamp date datetime epoch t zeit datum tijd tid temps tiempo fecha"
TIME_WORDS = {*_TIME_WORDS.split(), *TIME_UNITS}
DATE_WORDS = {"date", "datetime", "datum", "fecha"}
AFTER_TIME = {"value", "values", "axis", "utc", "local", "absolute", "relative", "elapsed", "s"}
_LENGTH_WORDS = (
    "duration took dauer cycle takt cure curing dwell hold holding cooling heating mixing drying wait waiting setup "
    "lead down downtime residence zykluszeit taktzeit"
)
LENGTH_WORDS = set(_LENGTH_WORDS.split())
_VERDICT_WORDS = (
    "label labels class anomaly anomalous abnormal fault faults failure defect health condition result ok nok"
)
VERDICT_WORDS = set(_VERDICT_WORDS.split())
_COUNT_WORDS = "count counts number no n qty quantity pieces parts defects rejects scrap errors failures"
COUNT_WORDS = set(_COUNT_WORDS.split())
_QUANTITY = re.compile(
    "^(temp|t$|rpm$|feed$|load$|flow$|gap$|age$|dose$|ph$)|(temp|temperatur|pressure|druck|speed|velocity|drehzahl|"
    "vorschub|force|kraft|torque|power|voltage|current|frequency|angle|depth|width|height|length|thickness|diameter|"
    "weight|mass|ratio|percent|humidity|concentration|setpoint)$"
)
_JUDGEMENT_WORDS = {"verdict", "result", "judgement", "judgment", "ergebnis", "bewertung", "ok", "nok"}
_REJECTIONS = re.compile(r"(?i)n\W*o\W*k|n\W*i\W*o\W*|ng|not\W*ok|fail(ed)?|scrap(ped)?|reject(ed)?|ausschuss")
_MONTH = r"(?:jan|feb|mar|apr|ma[yij]|jun|jul|aug|avg|sep|o[ck]t|nov|de[cz])[a-z]*"
DATE = re.compile(
    rf"(?i)(?:\d{{4}}|\d\d?)([-/.]) ?\d\d?\1 ?(?:\d{{4}}|\d\d?)(?!\d)|(?:\d\d?[-./ ]+)?{_MONTH}[-./, ]+\d\d?"
    r"|\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]"
)
TIME_OF_DAY = re.compile(r"(?i)\d\d?(?::\d\d(?::\d\d)?|\.\d\d\.\d\d)(?:[.,]\d+)? ?(?:[ap]m)?$")


def why_no_input(column: Column) -> str:
    """Empty if nothing speaks against it."""
    count = len(column.filled)
    if not count:
        return "is empty"
    is_set = 1 < column.distinct <= min(MOST_SET_TIMES, count / 4)  # as a factor of an experiment is
    if column.kind == "category" and (looks_like(column, DATE) or (looks_like(column, TIME_OF_DAY) and not is_set)):
        return TIMESTAMP
    if column.distinct == 1 and (column.kind == "number" or count == len(column.values)):
        value = column.filled.iloc[0]
        return f"is always {value:.15g}" if column.kind == "number" else "is always the same"
    if count < FEWEST_TO_JUDGE:
        return f"has a value in only {count} of the rows" if 2 * count < len(column.values) else ""
    mostly_distinct, labels = 2 * column.distinct > count, column.kind == "category" or column.is_whole
    if column.kind == "number" and _is_clock(column, mostly_distinct):
        return CLOCK
    if labels and is_called(column, BATCH_WORDS):
        return ID if mostly_distinct else BATCH
    if labels and set(column.words) <= ID_WORDS | {"replicate"} and column.words:
        return ID
    if labels and mostly_distinct and (is_called(column, ID_WORDS | CODE_WORDS) or counts_rows(column)):
        return ID
    if labels and is_called(column, ID_WORDS) and counts_rows(column):  # the samples of each curve
        return ID
    if column.kind == "category" and (mostly_distinct or column.distinct > MOST_LEVELS):
        return f"an id or free text: {column.distinct:,} different values in {count:,} rows"
    return ""


def why_only_bookkeeping(column: Column, columns: Iterable[Column]) -> str:
    """InfluxDB puts `result` and `table` before the data, and begins its own headings with an underscore."""
    if column.heading not in ("result", "table"):
        return ""
    headings = {one.heading for one in columns}
    is_influx = {"result", "table"} <= headings and not headings.isdisjoint(("_time", "_start", "_value"))
    return "InfluxDB's own numbering of its output" * is_influx


def is_coded(column: Column) -> bool:
    """Whether whole numbers are labels, as those of machines are."""
    return column.is_whole and column.distinct <= MOST_CODES and is_called(column, CODE_WORDS | {"id"})


def holds_classes(column: Column) -> bool:
    """Whether a metric's whole numbers are codes of classes, and no amounts: a few that recur, or so headed."""
    if column.is_flag or (column.may_be_label and is_called(column, VERDICT_WORDS | {"code", "type"})):
        return column.distinct <= MOST_CODES and 2 * column.distinct <= len(column.filled)
    is_few = column.distinct <= min(FEW_CODES, len(column.filled) / 10)
    return column.may_be_label and is_few and not COUNT_WORDS.intersection(column.words)


def is_judgement(column: Column) -> bool:
    """Whether it says that a part passed or failed, by its heading or by values such as NOK."""
    if not column.may_be_label or not 1 < column.distinct <= FEW_CODES:
        return False
    is_code = column.words[-2:] in (("quality", "code"), ("error", "code"))
    rejects = (_REJECTIONS.fullmatch(str(level).strip()) for level in column.filled.unique())
    return is_code or is_called(column, _JUDGEMENT_WORDS) or any(rejects)


def is_meter(column: Column, files: int) -> bool:
    """Whether it counts up, and is hardly ever reset."""
    steps = np.diff(column.numbers)
    falls = int((steps < 0).sum())
    return falls <= 2 * files and int((steps > 0).sum()) >= 100 * (falls + 1)


def looks_like(column: Column, pattern: re.Pattern[str]) -> bool:
    """Whether most of a column's cells match the pattern."""
    some = column.filled.iloc[:: len(column.filled) // 200 + 1]
    return bool(np.mean([bool(pattern.match(str(cell))) for cell in some]) > 0.8)


def is_called(column: Column, nouns: set[str]) -> bool:
    """`API batch` and `Batch no.` name a batch; `Batch size` does not."""
    words = [word for word in column.words if not word.isdigit()]
    if len(words) > 1 and words[-1] in {*ID_WORDS, "name", "code"} - nouns:
        words.pop()
    return bool(words) and words[-1] in nouns and not column.unit and not {"per", "of"} & set(words)


def time_word(column: Column) -> str:
    """The word by which its heading names a time, as in `Sample time`, `t_ms` or `time values`. Else empty."""
    words = list(column.words)
    while len(words) > 1 and words[-1] in AFTER_TIME:
        words.pop()
    return words[-1] if words and words[-1] in TIME_WORDS else ""


def may_be_day_numbers(column: Column) -> bool:
    """As a spreadsheet counts them."""
    return not column.unit and bool(DAY_NUMBERS[0] <= column.numbers.min() <= column.numbers.max() < DAY_NUMBERS[1])


def _is_clock(column: Column, mostly_distinct: bool) -> bool:
    """A clock that starts anew with each batch repeats its values, but moves on in nearly every row."""
    steps = np.diff(column.numbers)
    is_ticking = column.distinct > FEWEST_TICKS and bool((steps > 0).mean() > 1 - 1 / FEWEST_TICKS)
    if column.unit and not conversion(column.unit, "s"):
        return False
    if not time_word(column):
        if column.unit:  # a short sweep of a dwell time rises too
            return is_ticking and len(steps) >= LONG_CLOCK and not LENGTH_WORDS.intersection(column.words)
        return not column.heading and column.position == 1 and bool((steps > 0).mean() > 0.97)
    is_dated = time_word(column) in DATE_WORDS and may_be_day_numbers(column)
    if is_dated or (mostly_distinct and max((steps >= 0).mean(), (steps <= 0).mean()) > 0.97):
        return True
    return is_ticking


def numbers_batches(column: Column) -> bool:
    """Whether long whole numbers go up by one every few rows, as those of heats and lots do in any language."""
    if not column.is_whole or _is_amount(column) or COUNT_WORDS.intersection(column.words):
        return False
    steps = np.diff(column.numbers)
    is_serial = column.distinct >= FEWEST_TO_JUDGE and column.numbers.min() >= LONG_NUMBER
    return bool(is_serial and (steps >= 0).all() and np.median(steps[steps > 0]) == 1)


def _is_amount(column: Column) -> bool:
    return bool(column.unit or any(map(_QUANTITY.search, column.words)))


def counts_rows(column: Column) -> bool:
    """Whether it goes up or down by one from row to row, and is not headed as a setting that was swept."""
    if column.kind != "number" or len(column.filled) < 2 or _is_amount(column):
        return False
    steps = np.diff(column.numbers)
    return bool(max((steps == 1).mean(), (steps == -1).mean()) > 0.8)
