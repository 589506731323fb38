"""What to tell of the word under the pointer. A keyword's help is that of its blocks."""

from lsprotocol import types

from mm2nn.common.text import counted
from mm2nn.editing import comments
from mm2nn.editing.catalogue import FORM_OF_RULE
from mm2nn.editing.choices import ENUMERATED
from mm2nn.editing.columns import Column
from mm2nn.editing.form import Form, Piece, without_links
from mm2nn.editing.function_help import FUNCTION_HELP
from mm2nn.editing.lsp import markdown
from mm2nn.editing.lsp.data import Data
from mm2nn.editing.lsp.markdown import listing
from mm2nn.editing.outline import Declaration
from mm2nn.editing.scanner import VARIABLE_WORDS, scan
from mm2nn.editing.tables import Table, found
from mm2nn.editing.tolerant_parser import Mark, Part
from mm2nn.language.grammar import held_by

MOST_TABLES, MOST_NAMES = 3, 8
PENDING = "The data is still being read."


def help_for(keyword: Part) -> str:
    """The usage and help of the setting that a keyword is part of, and of any beside it that begin with it too."""
    if "Expression.first" in keyword.slots or "Expression.links" in keyword.slots:
        return ""
    rules = [keyword.rule, *(slot.partition(".")[0] for slot in reversed(keyword.slots))]
    own, *holders = (FORM_OF_RULE[rule] for rule in dict.fromkeys(rules) if rule in FORM_OF_RULE)
    beside = [FORM_OF_RULE[rule] for holder in holders[:1] for rule in held_by(holder.rule)]
    forms = [form for form in beside if keyword.terminal in _words(form.pieces[0])]
    return "\n\n".join(map(_explain, forms if own in forms else [own]))


def help_for_function(name: str) -> str:
    """Empty for a name that is no function."""
    usage, meaning = FUNCTION_HELP.get(name, ("", ""))
    return usage and f"{listing(usage)}\n\n{meaning}"


def _explain(form: Form) -> str:
    default = form.syntax.describe_default()
    return f"{listing(_usage(form))}\n\n{without_links(form.syntax.explain())}" + f"\n\nDefault: {default}" * bool(
        default
    )


def _usage(form: Form) -> str:
    return "".join(piece.gap + _shown(piece) for piece in form.pieces)


def _shown(piece: Piece) -> str:
    if not (slot := piece.slot):
        return "|".join(piece.words) if piece.words[0].isalpha() else piece.words[0]
    return "|".join(["[unit]"] * slot.is_unit + slot.words) or f"<{slot.attributes[0]}>"


def _words(piece: Piece) -> tuple[str, ...]:
    return tuple(piece.slot.words) if piece.slot else piece.words


def hover(data: Data, offset: int) -> types.Hover | None:
    """What is known of the word at this offset, if anything."""
    mark = data.document.outline.at(offset)
    if not mark or not (told := markdown.markdown(*_paragraphs(data, mark))).value:
        return None
    return types.Hover(told, data.document.range(mark.start, mark.end))


def _of_declaration(data: Data, declaration: Declaration) -> list[str]:
    outline = data.document.outline
    written = _head(outline.text[declaration.start : declaration.end], declaration.word)
    if declaration.word == "data":
        return [markdown.listing(written), *_tables(data, declaration.start, declaration.end)]
    if outline.spans(declaration) and (columns := data.columns_of(declaration)):
        names = [column.heading or f"column {column.position}" for _, column in columns]
        shown = names if len(names) <= MOST_NAMES else [*names[: MOST_NAMES - 1], "…", names[-1]]
        return [markdown.listing(written), f"This fits {counted(len(names), 'column')}:", listing(", ".join(shown))]
    if declaration.word in VARIABLE_WORDS and outline.column_read(declaration) is not None:
        return [markdown.listing(written), *_columns(data, data.columns_of(declaration))]
    return [markdown.listing(written)]


def _head(written: str, word: str) -> str:
    """Without its comments or its body."""
    line = comments.without(written)
    return line[: next((one.start for one in scan(line) if one.written == "{" and word not in VARIABLE_WORDS), None)]


def _paragraphs(data: Data, mark: Mark) -> list[str]:
    outline = data.document.outline
    if mark.part.slot == "Call.function":
        return [help_for_function(outline.value(mark))]
    variable = outline.variable_around(mark.part) if mark.part.slot.startswith(("From.", "FromPosition")) else None
    if declaration := variable or outline.meant(mark):
        return _of_declaration(data, declaration)
    if (key := outline.column_named(mark)) is not None:
        return _columns(data, found(key, data.tables_for(mark.part, mark.start)))
    if mark.part.slot in ("Data.path", "Join.path"):
        return _tables(data, mark.start, mark.end)
    if syntax := ENUMERATED.get(mark.part.slot):
        form = FORM_OF_RULE[mark.part.slot.partition(".")[0]]
        return [without_links(syntax.choices.get(outline.value(mark), "")) or _explain(form)]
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
