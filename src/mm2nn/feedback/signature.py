"""What the numbers of a model's version stand for. Feedback outlives the version, so its store keeps that."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from mm2nn.common.errors import InputError
from mm2nn.data.conversion import Conversion, conversion
from mm2nn.data.headers import name_key
from mm2nn.data.stated_units import own_unit, stem
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Field
from mm2nn.results.sharing import model_files, read_shared
from mm2nn.results.summary import Summary


@dataclass(frozen=True)
class Signature:
    """A version's target and the units of its numbers. The store keeps it under these field names."""

    metric: str
    column: str  # the metric's name, if it is derived
    unit: str
    is_class: bool
    input_units: Mapping[str, str]  # of the numbers, by column

    @classmethod
    def of(cls, predictor: Predictor) -> "Signature":
        metric, fields = predictor.metric, predictor.program.fields
        inputs = {field.column: own_unit(field) for field in fields if field.kind == "number"}
        unit = "" if metric.levels else own_unit(Field(metric.name, metric.column, unit=metric.unit))
        return cls(metric.name, metric.column, unit, bool(metric.levels), inputs)

    def metric_as(self, other: "Signature") -> Conversion | None:
        """Turns a value of this metric into one of the other's. None if that is plainly another quantity."""
        if self.is_class != other.is_class or not (self.metric == other.metric or self._has_column_of(other)):
            return None
        return conversion(self.unit, other.unit) if self.unit and other.unit else Conversion(self.unit)

    def surely_predicts_as(self, other: "Signature") -> bool:
        """False where the metric has another column, or a unit on one side alone: it may be another quantity."""
        is_derived = self.metric == self.column or other.metric == other.column  # as it is if its column is converted
        has_source = self._has_column_of(other) or (is_derived and self.unit != other.unit)
        return has_source and bool(self.unit) == bool(other.unit)

    def input_unit(self, key: str) -> str | None:
        """None if this version read no number under that key."""
        alike = (unit for column, unit in self.input_units.items() if name_key(column) == name_key(key))
        return self.input_units.get(key, next(alike, None))

    def _has_column_of(self, other: "Signature") -> bool:
        return name_key(stem(self.column)) == name_key(stem(other.column))


def version_of(document: bytes) -> str:
    """The name of a version, from its PMML."""
    return sha256(document).hexdigest()[:12]


def version_of_result(summary: Summary) -> str:
    """The name of a version of any analysis, from the files that score. A package has the same."""
    digests = [summary.files[name] for name in model_files(summary)]
    return digests[0][:12] if summary.analysis.scores == "rows" else version_of("".join(sorted(digests)).encode())


def lineage_of(summary: Summary) -> str:
    """The name under which a result has its feedback. Empty for a bare PMML file, and for what scores nothing."""
    return summary.lineage or (
        version_of_result(summary) if summary.kind and summary.analysis.scores != "nothing" else ""
    )


def versions_of(folder: Path) -> set[str]:
    """The names of a result's current version and of the kept ones; those of a package of format 1 too."""
    found = set[str]()
    for one in (folder, *folder.glob("versions/*")):
        with suppress(InputError, OSError, LookupError):
            found.add(version_of_result(summary := Summary.read(one)))
            if summary.format_version == 1:
                found.add(version_of(read_shared(one, summary, model_files(summary)[0])))
    return found
