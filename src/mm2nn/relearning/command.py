"""Learns, judges and keeps a version, and restores one."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from mm2nn.building.archive import Archive
from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.common.text import listed
from mm2nn.data import Dataset
from mm2nn.data.frames import Data, path_of
from mm2nn.data.lots import SEEN, unseen
from mm2nn.feedback.location import path_of as store_of
from mm2nn.feedback.signature import lineage_of
from mm2nn.feedback.store import migrate_store
from mm2nn.learning.outliers import outlier_mask
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.update import STRATEGIES, continue_training, find_unseen_rows, respell_levels
from mm2nn.pipeline.fit import outliers_of
from mm2nn.pipeline.schemes import validation_groups
from mm2nn.relearning.contestant import Contestant
from mm2nn.relearning.feedback import load_feedback
from mm2nn.relearning.lab_values import load_with_lab_values, without_lab_values
from mm2nn.relearning.recordings import load_lessons, with_remedies
from mm2nn.relearning.refit import REFIT, Refit
from mm2nn.relearning.scorecard import score_versions
from mm2nn.relearning.slips import tell_doubts
from mm2nn.relearning.version import build_version
from mm2nn.results import store, versions
from mm2nn.results.display import ShownResult
from mm2nn.results.folder import ARCHIVE, CHECKPOINT, files_of, require_manifest
from mm2nn.results.result import Result
from mm2nn.results.summary import Learning, Summary
from mm2nn.results.tracking import track

MARGIN = 0.05

progress = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Learned(ShownResult):
    """A version that `learn` made or `rollback` restored."""

    folder: Path  # of this version alone
    version: int
    is_current: bool
    summary: Mapping[str, Any]  # as summary.json has it
    account: str


@dataclass(frozen=True)
class _Request:
    data: str | None
    feedback: bool
    strategy: str | None
    name: str | None
    forget: bool
    latest: int | None
    margin: float
    strength: float | None
    seed: int

    def check(self) -> None:
        strategy, known = self.strategy, [REFIT, *STRATEGIES]
        if strategy is not None and strategy not in known:
            raise InputError(f'"{strategy}" is none of {", ".join(known)}{did_you_mean(strategy, known)}')
        if not 0 <= self.margin <= 1e6:
            raise InputError("the margin is a fall in R² or F1 from 0 up, such as 0.05")
        if self.strength is not None and not (strategy in ("ewc", "si") and 0 < self.strength <= 1e9):
            raise InputError("the strength is a number above 0 and up to 1e9, and goes with the strategies ewc and si")
        if self.forget and strategy in STRATEGIES:
            raise InputError("--forget refits on the new data alone, so leave out --strategy")
        if self.feedback and self.data is not None and strategy in STRATEGIES:
            raise InputError("--data with --feedback refits a soft sensor, so leave out --strategy")
        if self.latest is not None and (not self.feedback or self.latest < 1):
            raise InputError("--latest is a number of rows from 1, and goes with --feedback")


def learn(
    folder: Path | str,
    data: Data | None = None,
    strategy: str | None = None,
    *,
    feedback: bool = False,
    name: str | None = None,
    forget: bool = False,
    latest: int | None = None,
    margin: float = MARGIN,
    strength: float | None = None,
    seed: int = 0,
) -> Learned:
    """Makes a new version of a result with new data. With no `data`, with its feedback, or the `latest` rows of that.

    The version becomes current if it is better beyond chance on rows later than it had learned, unless it is spoiled,
    with R² or mean F1 down by more than `margin`. With `forget`, the earlier data no longer holds.
    With `feedback`, `data` is a soft sensor's log, and the lab values that were sent as feedback are joined to it.
    `strategy` is refit; or, to train a network on, replay, ewc, si or transfer. `strength` is how firmly ewc and si
    hold the weights. `name` stands for the data in the report.
    """
    folder, strategy = Path(folder), strategy and strategy.lower()
    path = None if data is None else path_of(data)
    request = _Request(path, feedback or path is None, strategy, name, forget, latest, margin, strength, seed)
    request.check()
    _read_current_summary(folder)
    with versions.lock_versions(folder):
        summary = _read_current_summary(folder)
        archive = Archive.read(folder, summary)
        strategy = strategy or _default_strategy(summary, archive, request)
        made = (_refit if strategy == REFIT else _train_on)(
            folder, summary, archive, replace(request, strategy=strategy)
        )
        if twin := next((one for one in versions.held_back(folder, summary) if _is_alike(one, made.summary)), None):
            kept = versions.version_folder(folder, twin.version)
            account = f"This was tried before, with the same outcome.\n{twin.learning.verdict or twin.verdict}"
            return Learned(kept, twin.version, False, require_manifest(kept).stored, account)
        made.summary.lineage = lineage_of(summary)
        number, is_accepted = made.summary.version, made.summary.learning.accepted
        stored = store.write(versions.version_folder(folder, number), made.summary.to_json(), made.files)
        if is_accepted:
            migrate_store(folder)
            versions.make_current(folder, number, summary, lineage_of(summary))
    track(versions.version_folder(folder, number))
    return Learned(versions.version_folder(folder, number), number, is_accepted, stored, made.account(folder))


def rollback(folder: Path | str, version: int | None = None) -> Learned:
    """Makes a kept version current: by default the one from which the current one was learned."""
    folder = Path(folder)
    _read_current_summary(folder)
    with versions.lock_versions(folder):
        summary, kept = _read_current_summary(folder), versions.list_versions(folder)
        if not kept:
            raise InputError(f"{folder} has no other version; `mm2nn learn` makes them")
        numbers = ", ".join(map(str, kept))
        if version is None and not (version := summary.learning.parent):
            raise InputError(f"the current version of {folder} is a build; name the one to restore: {numbers}")
        if version not in kept:
            raise InputError(f"{folder} has no version {version}; it has {numbers}")
        left = versions.keep_current(folder, summary)
        migrate_store(folder)
        restored = Summary.read(versions.version_folder(folder, version))
        has_lineage = restored.format_version > 1 or store_of(folder, restored).exists()  # mm2nn 0.1 noted none
        stored = versions.make_current(folder, version, summary, lineage_of(restored if has_lineage else summary))
    account = f"Version {version} is current" + (f", and version {left} is kept." if left != version else ".")
    return Learned(versions.version_folder(folder, version), version, True, stored, account)


def _is_alike(one: Summary, other: Summary) -> bool:
    def attempt(summary: Summary) -> object:
        return summary.data_sha256, summary.seed, summary.learning.model_dump(exclude={"verdict", "table"})

    return attempt(one) == attempt(other)


def _default_strategy(summary: Summary, archive: Archive | None, request: _Request) -> str:
    """A refit is the most accurate. Weights are carried on where they hold what the kept rows don't, or are dear."""
    if request.forget or (request.feedback and request.data is not None) or CHECKPOINT not in summary.files:
        return REFIT
    if summary.analysis.scores != "rows":
        return REFIT if request.data is None else "replay"
    is_inherited = summary.learning.tasks or (summary.reuse and summary.reuse.kept == "reused")
    return REFIT if archive and archive.is_whole and not is_inherited else "replay"


def _refit(folder: Path, summary: Summary, archive: Archive | None, request: _Request) -> Result:
    if not archive:
        raise InputError(
            f"{folder} keeps no model and rows to refit from, as when mm2nn 0.1 or a network.xmi built it. "
            "Build it once more from its model file, with all the data; its feedback stays"
        )
    analysis, until, lessons = summary.analysis, summary.learning.feedback_until, None
    after = 0 if request.forget and request.latest else until
    if request.data is not None and request.feedback:
        log, last = load_with_lab_values(folder, archive.dataset, request.data, request.latest)
        new, until = {archive.name: log}, max(until, last)
    elif request.data is not None:
        new = archive.read_new(request.data, analysis.statement.streams)
    elif analysis.scores == "rows":
        old = archive.dataset
        rows, until = load_feedback(folder, old.query, old.table, after, request.latest)
        new = {archive.name: rows}
    elif analysis.scores == "recordings":
        lessons = load_lessons(folder, summary, archive.dataset, after, request.latest)
        archive, new, until = with_remedies(archive, lessons.remedies), {archive.name: lessons.rows}, lessons.until
    else:
        raise InputError(f"{folder} takes no feedback; give new rows with --data")
    if not request.forget and len(new[archive.name].table):
        new = {name: unseen(one, without_lab_values(archive.datasets[name], summary)) for name, one in new.items()}
    if not len(new[archive.name].table) and (not lessons or lessons.has_values):
        raise _nothing_new(folder, request.data or "the feedback")
    name = request.name or ("the feedback" if request.data is None else _task_name(request.data))
    refit = Refit(folder, summary, archive, new, name, request.forget, request.margin, request.seed)
    learning = Learning(strategy=REFIT, feedback_until=until, margin=request.margin)
    if lessons and not lessons.has_values:
        if request.forget:
            raise InputError("the findings marked as normal add to the earlier data, so leave out --forget")
        return refit.learn_marks(learning, lessons.remedies)
    return refit.make_version(learning)


def _train_on(folder: Path, summary: Summary, archive: Archive | None, request: _Request) -> Result:
    checkpoint, relearner = _require_checkpoint(folder, summary), summary.analysis.relearner(folder)
    assert relearner and request.strategy
    strategy, until = request.strategy, summary.learning.feedback_until
    if request.data is not None:
        dataset, name = relearner.load_rows(checkpoint, request.data), _task_name(request.data)
    elif summary.analysis.scores == "rows":
        dataset, until = load_feedback(folder, checkpoint.query, checkpoint.kept_rows.table, until, request.latest)
        name = f"feedback {len(checkpoint.experiences)}"
    else:
        raise InputError("the feedback on recordings is learned by a refit; leave out --strategy, or give --data")
    dataset = _drop_outliers(checkpoint, dataset)
    fresh = find_unseen_rows(checkpoint, table := respell_levels(checkpoint, dataset.table))
    if not len(fresh):
        raise _nothing_new(folder, request.data or "the feedback")
    if len(fresh) < len(table):
        dataset, table = dataset.only(fresh, SEEN), table.iloc[fresh]
    groups = validation_groups(table, checkpoint.task.inputs, dataset.groups, dataset.order)
    order = np.arange(len(table)) if dataset.order is None else dataset.order  # so that the latest are held out
    rows = Rows(table, checkpoint.task.metric, groups.codes, order)
    progress.info("%s: learning %s new rows by %s", summary.name, f"{len(rows):,}", STRATEGIES[strategy])
    after = continue_training(checkpoint, request.name or name, rows, strategy, request.strength, request.seed)

    parent, number = versions.keep_current(folder, summary), versions.next_number(folder)
    earlier = [row.version for row in summary.learning.table[:-1]]
    ancestors = {one: _read_checkpoint(versions.version_folder(folder, one)) for one in earlier} | {parent: checkpoint}
    flagged = relearner.find_flagged(checkpoint, after)
    card = score_versions(ancestors | {number: after}, request.margin, flagged, was_poor=summary.grade == "poor")
    current = Contestant.of_result(folder, summary)
    new = _read_for_archive(folder, summary, archive, request) if archive else None
    if summary.analysis.reads_table:
        card = replace(card, doubts=tell_doubts(current, checkpoint.kept_rows.table, dataset))
    elif archive and new:  # whose samples the checkpoint lacks
        card = replace(card, doubts=tell_doubts(current, archive.dataset.table, new))
    learning = Learning(strategy=strategy, parent=parent, caveat=groups.caveat, feedback_until=until)
    made = build_version(relearner, summary, after, dataset, card, learning, request.seed)
    if not archive:
        return made
    kept = archive.extended({archive.name: new}) if new else replace(archive, is_whole=False)
    return replace(made, files={**made.files, ARCHIVE: kept.encode(summary.analysis.statement.streams)})


def _read_for_archive(folder: Path, summary: Summary, archive: Archive, request: _Request) -> Dataset | None:
    """For a later refit. A network needs only the inputs that it chose, so the new data may lack the others."""
    old = archive.dataset
    try:
        if request.data is None:
            return load_feedback(folder, old.query, old.table, summary.learning.feedback_until)[0]
        return unseen(archive.read_new(request.data, summary.analysis.statement.streams)[archive.name], old)
    except InputError:
        return None


def _nothing_new(folder: Path, data: str) -> InputError:
    return InputError(f"{folder} has had every row of {data} already, so there is nothing new to learn")


def _drop_outliers(checkpoint: Checkpoint, dataset: Dataset) -> Dataset:
    """Whole rows go, since a filled gap would count as something new that the version knows."""
    rows = Rows(respell_levels(checkpoint, dataset.table), checkpoint.task.metric, np.arange(len(dataset.table)))
    if not (found := outliers_of(checkpoint.task, rows)):
        return dataset
    names = listed(dict.fromkeys(one.name for one in found), "or")
    return dataset.only(
        np.flatnonzero(~outlier_mask(found, len(rows))), f"{names} lies far beyond all its other values"
    )


def _read_current_summary(folder: Path) -> Summary:
    summary = Summary.read(folder)
    if (home := versions.home_of(folder, summary)) != folder:
        raise InputError(f"{folder} is a kept version; name {home}, and `--rollback` to it first")
    return summary


def _require_checkpoint(folder: Path, summary: Summary) -> Checkpoint:
    if CHECKPOINT not in summary.files:
        raise InputError(
            f"{folder} holds no network whose weights could be trained on; leave out --strategy to refit it"
        )
    if (checkpoint := _read_checkpoint(folder)) is None:
        raise InputError(f"{folder / CHECKPOINT} is missing or was changed; restore a version, or build again")
    return checkpoint


def _read_checkpoint(folder: Path) -> Checkpoint | None:
    path, digest = folder / CHECKPOINT, files_of(folder).get(CHECKPOINT)
    content = path.read_bytes() if path.is_file() else b""
    return Checkpoint.read(content) if sha256(content).hexdigest() == digest else None


def _task_name(data: str) -> str:
    """The last part of the path that is no wildcard."""
    plain = [part for part in Path(data).parts if not set(part) & set("*?{[")]
    return plain[-1] if plain else data
