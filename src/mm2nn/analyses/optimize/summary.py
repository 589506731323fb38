"""What summary.json holds for `optimize`."""

from typing import Any

from mm2nn.results.summary import Summary, SummaryPart, Table


class Capability(SummaryPart):
    """How one metric stands to its spec. Its spread holds the model's error, and what the tolerances pass on."""

    metric: str
    low: float | None
    high: float | None
    mean: float
    deviation: float
    cpk: float | None
    scrap: float


class Tightening(SummaryPart):
    """What half of one tolerance would give."""

    parameter: str
    scrap: float | None
    spread: float


class Production(SummaryPart):
    """What to expect of many parts at the advised settings."""

    scrap: float | None  # the share that misses any spec
    spread: float  # the standard deviation that the tolerances give the first goal
    metrics: list[Capability]
    halved: list[Tightening]  # the best first


class DesignFacts(SummaryPart):
    """A first design."""

    kind: str
    name: str
    effect_size: float  # in standard deviations of the noise
    power: dict[str, float]  # by term: the chance to find an effect of that size
    aliases: list[tuple[str, str]]


class OptimizeSummary(Summary):
    """The facts of a search for the best settings. `settings`, `held` and `expected` are of the advised choice."""

    units: dict[str, str | None]
    feasible: bool
    binding: list[str] = []  # the constraints that can't be met
    settings: dict[str, Any]
    held: dict[str, Any] = {}
    expected: dict[str, Any] = {}
    production: Production | None = None
    design: DesignFacts | None = None
    choices: Table = []
    experiments: Table = []

    @property
    def is_success(self) -> bool:
        return self.feasible
