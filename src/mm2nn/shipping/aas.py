"""A model's Asset Administration Shell, as AASX, with the IDTA's submodels 02060, 02058 and 02059.

Ids are spelled as the templates spell them, slips included.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

from basyx.aas import model as aas
from basyx.aas.adapter.aasx import AASXWriter, DictSupplementaryFileContainer

from mm2nn.common.text import titled
from mm2nn.knowledge.entries import Entry
from mm2nn.knowledge.vocabulary import concept_iri, model_iri, thing_iri
from mm2nn.results.summary import Summary
from mm2nn.shipping.container import PYTHON, REQUIREMENTS

IDTA = "https://admin-shell.io/idta"
NAMEPLATE, DATASET, DEPLOYMENT = "AIModelNameplate", "AIDataset", "AIDeployment"
PRODUCT_URI, VERSION = "0112/2///61987#ABN590#002 ", "0173-1#02-AAS354#002"
PARTS, ENVIRONMENT = "/aasx/files", "aasx/data.json"
CONTACT = "ContactInformation"
CONTENT_TYPES = {".pmml": "application/xml", ".zip": "application/zip", ".txt": "text/plain"}
LONGEST_TEXT = 1023  # of a text with a language
LONGEST_NAME = 64
PLAIN_NAME = re.compile(rf"[A-Za-z]\w{{,{LONGEST_NAME}}}", re.ASCII)  # as an idShort must be


@dataclass(frozen=True)
class ShellSubject:
    """The model that a shell describes."""

    entry: Entry
    summary: Summary
    model_file: str
    inputs: Sequence[str]  # the columns that new data must have
    outputs: Sequence[str]
    rows: int | None  # behind it

    @property
    def kind_of_data(self) -> str:
        return "Table" if self.summary.analysis.scores == "rows" else "Time series"


@dataclass(frozen=True)
class SubmodelBuilder:
    """Makes the elements of a submodel. A `path` is the part of a semantic id after the template's name."""

    name: str
    subject: ShellSubject

    def submodel(self, concept: str, contact: str, *elements: aas.SubmodelElement) -> aas.Submodel:
        entry, version = self.subject.entry, str(self.subject.summary.version or 1)
        heading = (
            aas.Property("URIOfTheProduct", str, model_iri(entry.id), semantic_id=_external(PRODUCT_URI)),
            aas.Property("Version", str, version, semantic_id=_external(VERSION)),
            aas.ReferenceElement(CONTACT, **self._meaning(contact)),
        )
        return aas.Submodel(
            self._id(self.name),
            (*heading, *elements),
            self.name,
            semantic_id=_external(f"{IDTA}/SubmodelTemplate/{self.name}/1/0"),
            supplemental_semantic_id=[_external(concept_iri(concept))],
        )

    def group(
        self, path: str, *elements: aas.SubmodelElement, name: str = "", concept: str = ""
    ) -> aas.SubmodelElement:
        return aas.SubmodelElementCollection(name or _last(path), elements, **self._meaning(path, concept))

    def value(self, path: str, value: object, name: str = "", concept: str = "") -> aas.SubmodelElement:
        return aas.Property(name or _last(path), str, str(value), **self._meaning(path, concept))

    def text(self, path: str, text: str, concept: str = "") -> aas.SubmodelElement:
        english = aas.MultiLanguageTextType({"en": text[:LONGEST_TEXT]})
        return aas.MultiLanguageProperty(_last(path), english, **self._meaning(path, concept))

    def file(self, path: str, file: str, name: str = "") -> aas.SubmodelElement:
        content_type = CONTENT_TYPES[PurePosixPath(file).suffix]
        return aas.File(name or _last(path), content_type, f"{PARTS}/{file}", **self._meaning(path))

    def link(self, path: str, submodel: str, name: str = "") -> aas.SubmodelElement:
        target = aas.ModelReference((aas.Key(aas.KeyTypes.SUBMODEL, self._id(submodel)),), aas.Submodel)
        return aas.ReferenceElement(name or _last(path), target, **self._meaning(path))

    def _id(self, submodel: str) -> str:
        return thing_iri("submodel", self.subject.entry.id, submodel)

    def _meaning(self, path: str, concept: str = "") -> dict[str, Any]:
        return {
            "semantic_id": _external(f"{IDTA}/{self.name}/{path}/1/0"),
            "supplemental_semantic_id": [_external(concept_iri(concept))] if concept else [],
        }


def build_nameplate(subject: ShellSubject) -> aas.Submodel:
    """The submodel AI Model Nameplate (IDTA 02060)."""
    make, summary = SubmodelBuilder(NAMEPLATE, subject), subject.summary
    inputs = [
        make.group(
            "Inputs/DimensionN",
            make.value("Inputs/DimensionN/Size", summary.window),
            make.value("Inputs/DimensionN/Information", column),
            name=f"Dimension{number}",
            concept="Variable",
        )
        for number, column in enumerate(subject.inputs, 1)
    ]
    outputs = [
        make.group(
            "Outputs/DimensionN",
            make.value("Outputs/DimensionN/Size", 1),
            make.text("Outputs/DimensionN/Result", output),
            name=f"Dimension{number}",
        )
        for number, output in enumerate(subject.outputs, 1)
    ]
    scores = [make.value("TrainingResults/Result", one, name, "Score") for name, one in subject.entry.scores.items()]
    algorithm = summary.algorithm if summary.metric else summary.kind
    return make.submodel(
        "Model",
        "Contactinformation",
        make.value("Storage", model_iri(subject.entry.id)),
        make.text("KindOfLearning", "supervised" if summary.is_supervised else "unsupervised"),
        make.group(
            "Inputs",
            make.value("Inputs/KindOfInput", subject.kind_of_data),
            *inputs,
        ),
        make.group("Outputs", *outputs),
        make.group("TrainingResults", make.value("TrainingResults/Result", summary.verdict, "Verdict"), *scores),
        make.group(
            "Details",
            make.value("Details/DataEnding", PurePosixPath(subject.model_file).suffix, "FileExtension"),
            make.value("Details/AIFramework", f"mm2nn {summary.mm2nn}"),
            make.value("Details/ProgramLanguage", f"Python {PYTHON}"),
            make.file("Details/Requirements", REQUIREMENTS),
        ),
        make.group("AIDataset", make.link("AIDataset/DatasetReference", DATASET, "AIDatasetReference")),
        make.group("AITypeSpecificInformation", make.text("AITypeSpecificInformation/Type", algorithm, "Algorithm")),
    )


def build_dataset(subject: ShellSubject) -> aas.Submodel:
    """The submodel AI Dataset (IDTA 02058)."""
    make, summary, context = SubmodelBuilder(DATASET, subject), subject.summary, subject.entry.context
    labelled = []
    if levels := summary.levels:
        count = make.value("labeled/Classification/NumberLabels", len(levels), "NumberLables")
        labels = [
            make.group(
                "labeled/Classification/Labels/Label",
                make.value("labeled/Classification/Labels/Label/ClassName", level),
                name=f"Label{number}",
            )
            for number, level in enumerate(levels, 1)
        ]
        labelled = [make.group("Labeled/Classification", count, make.group("labeled/Classification/Labels", *labels))]
    elif summary.metric:
        target = titled(context.target, context.target_unit)
        labelled = [make.group("Labeled/Regression", make.text("labeled/Regression/labeledescription", target))]
    facts = (
        ("Sha256", summary.data_sha256, ""),
        ("Machine", context.machine, "Machine"),
        ("SamplesPerSecond", context.rate, ""),
    )
    known = [make.value("MetaData/AdditionalInformation/Info", one, name, kind) for name, one, kind in facts if one]
    return make.submodel(
        "Dataset",
        "ContactInformation",
        make.value("Storage", "Not in this package"),
        *([make.group("labeled", *labelled, name="Labeled")] if labelled else []),
        make.group("SizeInformation", make.value("/SizeInformation/CompleteSize", subject.rows or "unknown")),
        make.group(
            "MetaData",
            make.value("MetaData/FileType", subject.kind_of_data),
            *([make.group("MetaData/AdditionalInformation", *known)] if known else []),
        ),
    )


def build_deployment(subject: ShellSubject) -> aas.Submodel:
    """The submodel AI Deployment (IDTA 02059)."""
    make = SubmodelBuilder(DEPLOYMENT, subject)

    def listed(side: str, names: Sequence[str]) -> aas.SubmodelElement:
        path = f"{side}/{side}Property"
        return make.group(side, *(make.value(path, name, f"{side}{number}") for number, name in enumerate(names, 1)))

    return make.submodel(
        "IndustrialAISolution",
        "Contactinformation",
        make.link("ModelNameplateRef", NAMEPLATE),
        make.group(
            "Storage",
            make.value("Storage/Format", PurePosixPath(subject.model_file).suffix.lstrip(".").upper()),
            make.file("Storage/DeployedModel", subject.model_file),
        ),
        listed("Input", subject.inputs),
        listed("Output", subject.outputs),
        make.group("SoftwareRequirements", make.file("SoftwareRequirements/RequirementsFile", REQUIREMENTS)),
    )


def _external(iri: str) -> aas.ExternalReference:
    return aas.ExternalReference((aas.Key(aas.KeyTypes.GLOBAL_REFERENCE, iri),))


def _shell_of(model: str) -> aas.ModelReference[aas.AssetAdministrationShell]:
    key = aas.Key(aas.KeyTypes.ASSET_ADMINISTRATION_SHELL, thing_iri("shell", model))
    return aas.ModelReference((key,), aas.AssetAdministrationShell)


def _last(path: str) -> str:
    return path.rpartition("/")[2]


def render_aasx(subject: ShellSubject, files: Mapping[str, bytes]) -> bytes:
    """The shell and its submodels as an AASX file. `files` are those that the submodels point to."""
    submodels = [make(subject) for make in (build_nameplate, build_dataset, build_deployment)]
    entry = subject.entry
    shell = aas.AssetAdministrationShell(
        aas.AssetInformation(aas.AssetKind.INSTANCE, global_asset_id=model_iri(entry.id)),
        thing_iri("shell", entry.id),
        f"{entry.name if PLAIN_NAME.fullmatch(entry.name) else 'Model'}_{entry.id}",
        derived_from=_shell_of(entry.parent) if entry.parent else None,
        display_name=aas.MultiLanguageNameType({"en": entry.name[:LONGEST_NAME]}),
        submodel={aas.ModelReference.from_referable(submodel) for submodel in submodels},
    )
    parts = DictSupplementaryFileContainer()  # type: ignore[no-untyped-call]
    for name, content in files.items():
        parts.add_file(f"{PARTS}/{name}", BytesIO(content), CONTENT_TYPES[PurePosixPath(name).suffix])
    with AASXWriter(packed := BytesIO(), failsafe=False) as writer:
        writer.write_aas(shell.id, aas.DictIdentifiableStore([shell, *submodels]), parts, write_json=True)
    return packed.getvalue()
