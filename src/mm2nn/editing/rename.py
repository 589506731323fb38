"""A new name for what a model declares, at each of its uses."""

from collections.abc import Sequence

from mm2nn.common.errors import InputError
from mm2nn.editing.catalogue import FORMS
from mm2nn.editing.outline import SOURCES, Declaration, Outline
from mm2nn.editing.scanner import VARIABLE_WORDS
from mm2nn.editing.tables import Table, found


def spans_to_rename(outline: Outline, declared: Declaration, name: str) -> list[tuple[int, int]]:
    """Where the new name goes. Of a name that is declared twice, as by a copy, the uses stay."""
    if objection := FORMS["process"].slots["name"].objection(name):
        raise InputError(objection)
    if any(one != declared for one in outline.namesakes(name, declared.word)):
        raise InputError(f'the name "{name}" is taken')
    is_single = len(outline.namesakes(declared.name, declared.word)) == 1
    return [(mark.start, mark.end) for mark in (outline.uses(declared) if is_single else [declared.mark])]


def column_to_keep(outline: Outline, declared: Declaration, tables: Sequence[Table]) -> str | None:
    """The heading that a variable found by its name alone, and that it needs a `from` for under another."""
    if declared.word not in VARIABLE_WORDS or outline.clauses(declared, *SOURCES):
        return None
    if outline.column_read(declared) is None or len(outline.namesakes(declared.name, declared.word)) > 1:
        return None
    unknown = [declared.name for table in tables if table.fault]
    return next(iter([column.heading for _, column in found(declared.name, tables)] + unknown), None)
