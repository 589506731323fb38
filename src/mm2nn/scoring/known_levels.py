"""How the training data spelled a category's truth values, for sources that send them with a type of their own."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Protocol, TypeAlias, runtime_checkable

from mm2nn.ir.columns import level_key
from mm2nn.ir.expressions import Call, Constant, Expression, references
from mm2nn.ir.program import Define, ExactField, Program

Truths: TypeAlias = Mapping[str, tuple[str, str]]  # by column: its levels for false and true

COMPARISONS = ("equal", "notEqual", "isIn")
TRUTHS = (  # false, then true
    *(("false", "true"), ("0", "1"), ("0.0", "1.0"), ("0,0", "1,0"), ("0", "-1"), ("f", "t")),
    *(("off", "on"), ("no", "yes"), ("falsch", "wahr"), ("aus", "ein"), ("nein", "ja")),
)


@runtime_checkable
class KnowsLevels(Protocol):
    """A watcher that has learned levels."""

    def levels(self) -> Mapping[str, Collection[str]]:
        """By variable."""


def truths_in(program: Program, watcher: object = None) -> Truths:
    """Of the columns whose levels are truth values, in a program or in what a watcher has learned."""
    own = (field for field in program.fields if not isinstance(field, ExactField))  # not those of another tool
    if not (categories := [field for field in own if field.kind == "category"]):
        return {}
    compared, learned = compared_texts(program), watcher.levels() if isinstance(watcher, KnowsLevels) else {}
    found = {}
    for field in categories:
        levels = set(map(level_key, [*compared.get(field.name, ()), *learned.get(field.name, ())])) - {""}
        pairs = TRUTHS[:1] if levels.intersection(TRUTHS[0]) else TRUTHS
        best = max(pairs, key=lambda pair: len(levels.intersection(pair)))
        if levels.issuperset(best) or (levels and levels.issubset(best)):
            found[field.column] = best
    return found


def compared_texts(program: Program) -> dict[str, set[str]]:
    """For each category among its fields, the texts that it is compared with."""
    origins = {field.name: {field.name} for field in program.fields}
    texts = defaultdict[str, set[str]](set)

    def origins_of(expression: Expression) -> set[str]:
        return {field for name in references(expression) for field in origins.get(name, ())}

    def visit(expression: Expression) -> None:
        if isinstance(expression, Call):
            if expression.function in COMPARISONS and len(fields := origins_of(expression)) == 1:
                constants = (one.value for one in expression.arguments if isinstance(one, Constant))
                texts[fields.pop()].update(value for value in constants if isinstance(value, str))
            for argument in expression.arguments:
                visit(argument)

    for step in program.steps:
        if isinstance(step, Define):
            visit(step.expression)
            origins[step.name] = origins_of(step.expression)
    return dict(texts)
