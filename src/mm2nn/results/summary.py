"""summary.json as a typed model: what all results have, and what packages other than their analysis read.

An analysis adds its own fields in `analyses/KIND/summary.py`. A field has a default unless every stored summary has
it, also those of format 1, of `learn` and in packages. Only the fields that were set are written.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from mm2nn.analyses.registry import Analysis, find_analysis
from mm2nn.common.errors import InputError
from mm2nn.common.text import amount
from mm2nn.results.folder import FORMAT_VERSION, SUMMARY, Manifest, require_manifest

T = TypeVar("T")
Packaged: TypeAlias = Annotated[T, "packaged"]  # kept in a package, since scoring or the service reads it
Logged: TypeAlias = Annotated[T, "logged"]  # a parameter of the run in MLflow
Hyperparameter: TypeAlias = Annotated[T, "hyperparameter"]  # of the pipeline in the knowledge base
Headline: TypeAlias = Annotated[T, "headline"]  # a score that the knowledge base and a package's shell give
Table: TypeAlias = list[dict[Any, Any]]  # rows to show, each under the headings of its columns

TOO_NARROW = 0.8  # the share of rows that a 90% interval held
BLANK: dict[str, Any] = {
    **dict.fromkeys(("mm2nn", "kind", "name", "model_sha256", "data_sha256", "grade", "verdict"), ""),
    **{"format_version": FORMAT_VERSION, "seed": 0, "files": {}},
}


class SummaryPart(BaseModel):
    """An object in summary.json. Keys that a later release has added are kept."""

    model_config = ConfigDict(extra="allow", validate_assignment=True, protected_namespaces=())

    def to_json(self) -> dict[str, Any]:
        """The fields that were set, as they are stored."""
        return self.model_dump(mode="json", exclude_unset=True)

    def marked_fields(self, mark: Literal["packaged", "logged", "hyperparameter", "headline"]) -> dict[str, Any]:
        """As `to_json`, but only the fields whose type is `Packaged`, `Logged` or the like."""
        names = {name for name, field in type(self).model_fields.items() if mark in field.metadata}
        return self.model_dump(mode="json", exclude_unset=True, include=names)


@dataclass(frozen=True)
class KeyFigure:
    """One of the few numbers under a verdict, as it is shown."""

    label: str
    value: str
    note: str = ""


class Scores(SummaryPart):
    """How a model did on held-out rows. A number has the errors, and a category the figures from `accuracy` on."""

    scheme: str = ""  # of the cross-validation
    tested_on: str = ""  # the same, in words
    rows: int = 0
    tested: int = 0  # stands for `rows` in a version from `learn`
    declined: int = 0
    r2: Headline[float | None] = None
    rmse: Headline[float | None] = None
    mae: Headline[float | None] = None
    coverage: Headline[float | None] = None  # of the 90% prediction interval
    linear_rmse: float | None = None
    mean_rmse: float | None = None
    last_value_rmse: float | None = None  # of repeating the last known value, where the rows are in time
    wander: float | None = None  # the RMS of the mean error of 30 neighbouring rows
    accuracy: Headline[float | None] = None
    balanced_accuracy: Headline[float | None] = None
    macro_f1: Headline[float | None] = None
    precision: list[float] = []
    recall: list[float] = []
    f1: list[float] = []
    confusion: list[list[int]] = []
    linear_accuracy: float | None = None
    last_value_accuracy: float | None = None
    commonest_share: float | None = None

    @property
    def is_too_narrow(self) -> bool:
        return self.coverage is not None and is_too_narrow(self.coverage, self.scheme)


def is_too_narrow(coverage: float, scheme: str) -> bool:
    """Whether a 90% interval held clearly less than that. A design's runs are too few to tell."""
    return coverage < TOO_NARROW and scheme != "runs"


@dataclass(frozen=True)
class Target:
    """Something measurable that a result predicts, and how it did in validation."""

    name: str
    unit: str
    levels: tuple[str, ...]
    error: float | None  # the RMSE, or the share of wrong classes
    guess_error: float | None = None  # likewise, of always saying the mean or the commonest class
    coverage: float | None = None  # of the 90% prediction interval
    wander: float | None = None

    @classmethod
    def of(cls, name: str, unit: str, levels: Sequence[str], scores: Scores) -> "Target":
        if levels:
            counts = list(map(sum, scores.confusion))
            right = scores.accuracy, max(counts) / sum(counts) if any(counts) else scores.commonest_share
            error, guess_error = (None if one is None else 1 - one for one in right)
            return cls(name, "", tuple(levels), error, guess_error)
        spread = (
            scores.rmse / (1 - scores.r2) ** 0.5 if scores.rmse and scores.r2 is not None and scores.r2 < 1 else None
        )
        return cls(name, unit, (), scores.rmse, spread, scores.coverage, scores.wander)

    def describe(self, error: float) -> str:
        return f"{error:.1%}" if self.levels else amount(error, self.unit)


class TrainingInput(SummaryPart):
    """The distribution of an input in training: a number's range and deciles, or a category's levels."""

    columns: list[str | int] = []
    unit: str = ""
    gaps: int = 0  # the rows in which it was missing
    only_checked: bool = False  # only the status reads it
    levels: list[str] = []
    low: float | None = None
    high: float | None = None
    deciles: list[float] = []
    shares: list[float] = []  # of each level, or of the values above one decile and up to the next

    def middle(self, default: float) -> float:
        """The middle one of the deciles, if there are any."""
        return self.deciles[len(self.deciles) // 2] if self.deciles else default


class Importance(SummaryPart):
    """An input's permutation importance, as the typical change of the prediction."""

    name: str
    change: float


class TraceLine(SummaryPart):
    """A decision of the transformation rules, with the table that backs it, headings first."""

    rule: str
    text: str
    removed: str
    table: list[list[str]]


class SensorSpec(SummaryPart):
    """A sensor of a machine, and the variables that it measures."""

    kind: str
    measures: list[str]


class OperationSpec(SummaryPart):
    """An operation of a machine: the capabilities that it needs, and each setting's value and unit."""

    needs: list[str]
    settings: dict[str, tuple[str, str]]


class MachineSpec(SummaryPart):
    """A machine, as its model file describes it."""

    name: str
    kind: str | None
    capabilities: list[str]
    sensors: dict[str, SensorSpec]
    operations: dict[str, OperationSpec]

    @property
    def all_capabilities(self) -> list[str]:
        """Those that are stated, and those that its operations need."""
        return sorted({*self.capabilities, *(name for one in self.operations.values() for name in one.needs)})


class StatementContext(SummaryPart):
    """What a summary keeps of its model file, so that the knowledge base can place the result without that file."""

    analysis: str
    statement: str
    target: str
    target_unit: str | None
    inputs: dict[str, str | None]  # each one's unit
    rate: float | None = None
    recording: dict[str, Any] = {}  # its fingerprint
    process: str | None = None
    machine: MachineSpec | None = None
    combinations: list[tuple[str, list[str]]] = []  # a capability, and those that together give it


class TaskScores(Scores):
    """A task of continual learning, which is one lot of data, and how a version does on its held-out rows."""

    name: str
    buffer: int  # rows that are stored for replay
    held: int


class VersionScores(SummaryPart):
    """A version's score and typical error on each task."""

    version: int
    scores: list[float | None]
    errors: list[float | None]


@dataclass(frozen=True)
class Harm:
    """A task's figure before and after a version lost accuracy on it."""

    task: str
    was: float
    now: float


class TrialScores(SummaryPart):
    """The error of a version's parent and its own, on the latest of the new rows. With no target, their alarms."""

    target: str
    was: float
    now: float
    gains: bool  # beyond chance


class Learning(SummaryPart):
    """How `learn` made a version. A package keeps only `feedback_until`."""

    feedback_until: int = 0  # the time of the last feedback that it has had
    parent: int = 0
    strategy: str = ""
    caveat: str = ""
    first_validation: Scores | None = None
    measure: str = ""
    margin: float = 0
    accepted: bool = True
    harms: list[Harm] = []
    promised: float | None = None
    tasks: list[TaskScores] = []
    table: list[VersionScores] = []
    trial: list[TrialScores] = []  # of a refit, which has no tasks
    verdict: str = ""  # on that trial, a sentence to a line

    @property
    def is_held_back(self) -> bool:
        """Of a refit. A network that was trained on says so in its own verdict."""
        return bool(self.verdict) and not self.accepted


class ReuseOutcome(SummaryPart):
    """What `build --reuse` did, and how the reused model compared with one from scratch."""

    route: str | None
    verdict: str = ""
    model: str = ""  # its id in the knowledge base
    measure: str = ""
    reused: float | None = None
    scratch: float | None = None
    kept: Literal["reused", "scratch"] = "scratch"


class Summary(SummaryPart):
    """The facts of a result. Its report, its printed account and its pages are made from them."""

    format_version: Packaged[int]
    mm2nn: Packaged[str]
    kind: Packaged[Logged[str]]
    name: Packaged[str]
    version: Packaged[Logged[int]] = 0  # 0 for a build that `learn` has not numbered
    lineage: Packaged[str] = ""  # the first of the models that it was learned from or built over, whose feedback it has
    seed: Packaged[Logged[Hyperparameter[int]]]
    model_sha256: Packaged[str]
    data_sha256: Packaged[str]
    rows: Packaged[Logged[int | None]] = None  # None if no data was read
    rows_read: int = 0
    left_out: dict[str, int] = {}
    notes: list[str] = []
    grade: Packaged[str]
    verdict: Packaged[str]  # a sentence to a line
    key_figures: Packaged[list[KeyFigure]] = []
    metric: Packaged[Logged[str]] = ""  # the target, if there is just one
    unit: Packaged[Logged[str]] = ""
    levels: Packaged[list[str]] = []
    window: int = 1  # the samples of each input from which one prediction is made
    rate: float | None = None
    validation: Packaged[Scores | None] = None
    training_inputs: Packaged[dict[str, TrainingInput]] = {}
    importance: list[Importance] = []
    giveaways: dict[str, float] = {}  # inputs that leak the target, with their share of its variance
    context: StatementContext | None = None
    learning: Learning = Learning()
    reuse: ReuseOutcome | None = None
    files: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The summary of a result folder, in the class of its analysis. Raises InputError for any other folder."""
        return cls.parse(require_manifest(folder), folder)

    @classmethod
    def parse(cls, manifest: Manifest, origin: Path | str) -> Self:
        """Likewise, from a summary.json that was read already. `origin` names it in a message."""
        try:
            summary = find_analysis(manifest.kind, origin).summary_type.model_validate(manifest.stored)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            cause = f"lacks {place}" if fault["type"] == "missing" else f"has a wrong value for {place}"
            raise InputError(f"{origin} is damaged; build it again ({SUMMARY} {cause})") from None
        if not isinstance(summary, cls):
            raise InputError(f"{origin} was built anew in the meantime, as another analysis; try again")
        return summary

    @property
    def analysis(self) -> Analysis[Any, Any]:
        """The descriptor of its kind."""
        return find_analysis(self.kind, self.name)

    @property
    def algorithm(self) -> str:
        """The method that was trained, as the model file names it."""
        return self.kind

    @property
    def steps(self) -> list[str]:
        """What was done to the data between filtering and training, as classes of the ontology."""
        return []

    @property
    def headline_scores(self) -> dict[str, float]:
        """The few scores by which results are compared."""
        found = (self.validation.marked_fields("headline") if self.validation else {}) | self.marked_fields("headline")
        return {name: float(value) for name, value in found.items() if value is not None}

    @property
    def is_supervised(self) -> bool:
        """Whether it learned from measured targets."""
        return bool(self.metric)

    @property
    def targets(self) -> list[Target]:
        """What feedback can give measured values of."""
        return [Target.of(self.metric, self.unit, self.levels, self.validation or Scores())] if self.metric else []

    @property
    def judged_apart_by(self) -> list[str]:
        """The categories of which each level is compared only with itself."""
        return []

    @property
    def is_success(self) -> bool:
        """False if what the statement asks for can't be had."""
        return True

    @property
    def libraries(self) -> list[str]:
        """What scoring with it needs installed, beyond the libraries of all scoring."""
        return []
