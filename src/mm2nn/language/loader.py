"""A model file to a checked model with its data."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from pyecore.ecore import EObject

from mm2nn.common.errors import InputError, Position
from mm2nn.data import Dataset, Query
from mm2nn.ir.expressions import Expression
from mm2nn.language.checks import MEANING, SIZE
from mm2nn.language.column_groups import expand_groups
from mm2nn.language.datasets import Reading, read_data
from mm2nn.language.findings import ModelFault, Places, place_faults
from mm2nn.language.formulas.compiler import compile_model
from mm2nn.language.model import column_groups
from mm2nn.language.source import decode_source, read_bytes
from mm2nn.language.syntax import parse
from mm2nn.language.to_ecore import build_model, statement_texts
from mm2nn.metamodels import load, structural_faults
from mm2nn.metamodels import manufacturing as mfg


@dataclass(frozen=True, eq=False)
class CheckedModel:
    """A model that has passed all checks, with the data of its analyses."""

    root: mfg.ManufacturingModel
    digest: str  # SHA-256 of the model file
    analyses: tuple[mfg.Analysis, ...]
    datasets: dict[str, Dataset]  # by result folder; empty if no data is named
    queries: dict[str, tuple[Query, ...]]  # as the model states it; for an analysis that streams, one for each file
    path: Path
    places: Places
    trees: dict[mfg.Expression, Expression]  # each whole expression of the model, compiled
    texts: dict[mfg.Analysis, str]  # each analysis as it is written; XMI has none
    text: str = ""  # of the whole model, unless it is XMI or its groups of columns took the data to expand

    def position(self, element: EObject) -> Position | None:
        """Where an element stands in the file. XMI has no places."""
        return self.places.get((element, ""))


def read_model(
    path: Path, data: Path | str | None = None, *, without_data: bool = False, text: str | None = None
) -> CheckedModel:
    """Reads a `.mfg` or `.xmi` file. Raises InputError with the first syntax error, or else with every fault.

    `data` replaces the path of the data block, and `text` what the file holds: an editor's unsaved model.
    """
    is_xmi = path.suffix.lower() == ".xmi"
    content, texts, root, places, findings = _from_xmi(path) if is_xmi else _from_text(path, text)
    if too_large := [finding for check in SIZE for finding in check(root)]:
        raise InputError(*place_faults(too_large, places))
    findings += [finding for check in MEANING for finding in check(root)]
    whole = "" if is_xmi or column_groups(root) else decode_source(path, content).text
    if column_groups(root) and not without_data and not findings:
        places = dict(places)
        findings = expand_groups(root, places, path, data) or [one for check in MEANING for one in check(root)]
    compiled = compile_model(root)
    findings += compiled.findings
    failed = {finding.check for finding in findings}
    reading = Reading() if without_data else read_data(root, compiled, failed, path, data)
    if faults := place_faults(findings + reading.findings, places):
        raise InputError(*faults)
    return CheckedModel(
        root,
        sha256(content).hexdigest(),
        tuple(root.analyses),
        reading.datasets,
        reading.queries,
        path,
        places,
        compiled.trees,
        dict(zip(root.analyses, texts, strict=False)),
        whole,
    )


def _from_text(
    path: Path, text: str | None
) -> tuple[bytes, list[str], mfg.ManufacturingModel, Places, list[ModelFault]]:
    content = read_bytes(path) if text is None else text.encode(errors="replace")
    source = decode_source(path, content)
    tree = parse(source)
    return content, statement_texts(tree, source), *build_model(tree, source)


def _from_xmi(path: Path) -> tuple[bytes, list[str], mfg.ManufacturingModel, Places, list[ModelFault]]:
    root = load(path, "manufacturing")
    if faults := structural_faults(root):
        raise InputError(*faults)
    return path.read_bytes(), [], root, {}, []
