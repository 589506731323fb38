"""Writes what follows from the .ecore files and the grammar: typed stubs, highlighting, and the manual's tables.

Run it as `make generated`. A test fails if one of these files is stale.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from pyecore.ecore import EClass, EStructuralFeature

from mm2nn.editing.catalogue import FORM_OF_RULE
from mm2nn.editing.choices import DECLARED, ENUMERATED, OFFERED
from mm2nn.editing.scanner import VARIABLE_WORDS
from mm2nn.language import grammar
from mm2nn.language.formulas.compiler import FUNCTION_NAMES
from mm2nn.language.settings import syntax_by_rule, syntax_of
from mm2nn.metamodels import literals, load_classes
from mm2nn.metamodels import manufacturing as mfg

ROOT = Path(__file__).parents[1]
HIGHLIGHTING = ROOT / "editors/vscode/syntaxes/mfg.tmLanguage.json"
TABLE = re.compile(r"^(<!-- generated: (settings|choices) of ([\w.]+) -->\n\n)(?:\|.*\n)*", re.MULTILINE)
STUB_HEAD = """\
# Generated from {name}.ecore by `make generated`.

from typing import Literal, dataclass_transform

from pyecore.ecore import EObject

@dataclass_transform(kw_only_default=True, eq_default=False)
class _Element(EObject):
    def eRoot(self) -> {roots}: ...

"""


def generate_files() -> dict[Path, str]:
    """The content that each generated file should have."""
    found = {path.with_suffix(".pyi"): write_stub(path.stem) for path in sorted(ROOT.glob("metamodels/*.ecore"))}
    found[HIGHLIGHTING] = write_highlighting(HIGHLIGHTING.read_text(encoding="utf-8"))
    for page in sorted(ROOT.glob("docs/*.md")):
        if TABLE.search(text := page.read_text(encoding="utf-8")):
            found[page] = write_tables(text, page.name)
    return found


def write_stub(name: str) -> str:
    """The classes of a meta-model, with the type of each feature."""
    classes, lines = load_classes(name), list[str]()
    parts = [one for eclass in classes for one in eclass.eStructuralFeatures if one.is_reference and one.containment]
    for eclass in classes:
        kin = {eclass, *eclass.eAllSuperTypes()}
        holders = sorted({one.eContainingClass.name for one in parts if one.eType in kin})
        body = [f"{one.name}: {_type_of(one)} = ..." for one in eclass.eStructuralFeatures]
        if len(holders) == 1 and any(one.eType is eclass for one in parts):
            body.append(f"def eContainer(self) -> {holders[0]}: ...")
        bases = ", ".join(one.name for one in eclass.eSuperTypes) or "_Element"
        lines += [f"class {eclass.name}({bases}):", *(f"    {line}" for line in body or ["..."]), ""]
    roots = " | ".join(one.name for one in classes if one.name.endswith("Model"))
    return STUB_HEAD.format(name=name, roots=roots) + "\n".join(lines)


def _type_of(feature: EStructuralFeature) -> str:
    name: str = feature.eType.name if isinstance(feature.eType, EClass) else feature.eType.eType.__name__
    if words := literals(feature):
        name = f"Literal[{', '.join(map(json.dumps, words))}]"
    if feature.many:
        return f"list[{name}]"
    return name if feature.lowerBound or feature.get_default_value() is not None else f"{name} | None"


def write_highlighting(old: str) -> str:
    """The TextMate grammar, with today's words in the groups that list some."""
    forms = FORM_OF_RULE.values()
    declaring, referring, choosing, choices = {"model"}, set[str](), set[str](), set[str]()
    for form in forms:
        for before, slot in ((before, piece.slot) for before, piece in pairwise(form.pieces) if piece.slot):
            words, key = before.slot.words if before.slot else before.words, f"{form.rule}.{slot.name}"
            if slot.name in ("name", "alias") and slot.name not in form.optional:
                declaring.update(words)
            elif key in ENUMERATED and slot.kind == "Name":
                choosing.update(words)
                choices.update(ENUMERATED[key].choices)
            elif set(DECLARED.get(OFFERED.get(key, ""), ())) & set(VARIABLE_WORDS) or OFFERED.get(key) == "term":
                referring.update(words)
    flags = {word for form in forms if len(form.pieces) == 1 for word in form.pieces[0].words}
    units = {word for form in forms for slot in form.slots.values() if slot.is_unit for word in slot.words}
    keywords = set(re.findall(r"'([A-Za-z]+)'", (ROOT / "grammars/manufacturing.tx").read_text(encoding="utf-8")))
    lists: dict[str, list[Iterable[str]]] = {
        "amount": [units],
        "function": [FUNCTION_NAMES],
        "choice": [choosing, choices],
        "reference": [referring - flags],
        "variable": [VARIABLE_WORDS],
        "declaration": [declaring - set(VARIABLE_WORDS)],
        "keyword": [keywords - units - declaring - {"not", "in"}],
    }
    highlighting = json.loads(old)
    for name, groups in lists.items():
        pattern = highlighting["repository"][name]
        parts = re.split(r"(?<=\()(\w+(?:\|\w+)*)(?=\))", pattern["match"], maxsplit=len(groups))
        parts[1::2] = ["|".join(sorted(filter(str.isalnum, words))) for words in groups]
        pattern["match"] = "".join(parts)
    return json.dumps(highlighting, indent=2) + "\n"


def write_tables(text: str, page: str) -> str:
    """A page of the manual, with a new table after each of its marks."""

    def replacement(mark: re.Match[str]) -> str:
        head, *rows = _settings(mark[3]) if mark[2] == "settings" else _choices(mark[3])
        used = [at for at in range(len(head)) if any(row[at] for row in rows)]
        lines = [f"| {' | '.join(row[at] for at in used)} |".replace("|  |", "| |") for row in (head, *rows)]
        table = "\n".join([lines[0], "|---" * len(used) + "|", *lines[1:], ""])
        return mark[1] + table.replace(f"]({page}#", "](#")

    return TABLE.sub(replacement, text)


def _settings(rule: str) -> Iterator[tuple[str, ...]]:
    yield "Clause" if rule == "Variable" else "Setting", "Means", "Default"
    for syntax in (syntax_by_rule()[held] for held in grammar.held_by(rule)):
        yield f"`{syntax.details['example']}`", syntax.explain(), syntax.describe_default()


def _choices(path: str) -> Iterator[tuple[str, ...]]:
    eclass, feature = path.split(".")
    syntax = syntax_of(getattr(mfg, eclass).eClass.findEStructuralFeature(feature))[0]
    yield f"`{syntax.name}`", "Means"
    yield from ((f"`{word}`", meaning) for word, meaning in syntax.choices.items())


if __name__ == "__main__":
    for path, content in generate_files().items():
        path.write_text(content, encoding="utf-8", newline="\n")
