"""A program reads fields, then takes steps that each give new named columns."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Literal, TypeAlias

import numpy as np

from mm2nn.ir.columns import Column, Numbers
from mm2nn.ir.estimators import Estimator
from mm2nn.ir.expressions import Call, Constant, Expression, evaluate, references, rename_references, type_of
from mm2nn.ir.functions import Type
from mm2nn.ir.stateful import Operator

Kind: TypeAlias = Literal["number", "category"]
Memory: TypeAlias = dict[str, Numbers]  # the state of each stateful step, under the first name that it gives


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

    @property
    def label(self) -> str:
        """What the user calls it. A column that only formulas read has no name of theirs but its heading."""
        return self.column if re.fullmatch(rf"{column_stem(self.column)}(_\d+)?", self.name) else self.name


def column_stem(column: str) -> str:
    """The name of the field for a column that only formulas read, before a number makes it unique."""
    return "_".join(["column", *re.findall("[A-Za-z0-9]+", column)])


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

    def constants(self) -> list[float]:
        """What it gives, if it needs nothing."""
        return [np.asarray(value).item() for value in self.run({}, 1)]


@dataclass(frozen=True)
class Stateful:
    """A step whose operator remembers the rows before."""

    gives: tuple[str, ...]
    operator: Operator
    needs: tuple[str, ...]

    def __post_init__(self) -> None:
        if (len(self.needs), len(self.gives)) != (self.operator.takes, self.operator.width):
            raise ValueError("an operator has the wrong number of inputs or outputs")

    def run(self, columns: Mapping[str, Column], rows: int, memory: Memory) -> Iterable[Column]:
        inputs = (np.broadcast_to(np.asarray(columns[name]), rows) for name in self.needs)
        return tuple(self.operator.run(self.state(memory), *inputs).T)

    def state(self, memory: Memory) -> Numbers:
        """Its own part of the memory, which is made when it is first asked for."""
        if self.gives[0] not in memory:
            memory[self.gives[0]] = self.operator.initial()
        return memory[self.gives[0]]


Step: TypeAlias = Define | Estimate | Stateful


def run_step(step: Step, columns: dict[str, Column], rows: int, memory: Memory) -> None:
    """Adds the step's columns to the others."""
    given = step.run(columns, rows, memory) if isinstance(step, Stateful) else step.run(columns, rows)
    columns.update(zip(step.gives, given, strict=True))


def rename_step(step: Step, rename: Callable[[str], str]) -> Step:
    """The step, with a new name for all that it needs and gives."""
    if isinstance(step, Define):
        return Define(rename(step.name), rename_references(step.expression, rename))
    return replace(step, gives=tuple(map(rename, step.gives)), needs=tuple(map(rename, step.needs)))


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
            if not isinstance(step, Define) and "text" in (types[name] for name in step.needs):
                raise TypeError(f"{step.gives[0]} takes only numbers")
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

    def in_order(self) -> "Program":
        """With each step after those that it needs. Raises CycleError if there is no such order."""
        giver = {name: step for step in self.steps for name in step.gives}
        graph = {step.gives: [giver[name].gives for name in step.needs if name in giver] for step in giver.values()}
        return Program(self.fields, tuple(giver[gives[0]] for gives in TopologicalSorter(graph).static_order()))

    def run(self, fields: Mapping[str, Column], rows: int, memory: Memory | None = None) -> dict[str, Column]:
        """With a `memory`, the rows follow those of the call before."""
        columns, memory = dict(fields), {} if memory is None else memory
        with np.errstate(all="ignore"):
            for step in self.steps:
                run_step(step, columns, rows, memory)
        return columns


def compared_texts(program: Program) -> dict[str, set[str]]:
    """For each category among its fields, the texts that it is compared with."""
    origins = {field.name: {field.name} for field in program.fields}
    texts = defaultdict[str, set[str]](set)

    def origins_of(expression: Expression) -> set[str]:
        return {field for name in references(expression) for field in origins.get(name, ())}

    def visit(expression: Expression) -> None:
        if isinstance(expression, Call):
            if expression.function in ("equal", "notEqual", "isIn") and len(fields := origins_of(expression)) == 1:
                constants = (one.value for one in expression.arguments if isinstance(one, Constant))
                texts[fields.pop()].update(value for value in constants if isinstance(value, str))
            for argument in expression.arguments:
                visit(argument)

    for step in program.steps:
        if isinstance(step, Define):
            visit(step.expression)
            origins[step.name] = origins_of(step.expression)
    return dict(texts)
