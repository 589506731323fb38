"""Keeps the samples of each batch, episode or run of cycles that a result has judged, so that feedback can name it."""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from mm2nn.data.arrow_tables import encode_table
from mm2nn.feedback import store as feedback
from mm2nn.feedback.signature import version_of_result
from mm2nn.feedback.store import Prediction
from mm2nn.ir.columns import Texts, level_key, to_table
from mm2nn.ir.predictor import STATUS
from mm2nn.results.summary import Summary
from mm2nn.scoring.curves import batch_name
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.watcher import INTERIM, PREDICTION, Findings, Samples

MOST_VALUES, MOST_OPEN = 4_000_000, 100  # in a clip; clips that are still growing
MOST_PIECES = 200  # of a clip, since a table for each message would fill the memory
GROWTH = 1.25  # an episode is stored anew each time that it has grown so much, since it may be marked before it ends
FOLLOWED, LEAD = 100, 2  # cycles: that are looked through before an alarm, and after it; that go before an odd one
SECONDS, WRITTEN, PHASE, BATCH = "the seconds", "the time", "the phase", "the batch"  # no variable has such a name

log = logging.getLogger(__name__)


def id_of(finding: Mapping[str, Any]) -> str:
    """Under which feedback names a finding: its batch, or else its kind and time."""
    subject = finding.get("equipment") or finding.get("cluster")
    return str(finding.get("batch") or f"{finding['kind']}{f' of {subject}' if subject else ''} at {finding['time']}")


def layout_of(recipe: InputSpec) -> str:
    """A digest of what the columns of a clip mean. A build may change that."""
    fields = sorted((one.name, one.column, one.unit) for one in recipe.variables.fields)
    return sha256(repr(fields).encode()).hexdigest()[:12]


@dataclass(eq=False)
class _Clip:
    ids: list[str] = field(default_factory=list)
    said: Mapping[str, Any] | None = None  # the latest prediction on it
    tables: list[pd.DataFrame] = field(default_factory=list)
    values: int = 0
    stored: int = 0
    cycles_left: int = FOLLOWED  # for which an alarm on cycles is still followed
    key: str = field(default_factory=lambda: uuid4().hex)


def _row_of(table: pd.DataFrame, cycle: Mapping[str, Any], end: str) -> int:
    """Of a cycle's start or end. 0 if that is no longer among the samples."""
    found = table[WRITTEN] == cycle[end]
    if BATCH in table and "batch" in cycle:
        found &= table[BATCH] == cycle["batch"]
    return int(np.flatnonzero(found).max(initial=0))


class Clipper:
    """Is told of the samples that a watcher was fed, and of its findings. It never stops the watcher."""

    def __init__(self, folder: Path, recipe: InputSpec, id: str = "") -> None:
        """With an `id`, the samples are one file: a sole batch is kept under that id, and several as ID/BATCH."""
        self._folder, self._summary, self._recipe, self._id = folder, Summary.read(folder), recipe, id
        self._open, self._is_failing = dict[str, _Clip](), False
        self._latest, self._cycles = _Clip(), deque[Mapping[str, Any]](maxlen=2 * FOLLOWED + LEAD)

    def note(self, fed: Sequence[Samples], findings: Findings, *, ends: bool = False) -> None:
        unit = self._summary.analysis.feedback_on
        if unit == "episode":
            done = self._note_episodes(fed, findings)
        elif unit == "stretch":
            done = self._note_cycles(fed, findings)
        elif unit == "batch":
            done = self._note_batches(fed, findings, ends)
        else:
            return
        try:
            for clip in done:
                self._store(clip)
        except feedback.StoreError as error:
            if self._id:
                raise
            if not self._is_failing:
                log.warning("recordings are not kept for feedback: %s", error)
            self._is_failing = True

    def _note_batches(self, fed: Sequence[Samples], findings: Findings, ends: bool) -> list[_Clip]:
        running = None
        for samples in fed:
            labels = samples.batches if isinstance(samples.batches, Texts) else None
            codes = labels.codes if labels else np.full(len(samples.seconds), -1)
            for code in pd.unique(codes).tolist():
                name = batch_name(labels.spellings[code], self._recipe.batch_by_file) if labels and code >= 0 else ""
                name = "" if self._id and self._recipe.batch_by_file else name
                if name or self._id:
                    self._add(running := level_key(name), samples.only(np.flatnonzero(codes == code)))
        for line in (one for one in findings if one["kind"] == PREDICTION and INTERIM not in one):
            name = "" if self._id and self._recipe.batch_by_file else str(line.get("batch", ""))
            if clip := self._open.get(level_key(name)):
                clip.said, clip.ids = line, [name]

        def is_over(key: str, clip: _Clip) -> bool:
            """A batch's verdict comes at its end; a window's does not, so there the next batch tells."""
            return clip.said is not None and (ends or "running" in clip.said or running not in (None, key))

        done = [self._open.pop(key) for key, clip in list(self._open.items()) if is_over(key, clip)]
        for clip in done if self._id else ():
            clip.ids = [self._id if len(done) == 1 else f"{self._id}/{clip.ids[0]}"]
        for key in list(self._open)[: None if ends else -MOST_OPEN]:
            del self._open[key]
        return done

    def _note_episodes(self, fed: Sequence[Samples], findings: Findings) -> list[_Clip]:
        judged, start = [one for one in findings if one["kind"] == PREDICTION], 0
        episodes = np.array([one["episode"] if one["anomalous"] else "" for one in judged], str)
        for samples in fed:
            own, start = episodes[start : start + len(samples.seconds)], start + len(samples.seconds)
            for episode in filter(None, dict.fromkeys(own.tolist())):
                self._add(episode, samples.only(np.flatnonzero(own == episode)))
        for line in (one for one in findings if one["kind"] != PREDICTION):
            if clip := self._open.get(str(line.get("episode"))):
                clip.ids, clip.stored = [*clip.ids, id_of(line)], 0
        done = [clip for clip in self._open.values() if clip.values >= GROWTH * clip.stored]
        over = [self._open.pop(key) for key in list(self._open) if judged and key != judged[-1]["episode"]]
        return list(dict.fromkeys([*done, *over]))

    def _note_cycles(self, fed: Sequence[Samples], findings: Findings) -> list[_Clip]:
        """An alarm has the stretch from the first of its odd cycles to the last, which grows for a while after it."""
        latest, stretches = self._latest, dict[_Clip, tuple[Mapping[str, Any], Mapping[str, Any]]]()
        latest.tables += (self._table(one, with_places=True) for one in fed)
        for line in findings:
            if line["kind"] == PREDICTION:
                self._cycles.append(line)
            elif self._summary.analysis.is_markable(line):
                self._open[line["cluster"]] = _Clip([id_of(line)])
            for status, clip in list(self._open.items()):
                clip.cycles_left -= 1
                if status in (line["cluster"], line.get(STATUS)):
                    cycles = list(self._cycles)[clip.cycles_left - 2 * FOLLOWED - LEAD :]
                    first = next((at for at, one in enumerate(cycles) if one[STATUS] == status), 0)
                    stretches[clip] = cycles[max(first - LEAD, 0)], cycles[-1]
                if not clip.cycles_left:
                    del self._open[status]
        if stretches or len(latest.tables) > MOST_PIECES or sum(one.size for one in latest.tables) > 2 * MOST_VALUES:
            table = pd.concat(latest.tables, ignore_index=True)
            for clip, (since, until) in stretches.items():
                rows = table[_row_of(table, since, "start") : _row_of(table, until, "end") + 1][
                    -MOST_VALUES // table.shape[1] :
                ]
                clip.tables, clip.values = [rows], rows.size
            oldest = _row_of(table, self._cycles[0], "start") if self._cycles else 0
            latest.tables = [table[oldest:][-MOST_VALUES // table.shape[1] :].copy()]
        return [one for one in stretches if one.values and one.values >= GROWTH * one.stored]

    def _add(self, key: str, samples: Samples) -> None:
        clip = self._open.setdefault(key, _Clip())
        if clip.values <= MOST_VALUES:
            clip.tables.append(table := self._table(samples))
            clip.values += table.size
            if len(clip.tables) > MOST_PIECES:
                clip.tables = [pd.concat(clip.tables, ignore_index=True)]

    def _table(self, samples: Samples, *, with_places: bool = False) -> pd.DataFrame:
        columns = {name: samples.columns[name] for name in self._recipe.variables.names() if name in samples.columns}
        columns |= {SECONDS: samples.seconds} | ({} if samples.phases is None else {PHASE: samples.phases})
        table = to_table(columns, pd.RangeIndex(len(samples.seconds)))
        if with_places and isinstance(labels := samples.batches, Texts):
            names = [batch_name(one, self._recipe.batch_by_file) for one in labels.spellings]
            table[BATCH] = np.array([*names, ""], object)[labels.codes]
        if self._recipe.time or with_places:
            table[WRITTEN] = samples.all_written
        return table

    def _store(self, clip: _Clip) -> None:
        """A batch that was too long to keep can still be measured, but not learned."""
        said, summary, version = clip.said or {}, self._summary, version_of_result(self._summary)
        predicted = {
            one.name: [
                said.get(f"overall_{one.name}", said.get(f"predicted_{one.name}")),
                *(said.get(f"{end}_{one.name}") for end in ("lower", "upper")),
                one.unit,
            ]
            for one in summary.targets
        }
        table = pd.concat(clip.tables, ignore_index=True)
        clip.tables, clip.stored = [table], clip.values
        arguments = {"recording": clip.key, "layout": layout_of(self._recipe)}
        with feedback.open_store(self._folder) as store:
            store.sign(version, None)
            if clip.values <= MOST_VALUES or not clip.said:
                store.keep_recording(clip.key, encode_table(table))
            store.remember([Prediction(id, arguments, version, predicted) for id in clip.ids])
