"""What summary.json holds for `anomalies`."""

from mm2nn.results.summary import Headline, Packaged, Summary, SummaryPart


class SignalFacts(SummaryPart):
    """A signal in the commonest mode, and the smallest lasting step in it alone that raises an alarm."""

    name: str
    unit: str
    mean: float
    deviation: float  # standard
    smallest_step: float
    holds_value: bool
    wanders: bool  # so its smallest step is a sudden one, which shows only for a while
    error_codes: int  # readings that were taken as gaps


class ModeFacts(SummaryPart):
    """An operating mode."""

    share: float
    visits: int
    first_seen: str
    marked_by: str


class Episode(SummaryPart):
    """A stretch of the training log that was anomalous while it was held out."""

    start: str
    end: str
    samples: int
    score: float
    reasons: list[str]  # one for each signal
    signals: list[str]
    left_out: bool  # of the learning, as a gross fault


class AnomaliesSummary(Summary):
    """The facts of a baseline for a continuous log."""

    period: float = 0  # seconds
    false_alarms: Packaged[float] = 0  # as asked
    measured_false_alarms: Packaged[Headline[float]] = 0
    later_alarms: float = 0  # in the later half of the log, by a model of the earlier one
    smallest_step: float = 0  # in standard deviations, for the median signal
    changeover: float = 0  # seconds
    signals: list[SignalFacts] = []
    passing_states: int = 0  # that the log went through, and that are no modes
    modes: list[ModeFacts] = []
    episodes: list[Episode] = []
