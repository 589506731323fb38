"""Brings feedback that an earlier version predicted into the units of today's, or says why that can't be done.

What the two versions declare decides. The values themselves have a say in two cases only. Where nothing is declared,
they are taken as they stand if they fit. And where only the values as they stand fit, a wrong label was corrected.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mm2nn.core.columns import Numbers, level_key
from mm2nn.core.program import Field
from mm2nn.data.stated import Conversion, conversion, own_unit
from mm2nn.live.feedback import Outcome
from mm2nn.live.signature import Signature

AS_IT_STANDS = Conversion("")
SPANS_BEYOND, TIMES_SMALLER = 2, 3  # how far from the training values an input's median may lie, and still fit
SHARE_APART = 1 / 3  # how far two versions' predictions may differ, and still be of one quantity in one unit


class Unfit(Exception):
    """Says why rows are left out."""


@dataclass(frozen=True, eq=False)
class Reconciler:
    then: Signature | None  # None if the store was of format 1, and that version is gone
    now: Signature
    training: pd.DataFrame  # rows that today's version has learned, by the names of its fields and metric
    notes: list[str]  # gains a line for each change

    def of_input(self, field: Field, key: str, values: Numbers) -> Conversion:
        """For the values that were sent under a key, once they are read as this field."""
        if own_unit(Field(key, key)):
            return AS_IT_STANDS  # the key states their unit, and reading has converted them
        unit, wanted = self.then.input_unit(key) if self.then else None, own_unit(field)
        if unit == wanted:
            return AS_IT_STANDS
        declared = conversion(unit, wanted) if unit and wanted else None
        if unit and wanted and not declared:
            raise Unfit(f"{key} was in {unit}, which can't be converted to {wanted}")
        known = self.training[field.name].to_numpy(float)
        return self._settled(key, declared, wanted, lambda way: _lie_near(way.apply(values), known))

    def of_metric(self, outcomes: Sequence[Outcome], predicted: Sequence[object]) -> Conversion:
        """`predicted` is what today's version says for these outcomes, with a gap where it declines."""
        then, now = self.then, self.now
        if then and not then.metric_as(now):
            raise Unfit(f"the feedback is on {_named(then)}, and this model predicts {_named(now)}")
        declared = then.metric_as(now) if then and then.surely_predicts_as(now) else None
        if now.is_class:
            earlier = {level_key(one.predicted) for one in outcomes if isinstance(one.predicted, str)}
            levels = set(map(level_key, self.training[now.metric].dropna()))
            return self._settled(now.metric, declared, "", lambda _: 2 * len(earlier - levels) <= len(earlier))
        known, after = self.training[now.metric].to_numpy(float), np.array(predicted, float)
        before = np.array([np.nan if isinstance(one.predicted, str) else one.predicted for one in outcomes], float)
        both = np.isfinite(before) & np.isfinite(after)

        def fits(way: Conversion) -> bool:
            if not both.any():
                return _lie_near(way.apply(np.array([one.value for one in outcomes], float)), known)
            apart = np.median(np.abs(way.apply(before) - after)[both])
            return bool(apart <= min(np.nanstd(known), SHARE_APART * np.abs(after[both]).mean()))

        return self._settled(now.metric, declared, now.unit, fits)

    def _settled(
        self, name: str, declared: Conversion | None, wanted: str, fits: Callable[[Conversion], bool]
    ) -> Conversion:
        if declared is None:
            if fits(AS_IT_STANDS):
                return AS_IT_STANDS
            raise Unfit(f"{name} seems to have had another unit or meaning; if not, send the row again under a new id")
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


def _named(signature: Signature) -> str:
    kind = "the class " if signature.is_class else ""
    return kind + signature.metric + (f" in {signature.unit}" if signature.unit else "")
