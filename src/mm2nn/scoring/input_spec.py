"""What a result keeps so that it can read new samples as it read its training data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from mm2nn.common.serialization import loads
from mm2nn.data import Query
from mm2nn.data.sources import for_new_data
from mm2nn.data.times import Clock, as_settled
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, references
from mm2nn.ir.program import Define, Field, Program

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class InputSpec:
    """The input schema: variables, reader settings, clock, batch and phase."""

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
    is_log: bool = False  # the watcher itself deals with samples that are out of order
    reported: tuple[str, ...] = ()  # the columns of that value, which never holds until the next
    reported_after: float = 0  # seconds
    needs_batch: bool = True  # else its column may be absent, and a sample without one counts too
    skips: int = 0  # a pause of up to so many samples is a skipped reading, and no values that stood still

    @property
    def is_continuous(self) -> bool:
        """Whether a sample needs its time, and a value that a message leaves out still holds."""
        return self.in_order or self.is_log

    @classmethod
    def of(cls, query: Query, names: list[str]) -> "InputSpec":
        keys = (key for key in (query.batch, query.phase) if isinstance(key, Expression))
        variables = query.variables.reduced_to([*names, *(name for key in keys for name in references(key))])
        reading = for_new_data(query.reading)
        labels = query.batch, query.batch_by_file, query.phase
        return cls(variables, reading, query.time, query.rate, *labels, batch_seconds=query.batch_seconds)

    def with_optional_batch(self, needed: list[str]) -> "InputSpec":
        """`needed` are the variables that are read for more than the batch."""
        kept = self.variables.reduced_to(needed).fields
        fields = tuple(one if one in kept else replace(one, optional=True) for one in self.variables.fields)
        return replace(self, variables=Program(fields, self.variables.steps), needs_batch=False)

    def query(self, path: str) -> Query:
        shared = {name: value for name, value in vars(self).items() if name in Query.__dataclass_fields__}
        return replace(Query(path, **shared), reading=as_settled(self.reading))


def load_stored(content: bytes, model: type[Stored], *parts: Any) -> Stored:
    """A run-time model from the bytes that `dumps` gave. It holds a recipe, and records of these other kinds."""
    found = loads(content, (model, *parts, InputSpec, Program, Field, Define, Call, Constant, Reference, Clock))
    if not isinstance(found, model):
        raise TypeError(f"it holds no {model.__name__}")
    return found
