"""What summary.json holds for `automaton`."""

from mm2nn.results.summary import Packaged, Scores, Summary, SummaryPart, Table


class TransitionFacts(SummaryPart):
    """The state that follows, how often it did, and after how many seconds it may."""

    state: str
    count: int
    earliest: float
    latest: float | None


class StateFacts(SummaryPart):
    """A state, with its mean time and signals."""

    state: str
    condition: str  # as a model file writes it
    visits: int
    accepting: bool
    variable: bool  # its time varies widely
    means: dict[str, float | None]
    leads_to: list[TransitionFacts]


class Sampling(SummaryPart):
    """In seconds: the sample period, the shortest gap in the log, and the time within which changes are one event."""

    period: float
    gap: float
    settle: float


class AutomatonFacts(SummaryPart):
    """One learned automaton."""

    name: str
    variables: list[str]
    sampling: Sampling
    transitions: int
    states: list[StateFacts]
    products: Table


class DriftFacts(SummaryPart):
    """A quantity's change in a state from the first visit to the last, as a share."""

    state: str
    quantity: str
    change: float


class AlarmScores(Scores):
    """The alarms, by kind, on the later part of a log that only the earlier part had taught."""

    transitions: int
    findings: dict[str, int]
    examples: Table


class AutomatonSummary(Summary):
    """The facts of a machine's normal behaviour."""

    validation: Packaged[AlarmScores]
    automata: list[AutomatonFacts] = []
    drifts: list[DriftFacts] = []

    @property
    def headline_scores(self) -> dict[str, float]:
        tested = self.validation.transitions
        return {"findings_per_transition": sum(self.validation.findings.values()) / tested} if tested else {}
