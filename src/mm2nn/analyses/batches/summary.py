"""What summary.json holds for `batches`."""

from mm2nn.results.summary import Headline, Importance, Packaged, Summary, SummaryPart, Table, Target, TraceLine


class AnomalousBatch(SummaryPart):
    """A batch that lies far from its peers."""

    batch: str
    score: float
    reason: str


class Sensitivity(SummaryPart):
    """The smallest shift of a sensor, throughout the longest phase, that is flagged."""

    sensor: str
    unit: str
    shift: float
    deviations: float  # the same, in standard deviations of the batches about their course


class MarkedGroup(SummaryPart):
    """A peer group of batches that were marked as normal."""

    name: str
    anomalous: int  # of its batches, each held out
    smallest_shifts: list[Sensitivity]


class Correlations(SummaryPart):
    """How many features were tested against a lab result, how many are significant, and the strongest of those."""

    tried: int
    standing: int
    strongest: Table


class LeaderboardRow(SummaryPart):
    """The held-out error of one way to predict a lab result."""

    name: str
    error: float
    beats_guess: bool


class LabScores(SummaryPart):
    """How the model in a file predicts a lab result: after a phase, or else at the end of a batch."""

    phase: str | None = None
    file: str
    tested_on: str
    batches: int
    declined: int
    error: float
    spread: float | None
    guess: str  # the baseline
    guess_error: float
    beats_guess: bool
    leaderboard: list[LeaderboardRow]


class LabInterval(SummaryPart):
    """The 90% prediction interval of a lab result, and the share of the batches that it held."""

    half_widths: list[float]
    coverage: float


class LabResult(LabScores):
    """A lab result, with its model for whole batches and the `early` ones."""

    metric: str
    unit: str
    levels: list[str]
    family: str
    verdict: list[str]
    interval: LabInterval | None
    importance: list[Importance]
    early: list[LabScores]
    trace: list[TraceLine]


class SensorForecast(SummaryPart):
    """The ARIMA model of a sensor in a phase, with its mean absolute error beside those of two baselines."""

    sensor: str
    phase: str
    unit: str | None
    model: str
    samples_ahead: int
    error: float
    error_last_reading: float
    error_usual_course: float
    within_band: float


class Forecasts(SummaryPart):
    """The forecasts, learned from the earlier batches and tried on the later ones."""

    verdict: str
    learned_from: int
    tried_on: int
    models: list[SensorForecast]
    left_out: list[str]


class BatchesSummary(Summary):
    """The facts of a review of batches."""

    batches: int = 0
    features: int = 0
    tsfresh: str | None = None
    detector: str = ""
    false_alarms: float = 0
    anomalous: Headline[int] = 0
    flagged_share: float = 0  # of the judged, unmarked batches, each held out. It counts the real faults too.
    warned_share: float = 0  # likewise, while they ran
    later_alarms: float = 0  # in the later half of the history, by the features of the earlier one
    smallest_shifts: list[Sensitivity] = []  # in the largest unmarked group
    explained_variance: list[float] = []  # by each principal component
    too_few_peers: int = 0
    anomalies: list[AnomalousBatch] = []
    runners_up: list[AnomalousBatch] = []  # near the limit, but within it
    detectors: Table = []
    peer_groups: dict[str, int] = {}
    compared_by: str = ""  # the variable that names a batch's peer group, if any does
    marked_groups: list[MarkedGroup] = []
    lone_marks: int = 0  # the marked batches that are in no such group, and stay anomalous
    clusters: Table = []
    phases: Table = []
    sensors: Table = []
    flaws: list[str] = []
    lab_results: Table = []
    correlations: dict[str, Correlations] = {}
    quality: Packaged[list[LabResult]] = []
    forecasts: Forecasts | None = None

    @property
    def steps(self) -> list[str]:
        return ["mm:Segmentation"]

    @property
    def judged_apart_by(self) -> list[str]:
        return [self.compared_by] if self.compared_by and not self.quality else []

    @property
    def is_supervised(self) -> bool:
        return bool(self.quality)

    @property
    def targets(self) -> list[Target]:
        return [
            Target(
                one.metric,
                one.unit,
                tuple(one.levels),
                one.error,
                one.guess_error,
                one.interval.coverage if one.interval else None,
            )
            for one in self.quality
        ]

    @property
    def libraries(self) -> list[str]:
        return ["dtaidistance", "statsmodels", *["tsfresh"] * bool(self.tsfresh)]
