"""What summary.json holds for `classify`."""

from typing import Any

from mm2nn.results.summary import Hyperparameter, Logged, Packaged, Scores, Summary, Table, Target


class ClassifySummary(Summary):
    """The facts of a classifier of signals. A version from `learn` has a `validation`, and nothing per run."""

    metric: Packaged[Logged[str]]
    levels: Packaged[list[str]]
    learner: Logged[str] = ""
    window: Hyperparameter[int] = 1
    hop: Hyperparameter[int] = 1
    balance: Hyperparameter[str] = ""
    whole: Packaged[bool] = False  # each window is a whole curve, brought to that length
    stretched: bool = False  # else a curve is cut, or its last value held
    windows: int = 0
    runs: int = 0
    tested_on: str = ""
    per_window: Scores | None = None
    per_run: Packaged[Scores | None] = None
    held_out: Table = []
    trace: list[str] = []
    telling: list[str] = []  # the features that tell the classes apart best, in words
    false_drift: float | None = None  # the share of held-out windows that are called unlike those of training
    design: dict[str, Any] = {}  # of a CNN
    trials: Table = []  # the designs that were tried
    prototypes: Packaged[int | None] = None  # of the novelty detector; None in format 1, which kept windows
    fingerprint: dict[str, Any] | None = None

    @property
    def algorithm(self) -> str:
        return self.learner or self.kind

    @property
    def steps(self) -> list[str]:
        return ["mm:Segmentation", *["mm:Balancing"] * (self.balance not in ("", "none"))]

    @property
    def targets(self) -> list[Target]:
        """Feedback is on whole runs."""
        return [Target.of(self.metric, "", self.levels, self.per_run or self.validation or Scores())]

    @property
    def headline_scores(self) -> dict[str, float]:
        return self.per_window.marked_fields("headline") if self.per_window else super().headline_scores
