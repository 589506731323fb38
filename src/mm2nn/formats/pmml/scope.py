"""What a model can see, and the program that all the document's models add their steps to."""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from mm2nn.formats.pmml.estimators import PmmlEstimator
from mm2nn.formats.pmml.functions import call
from mm2nn.formats.pmml.markup import Element, fault
from mm2nn.ir.estimators import Estimator
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, claim_name, type_of
from mm2nn.ir.functions import Type
from mm2nn.ir.program import Define, Estimate, Step

MOST_OPERATIONS = 500_000
MOST_CELLS = 25_000_000  # in the tables of weights and node values, zeros included
_DEEPEST_STEP = 20


@dataclass
class ProgramBuilder:
    """The program so far. Each call is a step of its own, and is made once."""

    dictionary: dict[str, Element]
    functions: dict[str, Element]
    taken: set[str]
    own: bool  # whether mm2nn wrote the document
    types: dict[str, Type] = field(default_factory=dict)
    declared: dict[Expression, str] = field(default_factory=dict)  # where a number is a float or an integer
    steps: list[Step] = field(default_factory=list)
    made: dict[Expression, Reference] = field(default_factory=dict)
    refusals: list[tuple[Expression, Expression, str]] = field(default_factory=list)  # a value, when it is bad, why
    growth: dict[Expression, int] = field(default_factory=dict)  # how many times longer than an input a text can be
    operations: int = 0
    cells: int = 0

    def spend(self, element: Element, operations: int = 0, cells: int = 0) -> None:
        self.operations += operations
        self.cells += cells
        if self.operations > MOST_OPERATIONS:
            raise fault(element, f"the model takes more than {MOST_OPERATIONS:,} operations, which is the limit")
        if self.cells > MOST_CELLS:
            raise fault(element, f"the model has more than {MOST_CELLS:,} weights, which is the limit")

    def name(self, of_type: Type) -> str:
        name = claim_name(f"step {len(self.types)}", self.taken)
        self.types[name] = of_type
        return name


@dataclass(frozen=True)
class Scope:
    """The names that one model can see. Whatever is applied or estimated here becomes a step of the program."""

    builder: ProgramBuilder
    visible: ChainMap[str, Expression | Callable[[], Expression]]  # a derived field is compiled when first used
    derived: ChainMap[str, Element]
    targets: tuple[str, ...] = ()
    guards: tuple[Expression, ...] = ()  # the truths under which what is compiled here counts

    def inner(self) -> "Scope":
        return replace(self, visible=self.visible.new_child(), derived=self.derived.new_child())

    def under(self, truth: Expression | None) -> "Scope":
        return self if truth is None else replace(self, guards=(*self.guards, truth))

    def find(self, element: Element, name: str) -> Expression:
        if name not in self.visible:
            raise fault(element, f'the field "{name}" is not defined here')
        found = self.visible[name]
        return found() if callable(found) else found

    def type(self, value: Expression) -> Type:
        return type_of(value, self.builder.types)

    def apply(self, element: Element, function: str, *arguments: Expression | float | str) -> Reference:
        return self.define(element, call(function, *arguments))

    def define(self, element: Element, expression: Expression) -> Reference:
        if isinstance(expression, Reference):
            return expression
        builder = self.builder
        if expression not in builder.made:
            builder.spend(element, 1, len(expression.arguments) if isinstance(expression, Call) else 0)
            try:
                builder.made[expression] = Reference(builder.name(self.type(expression)))
            except TypeError as error:
                raise fault(element, str(error)) from error
            builder.steps.append(Define(builder.made[expression].name, expression))
            if isinstance(expression, Call) and builder.types[builder.made[expression].name] == "text":
                builder.growth[builder.made[expression]] = self._growth(element, expression)
        return builder.made[expression]

    def _growth(self, element: Element, text: Call) -> int:
        sizes = [self.builder.growth.get(part, 1) for part in text.arguments]
        match text:
            case Call("concat"):
                growth = sum(sizes)
            case Call("replace", (_, _, Constant(str(replacement)))):
                growth = sizes[0] * (len(replacement) + 1)
            case _:
                growth = max(sizes)
        if growth > 100_000:
            raise fault(element, "this text could grow past any sensible length")
        return growth

    def gap(self, element: Element, of_type: Type) -> Expression:
        never = self.apply(element, "numberToTruth", 0)
        examples: dict[Type, Expression] = {"number": Constant(0.0), "text": Constant(""), "truth": never}
        return self.apply(element, "if", never, examples[of_type])

    def refuse(self, element: Element, value: Expression, bad: Expression, reason: str) -> None:
        """Rows where `bad` holds get no result, if the result needs the value."""
        when = self.apply(element, "and", bad, *self.guards) if self.guards else bad
        self.builder.refusals.append((value, when, reason))

    def estimate(
        self, model: Element, estimator: Estimator | PmmlEstimator, needs: Iterable[Expression], width: int = 1
    ) -> tuple[Expression, ...]:
        names = []
        for need in needs:
            if self.type(need) == "text":
                raise fault(model, "the model needs a number where it is given a text")
            names.append(self.define(model, need).name)
        self.builder.spend(model, width, len(names))
        gives = tuple(self.builder.name("number") for _ in range(width))
        self.builder.steps.append(Estimate(gives, cast(Estimator, estimator), tuple(names)))  # run, but never printed
        return tuple(map(Reference, gives))


@dataclass(frozen=True)
class ModelResults:
    """The values that hold a model's results."""

    predicted: tuple[Expression, ...]  # one for each target
    levels: tuple[str, ...] = ()  # of a class or a cluster
    probabilities: dict[str, Expression] = field(default_factory=dict)
    confidences: dict[str, Expression] = field(default_factory=dict)
    affinities: dict[str, Expression] = field(default_factory=dict)
    entity: Expression | None = None  # the id of the winning node, neuron or cluster
    labels: dict[str, str] = field(default_factory=dict)  # what to display for a level
    outputs: dict[str, tuple[Element, Expression]] = field(default_factory=dict)
    segments: dict[str, "ModelResults"] = field(default_factory=dict)


def inline_steps(steps: Sequence[Step], kept: Iterable[str]) -> tuple[Step, ...]:
    """Moves each value that is used once into the expression that uses it, so that its column is soon freed."""
    uses = Counter(name for step in steps for name in step.needs)
    fixed = {*kept, *(name for step in steps if not isinstance(step, Define) for name in step.needs)}
    inside: dict[str, tuple[Expression, int]] = {}

    def inline(expression: Expression) -> tuple[Expression, int]:
        if isinstance(expression, Call):
            parts = [inline(argument) for argument in expression.arguments]
            depth = 1 + max((depth for _, depth in parts), default=0)
            return replace(expression, arguments=tuple(part for part, _ in parts)), depth
        return inside.pop(expression.name, (expression, 0)) if isinstance(expression, Reference) else (expression, 0)

    result: list[Step] = []
    for step in steps:
        if not isinstance(step, Define):
            result.append(step)
            continue
        expression, depth = inline(step.expression)
        if uses[step.name] == 1 and step.name not in fixed and depth < _DEEPEST_STEP:
            inside[step.name] = expression, depth
        else:
            result.append(Define(step.name, expression))
    return tuple(result)
