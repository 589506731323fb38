"""The descriptor of an analysis, and the registry of them.

A descriptor is light: each method imports what it needs, so that scoring never waits for a parser or a trainer.
Every package has its statement, job, build and watcher under the same names, so those need no code in a descriptor.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, TypeVar, cast

from mm2nn.common.errors import InputError

if TYPE_CHECKING:
    from mm2nn.data import Query
    from mm2nn.drafting.proposal import Proposal
    from mm2nn.drafting.shape import Shape
    from mm2nn.ir.predictor import Predictor
    from mm2nn.language import CheckedModel
    from mm2nn.language.statement import Statement
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.pipeline.continual.warm_start import Reuser
    from mm2nn.relearning.version import Relearner
    from mm2nn.results.result import Content, Result
    from mm2nn.results.summary import Summary, Target
    from mm2nn.scoring.watcher import Conclusion, Findings, Watcher

Option = Literal["rate", "write_to", "lab", "explain", "level"]


class Job(Protocol):
    """An analysis that has passed its checks, as plain data."""

    @property
    def folder(self) -> str: ...


S = TypeVar("S", bound="mfg.Analysis")
J = TypeVar("J", bound=Job)


class Analysis(Generic[S, J]):
    """All that other packages know of one kind of statement. Each package of `analyses` has one, as `ANALYSIS`."""

    kind: ClassVar[str]  # its keyword, its package and, with a capital, its grammar rule and Ecore class
    scores: ClassVar[Literal["rows", "recordings", "nothing"]] = "recordings"
    row_name: ClassVar[str] = "row"  # what a row of `score` stands for
    alarm_columns: ClassVar[tuple[str, ...]] = ()  # of `score`, if it gives alarms and no predictions
    answer_columns: ClassVar[tuple[str, ...]] = ()  # of `score` on recordings, beside the predictions of its targets
    declined_column: ClassVar[str] = ""  # which is empty in a declined row
    findings_in_rows: ClassVar[tuple[str, ...]] = ()  # the kinds of alarm that the rows of `score` tell anyway
    feedback_on: ClassVar[Literal["", "batch", "episode", "stretch"]] = ""  # whose samples are kept for feedback
    markable: ClassVar[tuple[str, ...]] = ()  # the kinds of alarm on those that `learn` can take as normal
    options: ClassVar[frozenset[Option]] = frozenset()  # that `score` and `monitor` take for it
    model_files: ClassVar[tuple[str, ...]] = ()  # patterns of what scoring reads, the main file first
    shared_files: ClassVar[tuple[str, ...]] = ()  # of what else may leave a result. The rest may hold plant data.
    only_exports: ClassVar[tuple[tuple[str, str], ...]] = ()  # a file that has no other form, and whose it is
    solution: ClassVar[str]  # its class in the ontology
    task: ClassVar[str]  # likewise
    category_task: ClassVar[str] = ""  # takes the place of `task` where the target is a category
    advises_settings: ClassVar[bool] = False  # so that `mm2nn optimize` runs it
    needs_data: ClassVar[bool] = True
    outlines_recording: ClassVar[bool] = False  # in its summary, since it keeps no samples to fingerprint later
    needs_same_signals: ClassVar[bool] = False  # for one result to be reused for another, and the same sample rate

    @property
    def reads_table(self) -> bool:
        """Whether each row of its data is a case, and no sample of a recording."""
        return self.scores != "recordings"

    @property
    def summary_type(self) -> type[Summary]:
        """The model of its summary.json."""
        return cast("type[Summary]", getattr(self._module("summary"), f"{self.kind.title()}Summary"))

    @property
    def statement(self) -> Statement[S]:
        """How the language builds and checks it."""
        return cast("Statement[S]", self._module("statement").STATEMENT)

    def prepare(self, model: CheckedModel, statement: S, seed: int) -> J:
        """Its job. This is all that `check` runs, so it trains nothing."""
        return cast("J", self._module("job").prepare_job(model, statement, seed))

    def train(self, job: J) -> Result:
        """Carries the job out."""
        return cast("Result", self._module("build").build_result(job))

    def stop_untrained(self, job: J) -> tuple[dict[str, Content], str] | None:
        """Its part in `build --untrained`, if it has one: the files that the rules end in, and their trace."""
        return None

    def within_weights(self, job: J, weights: int, folder: str) -> J:
        """Its part in `export --weights`: the job of a network of at most that size, for this folder."""
        raise InputError(f"a result of `{self.kind}` can't be shrunk")

    def drafters(self) -> Mapping[str, Callable[[Shape], Proposal]]:
        """Its part in `init`: `DRAFTERS` in its module `draft`, if it has one, by the names that `--for` takes."""
        return dict(self._module("draft").DRAFTERS) if find_spec(f"{self.__module__}.draft") else {}

    def takes_file(self, path: Path) -> bool:
        """Whether this file is no manufacturing model, but one of its own that `prepare_file` takes."""
        return False

    def prepare_file(self, path: Path, data: str | None, seed: int) -> J:
        raise NotImplementedError

    def tell_changes(self, parent: Summary, made: Summary) -> list[str]:
        """Its part in `learn`: what a new version assumes otherwise than the one before it did."""
        return []

    def open_watcher(self, folder: Path) -> Watcher:
        """The run-time half of a result, unless it scores nothing."""
        return cast("Watcher", self._module("runtime.watcher").open_watcher(folder))

    def conclude(self, findings: Findings, folder: Path) -> Conclusion:
        """What the findings on one recording come to, if it scores recordings."""
        return cast("Conclusion", self._module("runtime.conclusion").conclude(findings, folder))

    def is_markable(self, finding: Mapping[str, Any]) -> bool:
        """Whether `learn` can take this alarm as normal."""
        return bool(finding["kind"] in self.markable or finding.get("remedy"))

    def drawn_on(self, statement: S) -> Sequence[mfg.Analysis]:
        """The statements whose data its job reads, with itself first. A result keeps their rows, to be refitted."""
        return [statement]

    def streamed(self, job: J) -> Sequence[Query]:
        """Where a job reads its files one at a time, the query of each."""
        return ()

    def train_surrogates(self, job: J) -> Mapping[Target, Predictor]:
        """If it scores nothing, the models that its result rests on. `learn` holds its trial on those."""
        raise NotImplementedError

    def relearner(self, folder: Path) -> Relearner | None:
        """Its part in `learn`, if it has weights to carry on. Any analysis can be refitted."""
        return None

    def reuser(self, job: J) -> Reuser[J, Any] | None:
        """Its part in `build --reuse`, if it has one."""
        return None

    def fingerprint_data(self, model: CheckedModel, statement: S) -> Mapping[str, Any] | None:
        """A few numbers that stand for a statement's data. None leaves it to the outline of its recording."""
        return None

    def fingerprint_result(self, folder: Path) -> Mapping[str, Any] | None:
        """Likewise, for the data that a result was built on."""
        return None

    def _module(self, name: str) -> ModuleType:
        return import_module(f"{self.__module__}.{name}")


@cache
def analyses() -> dict[str, Analysis[Any, Any]]:
    """Every analysis, by its kind."""
    packages = (one.name for one in iter_modules([str(Path(__file__).parent)]) if one.ispkg)
    return {name: import_module(f"{__package__}.{name}").ANALYSIS for name in packages}


def find_analysis(kind: str, origin: Path | str) -> Analysis[Any, Any]:
    """The analysis that made a result, by its kind. `origin` names that result in a message."""
    if not kind:
        raise InputError(f"{origin} is damaged; build it again (summary.json lacks kind)")
    if kind not in analyses():
        raise InputError(f"{origin} is a result of `{kind}`, which this mm2nn lacks; use the newer mm2nn that wrote it")
    return analyses()[kind]


def analysis_of(statement: mfg.Analysis) -> Analysis[Any, Any]:
    """The analysis that a statement of a model asks for."""
    return analyses()[statement.eClass.name.lower()]


def check_options(kind: str, **options: object) -> str:
    """A message if one of the options that are given is not for this kind of result; else empty."""
    for option in (name for name, value in options.items() if value is not None):
        if kind not in (kinds := [one.kind for one in analyses().values() if option in one.options]):
            return f"--{option.replace('_', '-')} is for the results of {' and '.join(f'`{one}`' for one in kinds)}"
    return ""
