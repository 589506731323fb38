"""`check` and `build`: from a model file to jobs, and from jobs to result folders."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any, TypeAlias

from mm2nn.analyses.registry import Analysis, Job, analyses, analysis_of
from mm2nn.building.archive import Archive
from mm2nn.building.context import statement_context
from mm2nn.common.errors import Fault, InputError
from mm2nn.common.parallel import on_cluster
from mm2nn.data.frames import Data, path_of
from mm2nn.feedback.location import lineage_at
from mm2nn.feedback.store import migrate_store
from mm2nn.language import CheckedModel, read_model
from mm2nn.language.model import column_groups
from mm2nn.language.source import path_and_text
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.results import store, versions
from mm2nn.results.display import ShownResult
from mm2nn.results.folder import ARCHIVE
from mm2nn.results.result import Result
from mm2nn.results.tracking import track

Runner: TypeAlias = Callable[[Analysis[Any, Any], Job], Result]
Asker: TypeAlias = tuple[CheckedModel, mfg.Analysis]  # the statement that a job comes from, in its model
Plan: TypeAlias = list[tuple[Analysis[Any, Any], Job, Asker | None]]


@dataclass(frozen=True, repr=False)
class Built(ShownResult):
    """A result folder that was written, and its summary.json."""

    folder: Path
    summary: Mapping[str, Any]  # as summary.json has it
    account: str  # as `mm2nn build` prints it
    is_success: bool = True  # False if what the statement asks for can't be had


class Builds(list[Built]):
    """The results of one model. A notebook shows each one's report."""

    def __fspath__(self) -> str:
        """A sole result stands for its folder."""
        if len(self) != 1:
            names = ", ".join(one.folder.name for one in self)
            raise InputError(f"this build has {len(self)} results ({names}); pick one, as in results[0]")
        return str(self[0].folder)

    def _repr_html_(self) -> str:
        return "\n".join(one._repr_html_() or f"<pre>{escape(one.account)}</pre>" for one in self)


def check(model: Path | str, data: Data | None = None, *, text: str | None = None) -> list[str]:
    """Raises InputError with every fault in a model and its data. Returns the folders that `build` would write.

    `text` is checked in place of what the file holds.
    """
    return [job.folder for _, job, _ in _plan(model, data, seed=0, text=text)]


def build(
    model: Path | str,
    output: Path | str,
    data: Data | None = None,
    seed: int = 0,
    *,
    scheduler: str | None = None,
    untrained: bool = False,
) -> Builds:
    """Runs each analysis of a model file, or trains a network.xmi, into its folder under `output`.

    `model` may be the model's text, and `data` a DataFrame.
    `scheduler` is the address of a Dask cluster whose workers see the same files. With `untrained`, it stops
    after the rules, and a folder holds only network.xmi and data.csv.
    """
    if untrained:
        return _build_untrained(model, Path(output), data, seed)
    with on_cluster(scheduler):
        return Builds(builds(model, output, data, seed))


def optimize(
    model: Path | str,
    output: Path | str,
    data: Data | None = None,
    seed: int = 0,
    *,
    design: bool = False,
    scheduler: str | None = None,
) -> Builds:
    """Runs only the `optimize` statements. With `design`, they read no data and plan the first experiments."""
    path, text = path_and_text(model)
    checked = read_model(path, None if data is None else path_of(data), without_data=design, text=text)
    plan = _prepare(checked, (one for one in checked.analyses if analysis_of(one).advises_settings), seed)
    if not plan:
        raise InputError(f"{path} needs a statement such as: optimize {{ minimize energy }}")
    with on_cluster(scheduler):
        return Builds(carry_out(plan, output, _train))


def builds(
    model: Path | str,
    output: Path | str,
    data: Data | None,
    seed: int,
    runner: Runner | None = None,
    *,
    text: str | None = None,
) -> Iterator[Built]:
    """Like `build`, but gives each result as soon as it is written. `runner` takes the place of training."""
    plan = _plan(model, data, seed, text)
    if not plan:
        name = path_and_text(model)[0]
        raise InputError(f"{name} has nothing to build: it needs a statement such as `predict`, and data")
    return carry_out(plan, output, runner or _train)


def _build_untrained(model: Path | str, output: Path, data: Data | None, seed: int) -> Builds:
    built = Builds()
    for analysis, job, _ in _plan(model, data, seed):
        if found := analysis.stop_untrained(job):
            store.write_untrained(folder := output / job.folder, found[0])
            built.append(Built(folder, {}, f"== {job.folder} (untrained)\n{found[1].rstrip()}"))
    if not built:
        name = path_and_text(model)[0]
        raise InputError(f"--untrained needs a `predict` statement that trains a network, and {name} has none")
    return built


def _train(analysis: Analysis[Any, Any], job: Job) -> Result:
    return analysis.train(job)


def carry_out(plan: Plan, output: Path | str, runner: Runner) -> Iterator[Built]:
    """Runs the jobs, and yields each result once it is written."""
    for _, job, _ in plan:
        store.claim(Path(output) / job.folder)
    for analysis, job, asked in plan:
        folder, result = Path(output) / job.folder, runner(analysis, job)
        if migrate_store(folder) or versions.list_versions(folder):
            result.summary.lineage = lineage_at(folder)
        if asked:
            result.summary.context = statement_context(*asked)
            if archive := Archive.of(*asked, job):
                result = replace(
                    result,
                    files={
                        **result.files,
                        ARCHIVE: archive.preceded_by(result.inherited).encode(analysis.statement.streams),
                    },
                )
        stored = store.write(folder, result.summary.to_json(), result.files)
        built = Built(
            folder, stored, result.account(folder) + versions.note_earlier_versions(folder), result.summary.is_success
        )
        track(folder)
        yield built


def _plan(given: Path | str, data: Data | None, seed: int, text: str | None = None) -> Plan:
    path, text = path_and_text(given) if text is None else (Path(given), text)
    table = None if data is None else path_of(data)
    for analysis in analyses().values():
        if analysis.takes_file(path):
            return [(analysis, analysis.prepare_file(path, table, seed), None)]
    model = read_model(path, table, text=text)
    return _prepare(model, (one for one in model.analyses if model.datasets or not analysis_of(one).needs_data), seed)


def _prepare(model: CheckedModel, statements: Iterable[mfg.Analysis], seed: int) -> Plan:
    plan: Plan = []
    faults = list[Fault]()
    for statement in statements:
        try:
            if unread := [one.name for one in column_groups(model.root) if not isinstance(one, mfg.Signal)]:
                raise InputError(f'with no data, the columns of "{unread[0]}" are unknown; give each a line of its own')
            analysis = analysis_of(statement)
            plan.append((analysis, analysis.prepare(model, statement, seed), (model, statement)))
        except InputError as error:
            faults += [replace(fault, position=fault.position or model.position(statement)) for fault in error.faults]
    if faults:
        raise InputError(*faults)
    return plan
