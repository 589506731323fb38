"""What an analysis makes of a table: its part of a draft."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto

from mm2nn.data import DataError
from mm2nn.drafting.column import Column


class Evidence(IntEnum):
    """What in a table speaks for an analysis. The more particular it is, the more it counts."""

    AGAINST = auto()  # it is drafted when it is asked for, and not even suggested
    NONE = auto()  # it is suggested
    METRIC = auto()
    LOG = auto()
    FILES = auto()
    RHYTHM = auto()
    STATES = auto()
    BATCHES = auto()
    CURVES = auto()
    CLASSES = auto()


class UnfitError(Exception):
    """An analysis can't be drafted for a table. The message says what it needs, as in "a metric"."""


@dataclass(frozen=True)
class Setting:
    """A line of the data block, with a comment above it. One that is not in force is a comment itself."""

    text: str
    comment: str = ""
    in_force: bool = True
    doubt: DataError | None = None  # what to ask before it is written
    columns: Sequence[Column] = ()  # that it reads


NO_TIMES = Setting(
    "rate 1 Hz", "Check: the table has no times. Write how often a row was recorded, as in 10 Hz, 1 [1/min] or 4 [1/h]."
)
SIGNALS = "{signals}"  # in a statement, it stands for the names of all lines that declare signals


@dataclass(frozen=True)
class Curve:
    """Neighbouring columns that hold one signal's samples, a curve to a row."""

    name: str
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Proposal:
    """An analysis of the table. A column that has no role and no reason of its own is left out as not needed."""

    evidence: Evidence
    why: str  # a sentence or two
    statement: str
    roles: Mapping[Column, str]  # the word that declares each, such as "signal"
    settings: Sequence[Setting] = ()
    curves: Sequence[Curve] = ()
    left_out: Mapping[Column, str] = field(default_factory=dict)
    remarks: Mapping[Column, str] = field(default_factory=dict)
    categories: Sequence[Column] = ()  # numbers that this analysis reads as labels
    equipment: Mapping[Column, str] = field(default_factory=dict)  # the name of the part that a column belongs to
    factors: Sequence[Column] = ()  # settings, which are declared with their range or levels
    offers: Sequence[str] = ()  # lines of comment below the metric
    advice: str = ""  # a comment above the statement
