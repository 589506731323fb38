"""What summary.json holds for `optimize`."""

from typing import Any

from mm2nn.results.summary import Summary, Table


class OptimizeSummary(Summary):
    """The facts of a search for the best settings. `settings`, `held` and `expected` are of the advised choice."""

    units: dict[str, str | None]
    feasible: bool
    binding: list[str] = []  # the constraints that can't be met
    settings: dict[str, Any]
    held: dict[str, Any] = {}
    expected: dict[str, Any] = {}
    choices: Table = []
    experiments: Table = []

    @property
    def is_success(self) -> bool:
        return self.feasible
