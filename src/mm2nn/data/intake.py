"""For the analyses that read a file at a time: what groups the rows is read with them, and the counts are added up."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from mm2nn.data import Dataset, Query
from mm2nn.data.row_keys import key_fields_of
from mm2nn.ir.expressions import Expression
from mm2nn.ir.program import Define, Program

GROUP = "group by"  # no variable of a model can have such a name


@dataclass(frozen=True)
class Intake:
    """What a `Dataset` tells of its reading, without the rows."""

    rows_read: int
    left_out: Mapping[str, int]
    notes: tuple[str, ...]
    digest: str

    @classmethod
    def of(cls, dataset: Dataset) -> "Intake":
        return cls(dataset.rows_read, dataset.left_out, dataset.notes, dataset.digest)

    @classmethod
    def total(cls, parts: Sequence["Intake"]) -> "Intake":
        """A join's counts hold for one file, so they are dropped where there are more."""
        notes = (note for part in parts for note in part.notes if len(parts) == 1 or not note.startswith("Joined"))
        return cls(
            sum(part.rows_read for part in parts),
            sum((Counter(part.left_out) for part in parts), Counter()),
            tuple(dict.fromkeys(notes)),
            sha256("".join(part.digest for part in parts).encode()).hexdigest(),
        )

    def without(self, left_out: Mapping[str, int], *notes: str) -> "Intake":
        return replace(self, left_out=Counter(self.left_out) + Counter(left_out), notes=(*self.notes, *notes))


def group_keys(query: Query) -> dict[str, str | Expression]:
    """The query's `group by` keys, under the names of the columns that will hold them."""
    return {f"{GROUP} {place}": key for place, key in enumerate(query.group_by)}


def with_keys(queries: tuple[Query, ...], keys: Mapping[str, str | Expression]) -> tuple[Query, ...]:
    """Each key, a column or a formula, becomes a variable of this name."""
    own, columns = queries[0].variables, key_fields_of(replace(queries[0], group_by=tuple(keys.values())))
    fields = (replace(columns[key], name=name) for name, key in keys.items() if isinstance(key, str))
    steps = (Define(name, key) for name, key in keys.items() if not isinstance(key, str))
    variables = Program((*own.fields, *fields), (*own.steps, *steps))
    return tuple(replace(query, variables=variables) for query in queries)
