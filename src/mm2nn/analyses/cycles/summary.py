"""What summary.json holds for `cycles`."""

from mm2nn.results.summary import Headline, Summary, SummaryPart, Table


class ClusterFacts(SummaryPart):
    """A cluster of cycles. Its duration and amplitude are medians, where the cycles have them."""

    name: str
    cycles: int
    share: float
    bad: bool
    duration: float | None = None
    amplitude: float | None = None
    limits: dict[str, list[float]] = {}  # the lowest and highest amplitude and duration that are not flagged
    signature: str


class Detection(SummaryPart):
    """What was flagged of held-out cycles. Each change is the least that is found in nine of ten; None if none is."""

    tested: int
    false_alarms: float  # the share of them that is flagged as they are
    bump: float | None  # its height as a share of the amplitude; it is a tenth of a cycle wide
    amplitude: float | None  # 0.2 is 1.2 times as large, or as small
    duration: float | None


class CyclesSummary(Summary):
    """The facts of a clustering of cycles by their shape."""

    cycles: int = 0
    aborted: int = 0
    start: str = ""
    method: str = ""
    suggested_clusters: int = 0
    agreement: Headline[float] = 0  # the adjusted Rand index of the two methods
    follows: dict[str, float] = {}  # the share of the clusters' entropy that a context explains
    detection: Detection | None = None
    batches: str = ""  # "single" if each batch is one cycle, and "lots" if each holds many
    stretched: bool = False
    clusters: list[ClusterFacts] = []
    recordings: Table = []

    @property
    def algorithm(self) -> str:
        return self.method or self.kind

    @property
    def steps(self) -> list[str]:
        return ["mm:Segmentation"]

    @property
    def libraries(self) -> list[str]:
        return ["dtaidistance"]
