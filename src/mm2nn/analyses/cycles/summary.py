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
    signature: str


class CyclesSummary(Summary):
    """The facts of a clustering of cycles by their shape."""

    cycles: int = 0
    aborted: int = 0
    start: str = ""
    method: str = ""
    suggested_clusters: int = 0
    agreement: Headline[float] = 0  # the adjusted Rand index of the two methods
    follows: dict[str, float] = {}  # the share of the clusters' entropy that a context explains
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
