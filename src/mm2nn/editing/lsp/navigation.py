"""Definitions, references, renaming and the document's symbols."""

from collections.abc import Sequence

from lsprotocol import types
from lsprotocol.types import SymbolKind

from mm2nn.analyses.registry import analyses
from mm2nn.common.errors import InputError
from mm2nn.common.text import literal
from mm2nn.editing.catalogue import FORMS
from mm2nn.editing.lsp.document import Document
from mm2nn.editing.outline import Declaration
from mm2nn.editing.rename import column_to_keep, spans_to_rename
from mm2nn.editing.scanner import VARIABLE_WORDS
from mm2nn.editing.tables import Table, resolve_path

MOST_FILES = 50
_KINDS = {
    **dict.fromkeys(VARIABLE_WORDS, SymbolKind.Variable),
    **{word: SymbolKind.Function for kind in analyses() for word in FORMS[kind].pieces[0].words},
    "process": SymbolKind.Class,
    "data": SymbolKind.File,
}


def definition(document: Document, offset: int) -> list[types.Location]:
    """A path leads to its files."""
    outline = document.outline
    if not (mark := outline.at(offset)):
        return []
    if mark.part.offers == "file" and document.path:
        try:
            paths = resolve_path(document.path, outline.value(mark))[0]
        except (InputError, OSError):
            return []
        return [types.Location(path.resolve().as_uri(), document.range(0, 0)) for path in paths[:MOST_FILES]]
    meant = outline.meant(mark)
    return [types.Location(document.uri, document.range(meant.mark.start, meant.mark.end))] if meant else []


def references(document: Document, offset: int, *, with_declaration: bool) -> list[types.Location]:
    """Where the name at this offset is used."""
    outline = document.outline
    if not (mark := outline.at(offset)) or not (meant := outline.meant(mark)):
        return []
    found = [one for one in outline.uses(meant) if with_declaration or one is not meant.mark]
    return [types.Location(document.uri, document.range(one.start, one.end)) for one in found]


def rename(document: Document, tables: Sequence[Table], offset: int, name: str) -> types.WorkspaceEdit:
    """The edits that rename what is at this offset. A variable goes on reading its column."""
    outline = document.outline
    if not (mark := outline.at(offset)) or not (meant := outline.meant(mark)):
        raise InputError("only a name that the model declares can be renamed")
    edits = [
        types.TextEdit(document.range(*span), name.strip()) for span in spans_to_rename(outline, meant, name.strip())
    ]
    if name.strip() != meant.name and (column := column_to_keep(outline, meant, tables)) is not None:
        edits.append(types.TextEdit(document.range(meant.end, meant.end), f" from {literal(column)}"))
    return types.WorkspaceEdit({document.uri: edits})


def symbols(document: Document) -> list[types.DocumentSymbol]:
    """The declarations and statements, nested as in the text."""
    top: list[types.DocumentSymbol] = []
    around: list[tuple[int, list[types.DocumentSymbol]]] = [(len(document.text) + 1, top)]
    for one in sorted([*document.outline.declarations, *_unnamed(document)], key=lambda one: one.start):
        while around[-1][0] <= one.start:
            around.pop()
        children: list[types.DocumentSymbol] = []
        whole, name = document.range(one.start, one.end), document.range(one.mark.start, one.mark.end)
        kind = _KINDS.get(one.word, SymbolKind.Object)
        around[-1][1].append(
            types.DocumentSymbol(one.name.strip() or one.word, kind, whole, name, one.word, children=children)
        )
        around.append((one.end, children))
    return top


def _unnamed(document: Document) -> list[Declaration]:
    """Analyses go by their folder, and a data block with no name by its path."""
    outline, found = document.outline, []
    for own in outline.owned.values():
        slots = {mark.part.slot.partition(".")[2]: mark for mark in own}
        is_statement, kind = own[0].part.slot == "Model.statements", _KINDS.get(outline.value(own[0]))
        if is_statement and kind in (SymbolKind.Function, SymbolKind.File) and "name" not in slots:
            found.append(outline.declaration(slots.get("alias") or slots.get("metric") or slots.get("path") or own[0]))
    return found
