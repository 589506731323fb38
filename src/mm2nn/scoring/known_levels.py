"""How the training data spelled a category's truth values, for sources that send them with a type of their own."""

from collections.abc import Collection, Mapping
from typing import Protocol, TypeAlias, runtime_checkable

from mm2nn.ir.columns import level_key
from mm2nn.ir.program import ExactField, Program, compared_texts

Truths: TypeAlias = Mapping[str, tuple[str, str]]  # by column: its levels for false and true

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
