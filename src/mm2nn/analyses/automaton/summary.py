"""What summary.json holds for `automaton`."""

from mm2nn.results.summary import Packaged, Scores, Summary, SummaryPart, Table


class TransitionFacts(SummaryPart):
    """The state that follows, how often it did, and after how many seconds it may."""

    state: str
    count: int
    earliest: float
    latest: float | None


class SignalRise(SummaryPart):
    """A rise of a signal throughout a visit: as a share of its level, and in its unit."""

    signal: str
    unit: str
    share: float
    by: float


class SmallestFault(SummaryPart):
    """What would be seen in half of the visits. A signal in which none would is left out."""

    slower: float | None = None  # as a share of the visit's time
    higher: list[SignalRise] = []


class MoveFacts(SummaryPart):
    """The visits of a state that came one way, and have limits of their own."""

    entered: str
    visits: int
    typical: float
    longest: float | None


class StopFacts(SummaryPart):
    """A visit of the training log that lasted too long to learn from."""

    equipment: str
    state: str
    time: str
    seconds: float
    typical: float
    visits: int  # to that state
    remedy: str


class StateFacts(SummaryPart):
    """A state, with its mean time and signals."""

    state: str
    condition: str  # as a model file writes it
    visits: int
    accepting: bool
    variable: bool  # its time varies widely
    means: dict[str, float | None]
    leads_to: list[TransitionFacts]
    moves: list[MoveFacts] = []
    smallest_fault: SmallestFault = SmallestFault()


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
    modules: list[str] = []  # lines that would give each independent part its own automaton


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
    false_alarm_rate: float | None = None  # for each change of state
    false_alarms_per_hour: float | None = None


class AutomatonSummary(Summary):
    """The facts of a machine's normal behaviour."""

    validation: Packaged[AlarmScores]
    automata: list[AutomatonFacts] = []
    drifts: list[DriftFacts] = []
    stops: list[StopFacts] = []
    smallest_fault: SmallestFault = SmallestFault()

    @property
    def headline_scores(self) -> dict[str, float]:
        tested = self.validation.transitions
        return {"findings_per_transition": sum(self.validation.findings.values()) / tested} if tested else {}
