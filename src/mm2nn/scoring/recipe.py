"""What a result keeps so that it can read new samples as it read its training data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from mm2nn.core.expressions import Call, Constant, Expression, Reference, references
from mm2nn.core.program import Define, Field, Program
from mm2nn.data import Query
from mm2nn.data.sources import for_new_data
from mm2nn.data.times import Clock


@dataclass(frozen=True)
class Recipe:
    variables: Program  # fields, and the variables derived from them
    reading: Mapping[str, str] = field(default_factory=dict)
    time: Clock | None = None
    rate: float | None = None  # samples a second, in place of `time`
    batch: str | Expression | None = None  # a text names a column
    batch_by_file: bool = False
    phase: str | Expression | None = None
    in_order: bool = True  # else each sample stands alone, and none is late
    period: float | None = None  # seconds; a source that only sends changes has its values repeated this often
    across_files: bool = False  # a recording goes on from one file to the next
    batch_seconds: float | None = None

    @classmethod
    def of(cls, query: Query, names: list[str]) -> "Recipe":
        keys = (key for key in (query.batch, query.phase) if isinstance(key, Expression))
        variables = query.variables.reduced_to([*names, *(name for key in keys for name in references(key))])
        reading = for_new_data(query.reading)
        recipe = cls(variables, reading, query.time, query.rate, query.batch, query.batch_by_file, query.phase)
        return replace(recipe, batch_seconds=query.batch_seconds)

    def query(self, path: str) -> Query:
        shared = {
            name: value for name, value in vars(self).items() if name not in ("in_order", "period", "across_files")
        }
        return replace(Query(path, self.variables), **shared)

    def stored(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "fields": list(map(asdict, self.variables.fields)),
            "derived": {
                step.name: stored(step.expression) for step in self.variables.steps if isinstance(step, Define)
            },
            "reading": dict(self.reading),
            "time": self.time and asdict(self.time),
            "rate": self.rate,
            "batch_by_file": self.batch_by_file,
            "batch_seconds": self.batch_seconds,
            **{
                name: {"formula": stored(key)} if isinstance(key, Expression) else key
                for name, key in (("batch", self.batch), ("phase", self.phase))
            },
        }

    @classmethod
    def restored(cls, facts: Mapping[str, Any]) -> "Recipe":
        fields = tuple(Field(**{**one, "missing": tuple(one["missing"])}) for one in facts["fields"])
        steps = tuple(Define(name, restored(tree)) for name, tree in facts["derived"].items())
        clock = facts["time"] and Clock(**{**facts["time"], "columns": tuple(facts["time"]["columns"])})
        batch, phase = (
            restored(key["formula"]) if isinstance(key, dict) else key for key in (facts["batch"], facts["phase"])
        )
        recipe = cls(
            Program(fields, steps), facts["reading"], clock, facts["rate"], batch, facts["batch_by_file"], phase
        )
        return replace(recipe, batch_seconds=facts["batch_seconds"])


def stored(expression: Expression) -> Any:
    """A constant as itself, a reference as {"name": …}, and a call as a list that starts with its function."""
    if isinstance(expression, Call):
        return [expression.function, *map(stored, expression.arguments)]
    return {"name": expression.name} if isinstance(expression, Reference) else expression.value


def restored(tree: Any) -> Expression:
    if isinstance(tree, list):
        return Call(tree[0], tuple(map(restored, tree[1:])))
    return Reference(tree["name"]) if isinstance(tree, dict) else Constant(tree)
