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
    is_shown: bool  # whether the log shows this response beyond chance
    gain: float | None  # the target's change for each unit of the signal
    unit: str


class SoftSensorFacts(SummaryPart):
    """What a prediction from a log adds. Times are in seconds."""

    period: float
    reported_after: float | None
    responses: list[SignalResponse]
    stateless_inputs: list[str]  # of the exports that hold no history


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
    removed: list[RemovedInput] = []
    other_validations: list[Scores] = []
    upstream: dict[str, list[str]] = {}  # the inputs of each target that is predicted on the way
    giveaways: dict[str, float] = {}  # inputs that leak the target, with their share of its variance
    combinations: list[list[str]] = []
    unlearned_levels: dict[str, list[str]] = {}
    suspects: list[Suspect] = []
    trace: list[TraceLine] = []

    @property
    def algorithm(self) -> str:
        return self.family

    @property
    def steps(self) -> list[str]:
        return ["mm:FeatureSelection"] if self.removed else []

    @property
    def is_chain(self) -> bool:
        return bool(self.upstream)
