"""The feedback on batches, recordings and findings, as new data and as lines for the model."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.building.archive import Archive
from mm2nn.common.errors import InputError
from mm2nn.data import Dataset, Times
from mm2nn.data.arrow_tables import decode_table
from mm2nn.data.dataset import MARKED
from mm2nn.data.intake import GROUP
from mm2nn.data.lots import concatenate, emptied
from mm2nn.feedback import store as feedback
from mm2nn.feedback.clips import BATCH, PHASE, SECONDS, WRITTEN, layout_of
from mm2nn.feedback.location import tell_of_others
from mm2nn.feedback.store import NORMAL, FeedbackRow
from mm2nn.live.marks import pass_on_marks
from mm2nn.relearning.feedback import no_feedback
from mm2nn.results.summary import Summary
from mm2nn.scoring.watcher import open_watcher

GONE, OUTDATED = "its samples were not kept", "it was read with other columns or units"
WITH_RANGE = re.compile(r"(?P<start>.* (?:in|for) )(?P<low>[-+.e\d]+) \.\. (?P<high>[-+.e\d]+)(?P<end>(?: s)?)")
WITH_REACH = re.compile(r"(?P<start>.* (?P<way>up|down) to )(?P<end>[-+.e\d]+)")


@dataclass(frozen=True, eq=False)
class Lessons:
    """What the feedback on a result of recordings has to teach."""

    rows: Dataset  # a file for each batch, recording or episode
    remedies: tuple[str, ...]  # lines for the statement
    until: int  # the time of the last feedback
    has_values: bool  # else all of it is marks


def load_lessons(folder: Path, summary: Summary, old: Dataset, after: int, latest: int | None) -> Lessons:
    """Those that came after a time, or the `latest` few of those."""
    pass_on_marks(folder)
    if not feedback.is_kept(folder):
        raise no_feedback(folder, {})
    layout, units = layout_of(open_watcher(folder).recipe), {one.name: one.unit for one in summary.targets}
    by_clip, left_out, parts = defaultdict[object, list[FeedbackRow]](list), Counter[str](), list[Dataset]()
    with feedback.open_store(folder) as store:
        told = store.since(after)[-(latest or 0) :]
        for one in (one for one in told if not one.arguments.get("remedy")):
            by_clip[one.arguments.get("recording")].append(one)
        for key, own in by_clip.items():
            values = {str(one.arguments.get("of")): one for one in own}
            is_same = all((units | {NORMAL: ""}).get(name) == one.arguments.get("unit") for name, one in values.items())
            if not (samples := store.recording(key)):
                left_out[GONE] += 1
            elif own[0].arguments["layout"] != layout or not is_same:
                left_out[OUTDATED] += 1
            else:
                parts.append(_as_dataset(decode_table(samples), values, old, len(parts)))
    remedies = merge_remedies(str(line) for one in told if (line := one.arguments.get("remedy")))
    if not parts and not remedies:
        raise no_feedback(folder, left_out)
    rows = concatenate([emptied(old), *parts])
    notes = tuple(f"The feedback on {count:,} of the recordings is left out: {why}." for why, count in left_out.items())
    has_values = any(one.arguments.get("of") != NORMAL for one in told)
    return Lessons(replace(rows, notes=(*notes, *tell_of_others(folder))), remedies, told[-1].received, has_values)


def merge_remedies(lines: Iterable[str]) -> tuple[str, ...]:
    """Lines that differ only in ranges that overlap, or in how far they reach, become one."""
    ranges, reaches = defaultdict[tuple[str, str], list[tuple[str, str]]](list), dict[str, str]()
    for line in lines:
        if parts := WITH_RANGE.fullmatch(line):
            ranges[parts["start"], parts["end"]].append((parts["low"], parts["high"]))
        elif parts := WITH_REACH.fullmatch(line):
            ends = parts["end"], reaches.get(parts["start"], parts["end"])
            reaches[parts["start"]] = (max if parts["way"] == "up" else min)(ends, key=float)
        else:
            ranges[line, ""] = []
    merged = list[str]()
    for (start, end), own in ranges.items():
        merged += [f"{start}{low} .. {high}{end}" for low, high in _union(own)] or [start]
    return (*merged, *(start + end for start, end in reaches.items()))


def _union(spans: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """The ends stay as they were written."""
    union = list[tuple[str, str]]()
    for low, high in sorted(spans, key=lambda span: float(span[0])):
        if union and float(low) <= float(union[-1][1]):
            union[-1] = union[-1][0], max(high, union[-1][1], key=float)
        else:
            union.append((low, high))
    return union


def with_remedies(archive: Archive, lines: Sequence[str]) -> Archive:
    """With these lines at the end of its statement."""
    if not lines:
        return archive
    model, statement = archive.model()
    if not (position := model.position(statement)):
        raise InputError("this model is not kept as text, so add these lines to it and build again:", *lines)
    written, start = model.texts[statement], sum(map(len, archive.text.splitlines(True)[: position.line - 1]))
    opened = written.removesuffix("}") if written.endswith("}") else f"{written} {{"
    added = "".join(f"\n    {line}" for line in lines if f"{line}\n" not in written)
    return replace(
        archive, text=archive.text[:start] + archive.text[start:].replace(written, f"{opened}{added}\n}}", 1)
    )


def _as_dataset(clip: pd.DataFrame, values: Mapping[str, FeedbackRow], old: Dataset, place: int) -> Dataset:
    """What only validation reads was not recorded: a clip is a group of its own, and later than all before it."""
    first, count = next(iter(values.values())), len(clip)
    columns = dict[str, object]()
    for name, like in ((str(name), like) for name, like in old.table.items()):
        if name in clip or name in values:
            columns[name] = clip[name] if name not in values else values[name].value
        elif name.startswith(GROUP):
            columns[name] = (
                f"feedback {first.group or first.id}" if like.dtype == "category" else like.max() + 1 + place
            )
        else:
            columns[name] = like.iloc[-1] if " " in name else None
    types = {name: "category" if like.dtype == "category" else float for name, like in old.table.items()}
    cells = pa.array(clip[WRITTEN].tolist(), pa.string()) if WRITTEN in clip and old.query.time else None
    seconds, name = clip[SECONDS].to_numpy(), f"{MARKED if NORMAL in values else 'feedback'} {first.id}"
    return replace(
        old,
        table=pd.DataFrame(columns, pd.RangeIndex(count)).astype(types),
        groups=np.zeros(count, np.intp),
        order=None if old.order is None else np.arange(count),
        origin=pd.DataFrame({"file": f"{name} ({place + 1})", "row": np.arange(count) + 1}),
        rows_read=count,
        left_out={},
        digest=sha256(seconds.tobytes() + repr(values).encode()).hexdigest(),
        notes=(),
        times=old.times and Times(seconds, old.times.notation, cells),
        batches=None if old.batches is None else pd.Categorical(clip.get(BATCH, np.full(count, first.id, object))),
        phases=None if old.phases is None else pd.Categorical(clip[PHASE]),
    )
