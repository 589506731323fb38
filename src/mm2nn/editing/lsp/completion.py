"""What may be typed at the cursor. The grammar tells which parts may come; each has its own offers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind

from mm2nn.common.text import literal
from mm2nn.data.headers import name_key
from mm2nn.editing.choices import DECLARED, ENUMERATED, entries, fixed_choices
from mm2nn.editing.columns import Column
from mm2nn.editing.form import without_links
from mm2nn.editing.lsp import markdown
from mm2nn.editing.lsp.cursor import Cursor, Offer
from mm2nn.editing.lsp.data import Data
from mm2nn.editing.lsp.hover import help_for, help_for_function
from mm2nn.editing.scanner import VARIABLE_WORDS
from mm2nn.editing.tables import found
from mm2nn.editing.tolerant_parser import Part, find_expected
from mm2nn.language.formulas.compiler import FUNCTION_NAMES

MOST_LEVELS = 50


def paths(cursor: Cursor) -> list[Offer]:
    """The files and folders that may continue the path at the cursor."""
    model, mark = cursor.document.path, cursor.opening
    if not model:
        return []
    folder = re.sub(r"[^/\\]*$", "", cursor.document.text[cursor.start + 1 : cursor.offset]) if mark else ""
    offers, start = [], cursor.start + 1 + len(folder)
    for name in entries(model.parent / folder.replace("\\", "/").replace(mark * 2, mark)):
        typed = name.replace(mark, mark * 2) if mark else name
        if mark and name.endswith("/"):
            offers.append(Offer(name, Kind.Folder, typed=typed, span=(start, cursor.offset)))
        elif mark:
            offers.append(Offer(name, Kind.File, typed=typed + mark, span=(start, cursor.end)))
        elif not name.endswith("/"):
            offers.append(cursor.text(name, Kind.File))
    return offers


def complete(data: Data, offset: int, *, by_sign: bool) -> types.CompletionList:
    """`by_sign`: the editor asks because a quote or the like was typed, which may as well have closed a text."""
    cursor = Cursor.at(data.document, offset)
    offers: dict[str, Offer] = {}
    if cursor and (cursor.inside in ("text", "unit") or not by_sign):
        for part in sorted(find_expected(data.document.text[: cursor.start]), key=lambda part: part.is_keyword):
            for offer in _Offers(data, cursor, part).all():
                offers.setdefault(offer.label, offer)
    items = [cursor.item(offer, rank) for rank, offer in enumerate(offers.values()) if cursor]
    return types.CompletionList(is_incomplete=data.is_pending, items=items)


@dataclass(frozen=True)
class _Offers:
    data: Data
    cursor: Cursor
    part: Part

    def all(self) -> Iterable[Offer]:
        match self.part.terminal, self.cursor.inside:
            case "NAME", "word" | "":
                return self.names()
            case "TEXT", "word" | "" | "text":
                return self.texts()
            case "UNIT", "unit":
                return self.units()
            case word, "word" | "" if self.part.is_keyword:
                return [Offer(word, Kind.Keyword, told=help_for(self.part))]
        return []

    def names(self) -> Iterator[Offer]:
        slot, outline = self.part.slot, self.data.document.outline
        if slot == "Variable.name":
            yield from self.declarations()
        if self.is_in_column_call:
            return
        meanings = ENUMERATED[slot].choices if slot in ENUMERATED else {}
        for name in fixed_choices().get(self.part.offers, ()):
            yield Offer(name, Kind.EnumMember, told=without_links(meanings.get(name, "")))
        for one in outline.declarations:
            if one.word in DECLARED.get(self.part.offers, ()) and one.start != self.part.owner:
                units = [
                    f"[{outline.value(mark)}]"
                    for mark in outline.clauses(one, "Variable.clauses")
                    if mark.part.terminal == "UNIT"
                ]
                yield Offer(one.name, Kind.Variable, " ".join([one.word, *units]))
        if slot == "Call.function":
            yield from (Offer(name, Kind.Function, told=help_for_function(name)) for name in FUNCTION_NAMES)
        elif slot == "Term.atom":
            in_goal = not {"Extreme.quantity", "Subject.conditions"}.isdisjoint(self.part.slots)
            yield from (Offer(name, Kind.Constant) for name in ("pi", "time", *["yield"] * in_goal))
            if self.part.is_key and self.cursor.before[-1].written != "phase" and "OrderBy.keys" not in self.part.slots:
                yield Offer("file", Kind.Keyword)

    def declarations(self) -> Iterator[Offer]:
        """A name, a unit and a source, for each column that no variable reads yet."""
        outline = self.data.document.outline
        others = [one for one in outline.declarations if one.word in VARIABLE_WORDS and one.start != self.part.owner]
        read = {name_key(str(outline.column_read(one))) for one in others}
        for table in self.data.tables:
            for column in table.columns:
                if read.isdisjoint([name_key(column.heading), str(column.position)]):
                    told = markdown.of_column(table, column)
                    typed = column.name if self.cursor.has_more_on_line else _declared(column)
                    yield Offer(column.name, Kind.Field, markdown.in_short(column), told, typed)

    def texts(self) -> Iterable[Offer]:
        slot = self.part.slot
        if self.part.offers == "file":
            return paths(self.cursor)
        if words := fixed_choices().get(self.part.offers):
            return [self.cursor.text(one, Kind.EnumMember) for one in words]
        if self.part.offers == "column" or self.part.is_key or self.is_in_column_call:
            return self.columns(by_position=slot in ("Column.heading", "From.column", "Term.atom"))
        compared = [column for column in self.compared() if column.kind == "category"]
        return [self.cursor.text(level, Kind.EnumMember) for one in compared for level in one.levels(MOST_LEVELS)]

    def columns(self, *, by_position: bool) -> Iterator[Offer]:
        for table in self.data.tables_for(self.part, self.cursor.start):
            for column in table.columns:
                short, told = markdown.in_short(column), markdown.of_column(table, column)
                if isinstance(column.source, str):
                    yield self.cursor.text(column.source, Kind.Field, short, told)
                elif by_position and not table.is_joined:
                    label = f"{column.position} {column.heading}".strip()
                    yield Offer(label, Kind.Field, short, told, str(column.position))

    def compared(self) -> list[Column]:
        """The column whose levels belong here: of the variable being declared, or left of `==` or `in`."""
        outline = self.data.document.outline
        before = dropwhile(lambda token: token.kind == "text" or token.written in "(,{", reversed(self.cursor.before))
        if self.part.slot == "Levels.levels":
            return self.own_columns()
        if getattr(next(before, None), "written", "") not in ("==", "!=", "=", "in"):
            return []
        subject = next((token for token in before if token.written not in ("not", ")")), None)
        if not subject:
            return []
        if subject.kind == "word" and (variables := outline.namesakes(subject.value, VARIABLE_WORDS[0])):
            return [column for _, column in self.data.columns_of(variables[0])]
        return [column for _, column in found(subject.value, self.data.tables)]

    def units(self) -> list[Offer]:
        stated = [column.unit for column in self.own_columns()]
        used = [
            token.value
            for token in self.data.document.tokens
            if token.kind == "unit" and token.start != self.cursor.start
        ]
        units = (*stated, *used, *fixed_choices()["unit"])
        return [Offer(unit, Kind.Unit, typed=f"[{unit}]") for unit in units if unit.strip()]

    def own_columns(self) -> list[Column]:
        variable = self.data.document.outline.variable_around(self.part)
        return [column for _, column in self.data.columns_of(variable)] if variable else []

    @property
    def is_in_column_call(self) -> bool:
        return [token.written for token in self.cursor.before[-2:]] == ["column", "("]


def _declared(column: Column) -> str:
    kind = ": category" if column.kind == "category" else f" [{column.unit}]" * bool(column.unit)
    source = literal(column.source) if isinstance(column.source, str) else column.source
    return f"{column.name}{kind}" + f" from {source}" * (column.source != column.name)
