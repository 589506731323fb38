"""What to tell of the word under the pointer. A keyword's help is that of its blocks."""

from lsprotocol import types

from mm2nn.editing import comments
from mm2nn.editing.catalogue import FORMS
from mm2nn.editing.columns import Column
from mm2nn.editing.form import Form, Piece
from mm2nn.editing.lsp import markdown
from mm2nn.editing.lsp.data import Data
from mm2nn.editing.lsp.markdown import listing
from mm2nn.editing.outline import Declaration
from mm2nn.editing.scanner import VARIABLE_WORDS, scan
from mm2nn.editing.tables import Table, found
from mm2nn.editing.tolerant_parser import Mark, Part

MOST_TABLES = 3
PENDING = "The data is still being read."


def help_for(keyword: Part) -> str:
    if "Expression.first" in keyword.slots or "Expression.links" in keyword.slots:
        return ""
    fitting = [form for form in FORMS.values() if form.is_clause == ("Variable.clauses" in keyword.slots)]
    rules = [keyword.rule, *(slot.partition(".")[0] for slot in reversed(keyword.slots))]
    forms = next(filter(None, ([form for form in fitting if form.rule == rule] for rule in rules)))
    having = [form for form in fitting if any(keyword.terminal in _words(piece) for piece in form.pieces)]
    own = [form for form in having if form in forms] or list(filter(forms[0].holds, having)) or forms
    return "\n\n".join(f"{listing(_usage(form))}\n\n{form.tooltip}" for form in own)


def _usage(form: Form) -> str:
    return "".join(piece.gap + _shown(piece) for piece in form.pieces)


def _shown(piece: Piece) -> str:
    if not (slot := piece.slot):
        return "|".join(piece.words) if piece.words[0].isalpha() else piece.words[0]
    return "|".join(["[unit]"] * slot.is_unit + slot.words) or f"<{slot.attributes[0]}>"


def _words(piece: Piece) -> tuple[str, ...]:
    return tuple(piece.slot.words) if piece.slot else piece.words


def hover(data: Data, offset: int) -> types.Hover | None:
    mark = data.document.outline.at(offset)
    if not mark or not (told := markdown.markdown(*_paragraphs(data, mark))).value:
        return None
    return types.Hover(told, data.document.range(mark.start, mark.end))


def _of_declaration(data: Data, declaration: Declaration) -> list[str]:
    outline = data.document.outline
    written = _head(outline.text[declaration.start : declaration.end], declaration.word)
    if declaration.word == "data":
        return [markdown.listing(written), *_tables(data, declaration.start, declaration.end)]
    if declaration.word in VARIABLE_WORDS and outline.column_read(declaration) is not None:
        return [markdown.listing(written), *_columns(data, data.columns_of(declaration))]
    return [markdown.listing(written)]


def _head(written: str, word: str) -> str:
    """Without its comments or its body."""
    line = comments.without(written)
    return line[: next((one.start for one in scan(line) if one.written == "{" and word not in VARIABLE_WORDS), None)]


def _paragraphs(data: Data, mark: Mark) -> list[str]:
    outline = data.document.outline
    variable = outline.variable_around(mark.part) if mark.part.slot.startswith("From.") else None
    if declaration := variable or outline.meant(mark):
        return _of_declaration(data, declaration)
    if (key := outline.column_named(mark)) is not None:
        return _columns(data, found(key, data.tables_for(mark.part, mark.start)))
    if mark.part.slot in ("Data.path", "Join.path"):
        return _tables(data, mark.start, mark.end)
    return [help_for(mark.part)] if mark.part.is_keyword else []


def _tables(data: Data, start: int, end: int) -> list[str]:
    pairs = zip(data.document.files, data.tables, strict=False)
    return [markdown.of_table(table) for one, table in pairs if start <= one.path.start < end] or _excuse(data)


def _columns(data: Data, columns: list[tuple[Table, Column]]) -> list[str]:
    return [markdown.of_column(*pair) for pair in columns[:MOST_TABLES]] or _excuse(data)


def _excuse(data: Data) -> list[str]:
    if data.is_pending:
        return [PENDING]
    faults = [markdown.of_table(table) for table in data.tables if table.fault]
    return faults[:1] or ["The data has no such column."] * bool(data.tables)
