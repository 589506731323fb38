"""What summary.json holds for `anomalies`."""

from statistics import median

from mm2nn.results.summary import Headline, Packaged, Summary, SummaryPart


class SignalFacts(SummaryPart):
    """A signal in the commonest mode, and the smallest faults in it alone that raise an alarm."""

    name: str
    unit: str
    mean: float
    deviation: float  # standard; the largest of any mode
    smallest_step: float  # as measured, by adding steps to held-out samples
    farthest_drift: float  # from the mean; beyond it, a lasting level is anomalous however slowly it came
    holds_value: bool
    wanders: bool  # so a step shows only for a while
    error_codes: int  # readings that were taken as gaps


class ModeFacts(SummaryPart):
    """An operating mode."""

    share: float
    visits: int
    first_seen: str  # stray samples aside
    last_seen: str
    marked_by: str
    is_called_normal: bool = False  # mostly, by an engineer's marks


class Episode(SummaryPart):
    """A stretch of the training log that was anomalous while it was held out."""

    start: str  # a time; or a run and a row, if the log has several `runs`
    end: str
    samples: int
    score: float
    reasons: list[str]  # one for each signal
    signals: list[str]
    left_out: bool  # of the learning, as a gross fault


class AnomaliesSummary(Summary):
    """The facts of a baseline for a continuous log."""

    period: float = 0  # seconds
    runs: int = 1  # in each of which the clock starts again
    false_alarms: Packaged[float] = 0  # as asked
    measured_false_alarms: Packaged[Headline[float]] = 0
    alarms_by_fifth: list[float] = []  # of the log, while it was held out
    later_alarms: float = 0  # in the later half of the log, by a model of the earlier one
    smallest_step: float = 0  # in standard deviations, for the median signal
    changeover: float = 0  # seconds
    signals: list[SignalFacts] = []
    passing_states: int = 0  # that the log went through, and that are no modes
    modes: list[ModeFacts] = []
    episodes: list[Episode] = []

    @property
    def usual_false_alarms(self) -> float:
        """Those of the median fifth, since the stored model has learned the fifths that were unlike the rest."""
        return median(self.alarms_by_fifth or [0])
