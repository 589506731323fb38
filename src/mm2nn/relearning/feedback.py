"""The rows that the service has had feedback on, as a data set in the units of today's version."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.text import counted
from mm2nn.data import Dataset, Query
from mm2nn.data.conversion import Conversion, conversion
from mm2nn.data.stated_units import own_unit
from mm2nn.feedback import store as feedback
from mm2nn.feedback.location import tell_of_others
from mm2nn.feedback.signature import Signature, versions_of
from mm2nn.feedback.store import FeedbackRow
from mm2nn.ir import row_evaluator
from mm2nn.ir.columns import Column, Numbers, level_key, to_table
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Field, Program
from mm2nn.scoring import load
from mm2nn.scoring.inputs import Inputs
from mm2nn.scoring.log_schema import LogSchema
from mm2nn.scoring.records import Records

AS_IT_STANDS = Conversion("")
SPANS_BEYOND, TIMES_SMALLER = 2, 3  # how far from the training values an input's median may lie, and still fit
SHARE_APART = 1 / 3  # how far two versions' predictions may differ, and still be of one quantity in one unit
NOTE = "The rows are feedback to the service. `where` does not apply to them."
UNREAD = "the row does not fit this model's inputs or metric"
FeedbackRows = list[tuple[FeedbackRow, row_evaluator.Row]]


class UnusableFeedback(Exception):
    """Says why rows are left out."""


@dataclass(frozen=True, eq=False)
class UnitReconciler:
    """Finds the conversion from the units of the version that took some feedback to today's."""

    then: Signature | None  # None if the store was of format 1, and that version is gone
    now: Signature
    training: pd.DataFrame  # rows that today's version has learned, by the names of its fields and metric
    notes: list[str]  # gains a line for each change

    def input_conversion(self, field: Field, key: str, values: Numbers) -> Conversion:
        """For the values that were sent under a key, once they are read as this field."""
        if own_unit(Field(key, key)):
            return AS_IT_STANDS  # the key states their unit, and reading has converted them
        unit, wanted = self.then.input_unit(key) if self.then else None, own_unit(field)
        if unit == wanted:
            return AS_IT_STANDS
        declared = conversion(unit, wanted) if unit and wanted else None
        if unit and wanted and not declared:
            raise UnusableFeedback(f"{key} was in {unit}, which can't be converted to {wanted}")
        known = np.asarray(self.training.get(field.name, ()), float)
        return self._settle(key, declared, wanted, lambda way: _lie_near(way.apply(values), known))

    def target_conversion(self, outcomes: Sequence[FeedbackRow], predicted: Sequence[object]) -> Conversion:
        """`predicted` is what today's version says for these outcomes, with a gap where it declines."""
        then, now = self.then, self.now
        if then and not then.metric_as(now):
            raise UnusableFeedback(
                f"the feedback is on {_describe_target(then)}, and this model predicts {_describe_target(now)}"
            )
        declared = then.metric_as(now) if then and then.surely_predicts_as(now) else None
        if now.is_class:
            earlier = {level_key(one.predicted) for one in outcomes if isinstance(one.predicted, str)}
            levels = set(map(level_key, self.training[now.metric].dropna()))
            return self._settle(now.metric, declared, "", lambda _: 2 * len(earlier - levels) <= len(earlier))
        known, after = self.training[now.metric].to_numpy(float), np.array(predicted, float)
        before = np.array([np.nan if isinstance(one.predicted, str) else one.predicted for one in outcomes], float)
        both = np.isfinite(before) & np.isfinite(after)

        def fits(way: Conversion) -> bool:
            if not both.any():
                return _lie_near(way.apply(np.array([one.value for one in outcomes], float)), known)
            apart = np.median(np.abs(way.apply(before) - after)[both])
            return bool(apart <= min(np.nanstd(known), SHARE_APART * np.abs(after[both]).mean()))

        return self._settle(now.metric, declared, now.unit, fits)

    def _settle(
        self, name: str, declared: Conversion | None, wanted: str, fits: Callable[[Conversion], bool]
    ) -> Conversion:
        if declared is None:
            if fits(AS_IT_STANDS):
                return AS_IT_STANDS
            raise UnusableFeedback(
                f"{name} seems to have had another unit or meaning; if not, send the row again under a new id"
            )
        if not declared.changes:
            return declared
        if fits(AS_IT_STANDS) and not fits(declared):
            self.notes.append(
                f"Earlier feedback on {name} is not converted: labelled {declared.unit}, it fits {wanted}."
            )
            return AS_IT_STANDS
        self.notes.append(f"Earlier feedback on {name} is converted from {declared.unit} to {wanted}.")
        return declared


def _lie_near(values: Numbers, known: Numbers) -> bool:
    """Loosely, since feedback is often from beyond the training range."""
    values, known = values[np.isfinite(values)], known[np.isfinite(known)]
    if not len(values) or not len(known):
        return True
    middle, reach = np.median(values), SPANS_BEYOND * np.ptp(known)
    is_tiny = 0 < TIMES_SMALLER * np.median(np.abs(values)) < np.abs(known[known != 0]).min(initial=np.inf)
    return bool(known.min() - reach <= middle <= known.max() + reach and not is_tiny)


def _describe_target(signature: Signature) -> str:
    kind = "the class " if signature.is_class else ""
    return kind + signature.metric + (f" in {signature.unit}" if signature.unit else "")


def load_feedback(
    folder: Path, query: Query, training: pd.DataFrame, after: int, latest: int | None = None
) -> tuple[Dataset, int]:
    """The rows that came after a time, or the `latest` few of those, in the model's units; and the time of the last.

    They get the columns of `training`, which `query` has read. Their inputs are read as scoring reads them.
    """
    outcomes, signatures = [], {}
    if feedback.is_kept(folder):
        with feedback.open_store(folder) as store:
            outcomes = feedback.in_turn(store.since(after))[-(latest or 0) :]
            signatures = {version: store.signature(version) for version in {one.version for one in outcomes}}
    served = load(folder).predictor
    if LogSchema.of(served):
        raise InputError(
            f"{folder} is a soft sensor, whose feedback holds no signals; give its log too, with --data LOG --feedback"
        )
    target, variables = served.metric, query.variables.reduced_to(map(str, training))
    inputs = Inputs(_reading_also(served, variables))
    records, read, left_out, notes = Records(inputs), FeedbackRows(), Counter[str](), [NOTE, *tell_of_others(folder)]
    by_version = defaultdict[str, list[FeedbackRow]](list)
    for one in outcomes:
        by_version[one.version].append(one)
    if foreign := sum(len(by_version[version]) for version in by_version.keys() - versions_of(folder)):
        notes.append(f"An earlier build had predicted {counted(foreign, 'row')} of the feedback.")
    for version, own in by_version.items():
        reconciler = UnitReconciler(signatures[version], Signature.of(served), training, notes)
        typed = [(one, row) for one in own if (row := _parse_row(records, one, bool(target.levels))) is not None]
        left_out[UNREAD] += len(own) - len(typed)
        try:
            read += _convert_units(typed, inputs, reconciler) if typed else []
        except UnusableFeedback as reason:
            left_out[str(reason)] += len(typed)
    if not read:
        raise no_feedback(folder, +left_out)
    turns = {one.received: place for place, one in enumerate(outcomes)}
    read.sort(key=lambda pair: turns[pair[0].received])
    columns = variables.run(_columns(read, variables.fields), len(read))
    columns[target.name] = row_evaluator.as_column([one.value for one, _ in read], bool(target.levels))
    places = np.arange(len(read))
    keys = [f"row {place}" if one.group is None else f"group {one.group}" for place, (one, _) in enumerate(read)]
    dataset = Dataset(
        query=query,
        table=to_table(columns, pd.RangeIndex(len(read))),
        groups=pd.factorize(np.array(keys))[0] if any(one.group is not None for one, _ in read) else None,
        order=None if query.order_by is None else places,
        origin=pd.DataFrame({"file": pd.Categorical(["feedback"] * len(read)), "row": places + 1}),
        columns=(),
        rows_read=len(outcomes),
        left_out=dict(+left_out),
        digest=sha256(repr([vars(one) for one in outcomes]).encode()).hexdigest(),
        notes=tuple(dict.fromkeys(notes)),
    )
    return dataset, max(turns)


def no_feedback(folder: Path, left_out: Mapping[str, int]) -> InputError:
    """With the reasons for which rows were left out."""
    causes = "; ".join(f"{counted(count, 'row')} left out: {why}" for why, count in left_out.items())
    causes = causes or " ".join(tell_of_others(folder)) or "`mm2nn serve` takes it at /feedback"
    return InputError(f"{folder} has no new feedback to learn from; {causes}")


def _reading_also(served: Predictor, variables: Program) -> Predictor:
    """A refit may find a use for an input that this version does without, if the requests had it."""
    taken = {*served.program.names(), *variables.reduced_to([served.metric.name]).names()}
    spare = (replace(one, optional=True) for one in variables.fields if one.name not in taken and not one.position)
    return replace(served, program=replace(served.program, fields=(*served.program.fields, *spare)))


def _parse_row(records: Records, outcome: FeedbackRow, is_class: bool) -> row_evaluator.Row | None:
    try:
        row, refusals = records.typed(outcome.arguments)
    except InputError:
        return None
    return None if refusals or isinstance(outcome.value, str) != is_class else row


def _convert_units(read: FeedbackRows, inputs: Inputs, reconciler: UnitReconciler) -> FeedbackRows:
    """The rows of one version, in the units of today's."""
    places, by_key = cache(inputs.places), defaultdict[tuple[Field, str], list[row_evaluator.Row]](list)
    for one, row in read:
        for field, place, _ in places(keys := tuple(one.arguments)):
            if field.kind == "number":
                by_key[field, keys[place]].append(row)
    for (field, key), rows in by_key.items():
        values = np.array([row[field.name] for row in rows], float)
        for row, value in zip(
            rows, reconciler.input_conversion(field, key, values).apply(values).tolist(), strict=True
        ):
            row[field.name] = value
    predictor = inputs.predictor
    predicted = predictor.run(_columns(read, predictor.program.fields), len(read))[predictor.outputs[0]]
    if not (way := reconciler.target_conversion([one for one, _ in read], predicted.tolist())).changes:
        return read
    measured = way.apply(np.array([one.value for one, _ in read], float)).tolist()
    return [
        (replace(one, measured=value, corrected=None), row) for (one, row), value in zip(read, measured, strict=True)
    ]


def _columns(read: FeedbackRows, fields: Iterable[Field]) -> dict[str, Column]:
    return {
        field.name: row_evaluator.as_column(
            [row.get(field.name, _missing_value(field)) for _, row in read], field.kind != "number"
        )
        for field in fields
    }


def _missing_value(field: Field) -> float | None:
    """For a column that only the metric is derived from."""
    return np.nan if field.kind == "number" else None
