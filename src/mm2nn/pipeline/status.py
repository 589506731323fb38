"""Which rows get a prediction, and the `status` that says how a row departs from the training data."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from mm2nn.common.text import listed
from mm2nn.ir.columns import level_key
from mm2nn.ir.expressions import Constant, Expression, Reference, call, join_terms
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.ir.program import Define
from mm2nn.learning.preparation import CategoryInput, NumberInput
from mm2nn.pipeline.support import Region

ROUNDING = 1e-12  # engines round a derived input differently; that must not carry it out of its range
LEEWAY, LEAST_LEEWAY = 0.25, 0.01  # of a watched input's range; of its value, if it had only one
MOST_NAMED = 4
SHORT_LEVEL = re.compile(r"(?=.{,20}$)[\w.:+/-]+( \w+)*", re.ASCII)  # that every export can quote
NOTES = "row.notes"
UNSEEN = "training did not see"  # ends the note of a region

Inputs: TypeAlias = Mapping[str, NumberInput | CategoryInput]


@dataclass(frozen=True)
class Cautions:
    """What a status tells beyond each input's range and levels."""

    regions: tuple[Region, ...] = ()
    unlearned: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # levels, by input


NO_CAUTIONS = Cautions()


def demand(given: NumberInput | CategoryInput) -> Expression | None:
    """What a row must meet, in this input, to get a prediction."""
    if isinstance(given, NumberInput):
        return None if given.gaps else call("not", is_empty(given))
    empty, known = is_empty(given), _among(given, given.levels)
    return call("or", empty, known) if given.gaps else call("and", call("not", empty), known)


def is_empty(given: NumberInput | CategoryInput) -> Expression:
    """The expression that is true where the input is missing."""
    return call("isMissing", Reference(given.key.name if isinstance(given, CategoryInput) else given.name))


def status_steps(
    inputs: Inputs, watched: Inputs, labels: Mapping[str, str], cautions: Cautions, ready: Collection[str] = ()
) -> list[Define]:
    """`watched` inputs do not shape the prediction. They get no note when empty, or a little out of range.

    `ready` names the notes that a learner's own steps give.
    """
    if not (inputs or ready):
        return [Define(STATUS, Constant(OK))]
    notes = [
        Define(f"{name}.note", _note(given, labels[name], cautions.unlearned.get(name, ())))
        for name, given in inputs.items()
    ]
    notes += [Define(f"{name}.note", _watched_note(given, labels[name])) for name, given in watched.items()]
    regions = list(_region_steps(cautions.regions, {**inputs, **watched}, labels))
    names = [*ready, *(note.name for note in (*notes, *regions[-1:]))]
    all_notes = Define(NOTES, join_terms("concat", [Reference(name) for name in names]))
    text = Reference(all_notes.name)
    return [
        *notes,
        *regions,
        all_notes,
        Define(STATUS, call("if", call("equal", text, ""), OK, call("trimBlanks", text))),
    ]


def _among(given: CategoryInput, levels: Sequence[str]) -> Expression:
    return call("isIn", Reference(given.key.name), *map(level_key, levels))


def _note(given: NumberInput | CategoryInput, label: str, unlearned: Sequence[str]) -> Expression:
    empty = f"{label} is empty and was filled in. " if given.gaps else f"{label} is empty. "
    if isinstance(given, NumberInput):
        return call("if", is_empty(given), empty, _outside(given, label, 0))
    rare = f"{label} has a level that the model knows too little of. "
    seen = call("if", _among(given, unlearned), rare, "") if unlearned else ""
    return call("if", is_empty(given), empty, _unseen(given, label, seen))


def _watched_note(given: NumberInput | CategoryInput, label: str) -> Expression:
    if isinstance(given, CategoryInput):
        return call("if", is_empty(given), "", _unseen(given, label, ""))
    slack = LEEWAY * (given.high - given.low) or LEAST_LEEWAY * abs(given.high)
    return call("if", is_empty(given), "", _outside(given, label, slack))


def _unseen(given: CategoryInput, label: str, otherwise: Expression | str) -> Expression:
    are_few = 0 < len(given.levels) <= MOST_NAMED and all(map(SHORT_LEVEL.fullmatch, given.levels))
    note = f"{label} has a level that training did not see" + f" (it saw {listed(given.levels)})" * are_few
    return call("if", _among(given, given.levels), otherwise, f"{note}. ")


def _outside(given: NumberInput, label: str, slack: float) -> Expression:
    return outside_note(Reference(given.name), label, given.low, given.high, slack)


def outside_note(
    value: Expression, label: str, low: float, high: float, slack: float = 0, otherwise: Expression | str = ""
) -> Expression:
    """The note on a number that lies outside its training range."""
    slack = slack or ROUNDING * max(-low, high)
    outside = call("or", call("lessThan", value, low - slack), call("greaterThan", value, high + slack))
    return call("if", outside, f"{label} is outside the training range {low:g} .. {high:g}. ", otherwise)


def _region_steps(regions: Sequence[Region], inputs: Inputs, labels: Mapping[str, str]) -> Iterator[Define]:
    """The last step is the note of the first region that holds the row. An input with a note of its own is in none."""
    for name in dict.fromkeys(name for region in regions for name in region.inputs):
        given = inputs[name]
        blank, value = ("", given.key.name) if isinstance(given, CategoryInput) else (given.fill, name)
        yield Define(f"{name}.known", call("if", is_empty(given), blank, Reference(value)))
        yield Define(
            f"{name}.usual", call("and", call("not", is_empty(given)), call("equal", Reference(f"{name}.note"), ""))
        )
    by_note: dict[str, list[Expression]] = {}
    for region in regions:
        condition = call("and", region.condition, *(Reference(f"{name}.usual") for name in region.inputs))
        by_note.setdefault(_region_note([labels[name] for name in region.named]), []).append(condition)
    tests = [Define(f"row.unseen.{k}", join_terms("or", own)) for k, own in enumerate(by_note.values())]
    yield from tests
    if tests:
        yield Define("row.unseen", _first([Reference(test.name) for test in tests], list(by_note)))


def _region_note(labels: list[str]) -> str:
    if len(labels) == 1:
        return f"{labels[0]} lies in a stretch of its range that {UNSEEN}. "
    return f"{listed(labels, most=MOST_NAMED)} are in an unusual combination, which {UNSEEN}. "


def _first(conditions: list[Expression], notes: list[str]) -> Expression:
    """Halving keeps the nesting shallow."""
    if not (half := len(notes) // 2):
        return call("if", conditions[0], notes[0], "")
    early, late = _first(conditions[:half], notes[:half]), _first(conditions[half:], notes[half:])
    return call("if", join_terms("or", conditions[:half]), early, late)
