"""What summary.json holds for `predict`."""

from mm2nn.data import Clock
from mm2nn.results.summary import (
    Hyperparameter,
    Logged,
    Packaged,
    Scores,
    Summary,
    SummaryPart,
    TraceLine,
    TrainingInput,
)


class RemovedInput(SummaryPart):
    """An input that a rule took out, and why."""

    name: str
    rule: str
    reason: str


class Suspect(SummaryPart):
    """Readings that look wrong, with the `where` that would leave them out."""

    text: str
    where: str
    count: int
    rows: list[str]  # the first few, as file:row


class BayesSign(SummaryPart):
    """A state of a variable, with its probability given an outcome and overall."""

    variable: str
    process: str
    setting: bool
    state: str
    given: float
    overall: float


class BayesOutcome(SummaryPart):
    """An outcome of the target, and the states that are likelier with it."""

    outcome: str
    rows: int
    signs: list[BayesSign]


class BayesFindings(SummaryPart):
    """The graph of a Bayesian network, and what goes with each outcome."""

    edges: list[tuple[str, str]]
    outcomes: list[BayesOutcome]


class SignalResponse(SummaryPart):
    """How the target follows one signal. Times are in seconds."""

    signal: str
    dead_time: float
    time_constant: float
    is_shown: bool  # whether the log shows this response beyond chance, or its dead time is stated
    is_stated: bool = False
    gain: float | None  # the target's change for each unit of the signal
    passing_gain: float | None = None  # the largest such change, if most of it goes away again
    unit: str


class SoftSensorFacts(SummaryPart):
    """What a prediction from a log adds. Times are in seconds."""

    period: float
    reported_after: float | None
    responses: list[SignalResponse]
    stateless_inputs: list[str]  # of the exports that hold no history


class EffectEstimate(SummaryPart):
    """How far the target moves with one term, with a 95% interval."""

    term: str
    change: str  # over which it is taken
    effect: float
    lower: float
    upper: float
    p: float | None
    coefficient: float | None  # for each unit of its factors, which are taken from their centres


class AnovaLine(SummaryPart):
    """One source of variation."""

    source: str
    df: int
    squares: float
    mean_square: float
    f: float | None
    p: float | None


class Alias(SummaryPart):
    """The terms outside the model that one in it is mixed up with."""

    term: str
    fully: list[str]
    partly: list[str]


class ExperimentFacts(SummaryPart):
    """The analysis of a designed experiment."""

    runs: int
    settings: int
    terms: list[list[str]]  # the factors of each
    effects: list[EffectEstimate]
    anova: list[AnovaLine]
    aliases: list[Alias]
    noise: float  # its standard deviation
    r2: float
    adjusted_r2: float
    predicted_r2: float | None


class InspectionFacts(SummaryPart):
    """Pass and fail on the tested rows."""

    bad_levels: list[str]
    bad: int
    good: int
    escapes: int
    false_rejects: int
    threshold: float | None = None  # the chance of being bad from which a part is rejected
    cost: float | None = None
    cost_of_passing_all: float = 0.0
    cost_of_rejecting_all: float = 0.0


class PredictSummary(Summary):
    """The facts of a regression or classification of rows."""

    metric: Packaged[Logged[str]]
    unit: Packaged[Logged[str]]
    levels: Packaged[list[str]]
    validation: Packaged[Scores]
    training_inputs: Packaged[dict[str, TrainingInput]]
    family: Packaged[Logged[str]]
    time: Packaged[Clock | None]
    inputs: Logged[list[str]] = []
    hidden: Logged[Hyperparameter[list[int]]] = []
    members: int = 0  # of an ensemble of networks
    equations: list[str] = []
    tree_nodes: int = 0
    inducing_points: int = 0
    bayes: BayesFindings | None = None
    soft_sensor: Packaged[SoftSensorFacts | None] = None
    experiment: ExperimentFacts | None = None
    inspection: InspectionFacts | None = None
    spec: tuple[float | None, float | None] | None = None
    removed: list[RemovedInput] = []
    other_validations: list[Scores] = []
    upstream: dict[str, list[str]] = {}  # the inputs of each target that is predicted on the way
    spectra: dict[str, list[str]] = {}  # the inputs that are read as one, under their common name
    directions: dict[str, str] = {}  # "rises" or "falls", by variable, as stated
    contradicted: list[str] = []  # the variables whose direction the data speaks against
    flattened: list[str] = []  # others, which go against their direction in the data, and have no effect in the model
    combinations: list[list[str]] = []
    unlearned_levels: dict[str, list[str]] = {}
    suspects: list[Suspect] = []
    trace: list[TraceLine] = []

    @property
    def single_inputs(self) -> dict[str, TrainingInput]:
        """Those that are in no spectrum."""
        together = {name for columns in self.spectra.values() for name in columns}
        return {name: seen for name, seen in self.training_inputs.items() if name not in together}

    @property
    def algorithm(self) -> str:
        return self.family

    @property
    def steps(self) -> list[str]:
        return ["mm:FeatureSelection"] if self.removed else []
