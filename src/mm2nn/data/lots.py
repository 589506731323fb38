"""Data sets that were read at different times, as one; and that one again file by file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.data.dataset import Dataset
from mm2nn.data.times import Times
from mm2nn.ir.columns import GAP, Indices, Mask, level_key

MOSTLY_DISTINCT = 0.9
MOST_DECIMALS = 9
LEAST_OVERLAP = 50  # samples in a row. Fewer may be alike by chance.
SEEN = "an earlier task had the same row"


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    """Under the first one's query and spellings. Each part comes after those before it, and has groups of its own."""
    first = parts[0]
    table = {name: _column([_or_gaps(part.table, name, own) for part in parts]) for name, own in first.table.items()}
    files = _labels([part.origin["file"].astype("category").array for part in parts], exact=True)
    numbers = np.concatenate([part.origin["row"] for part in parts])
    times = _times([part.times for part in parts])
    order = None if first.order is None else _numbered_on([part.order for part in parts], parts)
    if order is not None and times and times.notation == "dates" and first.query.order_by == first.query.time:
        order = np.unique(times.seconds, return_inverse=True)[1]
    groups, left_out = [part.groups for part in parts], Counter[str]()
    for part in parts:
        left_out.update(part.left_out)
    return replace(
        first,
        table=pd.DataFrame(table, pd.RangeIndex(len(numbers)), copy=False),
        groups=None if all(one is None for one in groups) else _numbered_on(groups, parts),
        order=order,
        origin=pd.DataFrame({"file": files, "row": numbers}),
        rows_read=sum(part.rows_read for part in parts),
        left_out=dict(+left_out),
        digest=sha256("".join(part.digest for part in parts).encode()).hexdigest(),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        times=times,
        batches=None if any(part.batches is None for part in parts) else _labels([part.batches for part in parts]),
        phases=None if any(part.phases is None for part in parts) else _labels([part.phases for part in parts]),
        is_joined_exactly=all(part.is_joined_exactly for part in parts),
    )


def preceded_by(earlier: Dataset, own: Dataset) -> Dataset | None:
    """Under the query of `own`, whose rows come last and only there. None if the earlier rows lack a column of it."""
    kinds = {name: column.dtype == "category" for name, column in earlier.table.items()}
    if any(kinds.get(name) != (column.dtype == "category") for name, column in own.table.items()):
        return None
    return concatenate([emptied(own), unseen(earlier, own), own])


def emptied(dataset: Dataset) -> Dataset:
    """Its query and columns, for others to be concatenated to."""
    return replace(take(dataset, np.zeros(0, np.intp)), rows_read=0, left_out={}, digest="", notes=())


def take(dataset: Dataset, rows: Indices) -> Dataset:
    """As if only these rows had been in the files."""
    part = dataset.only(rows, "")
    used = {str(name): one.cat.remove_unused_categories() for name, one in part.table.select_dtypes("category").items()}
    return replace(
        part,
        table=part.table.assign(**used),
        left_out=dataset.left_out,
        rows_read=dataset.rows_read - len(dataset.table) + len(rows),
        batches=None if part.batches is None else part.batches.remove_unused_categories(),
        phases=None if part.phases is None else part.phases.remove_unused_categories(),
    )


def by_file(dataset: Dataset) -> Iterator[Dataset]:
    """The first has the counts of what was left out, and the others only the reasons."""
    for rows in rows_by_file(dataset):
        yield take(dataset, rows)
        dataset = replace(dataset, left_out=dict.fromkeys(dataset.left_out, 0), rows_read=len(dataset.table))


def rows_by_file(dataset: Dataset) -> list[Indices]:
    """In the order in which the files come."""
    files = pd.factorize(dataset.origin["file"])[0]
    return np.split(np.argsort(files, kind="stable"), np.bincount(files).cumsum()[:-1])


def unseen(new: Dataset, old: Dataset) -> Dataset:
    """The rows that the old data lacks, so that a log that has grown can be given whole.

    A file or batch gets another name if an old one has its name and none of its rows.
    """
    is_seen = _find_seen(new, old)
    files = pd.Categorical(new.origin["file"])
    new = replace(new, origin=new.origin.assign(file=_renamed(files, old.origin["file"], is_seen, is_path=True)))
    if new.batches is not None and old.batches is not None:
        new = replace(new, batches=_renamed(new.batches, old.batches, is_seen, is_path=new.query.batch_by_file))
    return new.only(np.flatnonzero(~is_seen), SEEN) if is_seen.any() else new


def find_copies(old: Dataset, new: Dataset, among: Mask) -> Mask:
    """The old rows that come again among these new ones."""
    names, is_timed = _shared_columns(new, old), bool(new.times and old.times)
    again = _fingerprints(new, names, is_timed)[among & _find_seen(new, old)]
    return pd.Series(_fingerprints(old, names, is_timed)).isin(again).to_numpy()


def _shared_columns(new: Dataset, old: Dataset) -> list[str]:
    return [str(name) for name in old.table if name in new.table]


def _find_rounded(new: pd.DataFrame, old: pd.DataFrame) -> Mask:
    """The new rows that are old ones with fewer decimals. A few such may be chance, so it takes most of a table."""
    new, old, none = new.select_dtypes("number"), old.select_dtypes("number"), np.zeros(len(new), bool)
    if new.empty or old.empty or list(new) != list(old):
        return none
    own, earlier = _decimals(new), _decimals(old)
    if not (own < earlier).any():
        return none
    from scipy.spatial import KDTree

    ours, theirs = (np.nan_to_num(one.to_numpy(float) * 10.0**own, nan=0, posinf=0, neginf=0) for one in (new, old))
    if len(np.unique(theirs.round(), axis=0)) < MOSTLY_DISTINCT * len(theirs):
        return none
    found: Mask = np.isfinite(KDTree(theirs).query(ours, p=np.inf, distance_upper_bound=0.501)[0])
    return found if found.sum() >= MOSTLY_DISTINCT * min(len(new), len(old)) else none


def _decimals(table: pd.DataFrame) -> Indices:
    """Of each column, judged by its first rows."""
    values = table[:1_000].fillna(0).to_numpy(float)
    return np.asarray(np.sum([(values.round(at) != values).any(axis=0) for at in range(MOST_DECIMALS)], axis=0))


def _find_seen(new: Dataset, old: Dataset) -> Mask:
    is_timed = bool(new.times and old.times)
    names = _shared_columns(new, old)
    own, earlier = (_fingerprints(one, names, is_timed) for one in (new, old))
    is_seen: Mask = pd.Series(own).isin(earlier).to_numpy(copy=True)
    is_telling = pd.Series(earlier).nunique() >= MOSTLY_DISTINCT * len(earlier)
    if is_telling and not is_timed:
        return is_seen | _find_rounded(new.table[names], old.table[names])
    for rows in rows_by_file(new):
        found = is_seen[rows]
        if not is_timed:  # where rows repeat anyway, only a whole repeat of the old file says something
            is_seen[rows] = np.arange(len(rows)) < _repeated_start(own[rows], earlier, old)
        elif not found.all():
            runs = np.cumsum(np.diff(found, prepend=False))
            is_seen[rows] = found & (np.bincount(runs)[runs] >= min(LEAST_OVERLAP, len(earlier)))
    return is_seen


def _repeated_start(own: Any, earlier: Any, old: Dataset) -> int:
    files = (earlier[rows] for rows in rows_by_file(old))
    return max((len(one) for one in files if np.array_equal(own[: len(one)], one)), default=0)


def _fingerprints(dataset: Dataset, names: list[str], is_timed: bool) -> Any:
    table = dataset.table[names]
    table = table.assign(**{"the time": dataset.times.seconds}) if is_timed and dataset.times else table
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


def _renamed(labels: "pd.Categorical[Any]", old: Any, is_seen: Mask, *, is_path: bool) -> "pd.Categorical[Any]":
    known = set(map(level_key, pd.Categorical(old).categories))
    taken, goes_on = known | set(map(level_key, labels.categories)), set(labels[is_seen].unique())

    def free(name: str) -> str:
        suffix, number = Path(name).suffix * is_path, 2
        while level_key(other := f"{name.removesuffix(suffix)} ({number}){suffix}") in taken:
            number += 1
        return other

    return labels.rename_categories(
        lambda name: free(name) if level_key(name) in known and name not in goes_on else name
    )


def _or_gaps(table: pd.DataFrame, name: Any, like: "pd.Series[Any]") -> "pd.Series[Any]":
    return table[name] if name in table else pd.Series(np.nan, table.index).astype(like.dtype)


def _column(parts: Sequence["pd.Series[Any]"]) -> Any:
    return _labels([part.array for part in parts]) if parts[0].dtype == "category" else np.concatenate(parts)


def _labels(parts: Sequence[Any], *, exact: bool = False) -> "pd.Categorical[Any]":
    key, places, levels, codes = str if exact else level_key, dict[str, int](), list[str](), []
    for part in parts:
        for level in part.categories:
            if places.setdefault(key(level), len(levels)) == len(levels):
                levels.append(level)
        codes.append(np.array([*(places[key(level)] for level in part.categories), GAP], np.int32)[part.codes])
    return pd.Categorical.from_codes(np.concatenate(codes), pd.Index(levels, dtype=str))


def _numbered_on(numbers: Sequence[Indices | None], parts: Sequence[Dataset]) -> Indices:
    """A part with no numbers gets one for each row."""
    joined, start = [], 0
    for own, part in zip(numbers, parts, strict=True):
        joined.append(start + (np.arange(len(part.table)) if own is None else np.unique(own, return_inverse=True)[1]))
        start = int(joined[-1].max(initial=start - 1)) + 1
    return np.concatenate(joined)


def _times(parts: Sequence[Times | None]) -> Times | None:
    if len(known := [one for one in parts if one]) < len(parts):
        return None
    has_cells = all(one.cells is not None for one in known)
    cells = pa.concat_arrays([one.cells.cast(pa.string()) for one in known if has_cells]) if has_cells else None  # type: ignore[union-attr]
    return replace(known[0], seconds=np.concatenate([one.seconds for one in known]), cells=cells, doubtful=None)
