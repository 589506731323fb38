"""`package`, from the result folder to the written one."""

from dataclasses import dataclass
from pathlib import Path

from mm2nn.core.faults import InputError
from mm2nn.core.summaries import required_summary
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.knowledge.vocabulary import model_iri
from mm2nn.scoring import load
from mm2nn.scoring.sharing import model_files
from mm2nn.scoring.sharing_format_1 import untold_rows
from mm2nn.scoring.watching import WATCHERS, watcher
from mm2nn.shipping.packaging import container, writing
from mm2nn.shipping.packaging.shell import aasx
from mm2nn.shipping.packaging.slimming import slimmed
from mm2nn.shipping.packaging.submodels import Subject

SHELL = "shell.aasx"
FINDINGS = "findings, as JSON lines"


@dataclass(frozen=True)
class Package:
    folder: Path
    iri: str  # of the model, in the knowledge base
    caveat: str = ""  # what the model holds of its training rows, if its build did not say so

    @property
    def account(self) -> str:
        return (
            f"Shell: {self.folder / SHELL}\nThe knowledge base knows the model as {self.iri}.\n"
            f"To run it, set MM2NN_TOKEN to a long secret, and in {self.folder}: docker compose up --build\n"
            f"{self.caveat}"
        ).rstrip()


def package(folder: Path | str, output: Path | str | None = None) -> Package:
    """Also adds the result to the knowledge base, if it is not there, so that the shell's ids resolve."""
    folder = Path(folder)
    summary = required_summary(folder)
    kind, name = summary["kind"], folder.resolve().name
    if kind not in WATCHERS:
        raise InputError(f"{folder} is a result of `{kind}`, which has no model to score with")
    output = (
        Path(output) if output else (folder if folder.name == name else folder.resolve()).with_name(f"{name}.package")
    )
    if output.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{output} lies in the result folder; choose another -o")
    writing.claim(output)

    model = slimmed(folder, summary)
    fields = watcher(folder).recipe.variables.fields
    inputs = [field.column for field in fields if field.name != summary.get("metric")]
    outputs = load(folder).predictor.outputs if kind == "predict" else [FINDINGS]
    main_file = model_files(summary)[0]
    base = KnowledgeBase()
    entry = base.find(folder) or base.add(folder)

    files = container.context(name, summary, model)
    parts = {main_file: model[main_file], container.REQUIREMENTS: files[container.REQUIREMENTS]}
    files[SHELL] = aasx(Subject(entry, summary, main_file, inputs, outputs), parts)
    writing.write(output, files)
    return Package(output, model_iri(entry.id), untold_rows(summary))
