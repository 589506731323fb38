"""A program reads fields, then takes steps that each give new named columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from mm2nn.ir.columns import Column
from mm2nn.ir.estimators import Estimator
from mm2nn.ir.expressions import Expression, evaluate, references, type_of
from mm2nn.ir.functions import Type

Kind: TypeAlias = Literal["number", "category"]


@dataclass(frozen=True)
class Field:
    """A column of the user's data, under the name that expressions know it by."""

    name: str
    column: str
    kind: Kind = "number"
    unit: str = ""
    missing: tuple[str, ...] = ()  # markers of a gap; in a number column, "-9999" also matches -9999.0
    position: int | None = None  # from 1, in a file with no header; `column` is then the name
    optional: bool = False  # only the status reads it, so an absent column counts as empty

    @property
    def type(self) -> Type:
        return "number" if self.kind == "number" else "text"


@dataclass(frozen=True)
class ExactField(Field):
    """A field of another tool's model: texts count as written, and no unit is converted.

    A cell that is no number arrives as infinity, since the model says what becomes of it.
    """


@dataclass(frozen=True)
class Define:
    """A step that gives a name to an expression's value."""

    name: str
    expression: Expression

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(references(self.expression))

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.name,)

    def run(self, columns: Mapping[str, Column], rows: int) -> Iterable[Column]:
        return (evaluate(self.expression, columns),)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A step that runs an estimator on the columns that it `needs`, and names the columns that it `gives`."""

    gives: tuple[str, ...]
    estimator: Estimator
    needs: tuple[str, ...]

    def run(self, columns: Mapping[str, Column], rows: int) -> Iterable[Column]:
        features = np.empty((len(self.needs), rows))
        for place, name in enumerate(self.needs):
            features[place] = np.asarray(columns[name])
        return tuple(self.estimator(features.T).T)


Step: TypeAlias = Define | Estimate


@dataclass(frozen=True)
class Program:
    """Every field and step has a name of its own, and a step needs only what stands before it."""

    fields: tuple[Field, ...]
    steps: tuple[Step, ...] = ()

    def names(self) -> list[str]:
        """Of the fields, and of all that the steps give."""
        return [*(field.name for field in self.fields), *(name for step in self.steps for name in step.gives)]

    def types(self) -> dict[str, Type]:
        """By name. Raises TypeError where a function is given arguments that it does not take."""
        types = {field.name: field.type for field in self.fields}
        for step in self.steps:
            of_step = type_of(step.expression, types) if isinstance(step, Define) else "number"
            types.update(dict.fromkeys(step.gives, of_step))
        return types

    def then(self, *steps: Step) -> "Program":
        return Program(self.fields, self.steps + steps)

    def reduced_to(self, names: Iterable[str]) -> "Program":
        """Only the fields and steps that these names depend on."""
        needed, steps = set(names), []
        for step in reversed(self.steps):
            if needed.intersection(step.gives):
                needed.update(step.needs)
                steps.append(step)
        return Program(tuple(field for field in self.fields if field.name in needed), tuple(reversed(steps)))

    def run(self, fields: Mapping[str, Column], rows: int) -> dict[str, Column]:
        columns = dict(fields)
        with np.errstate(all="ignore"):
            for step in self.steps:
                columns.update(zip(step.gives, step.run(columns, rows), strict=True))
        return columns
