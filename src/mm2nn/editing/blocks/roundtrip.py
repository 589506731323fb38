"""Prints blocks and makes sure that the text says what they say; and carries a block's new name to its uses."""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from mm2nn.common.errors import InputError
from mm2nn.editing.blocks.block import NOTE, Block
from mm2nn.editing.blocks.printer import Printed, print_blocks
from mm2nn.editing.blocks.reader import read
from mm2nn.editing.catalogue import FORMS, ROOT
from mm2nn.editing.outline import Outline
from mm2nn.editing.rename import column_to_keep, spans_to_rename
from mm2nn.editing.tables import Table
from mm2nn.language.source import Source

MISREAD = "in the text, this block would run into the next; put them in another order"


def print_verified(root: Block) -> Printed:
    """With no objections, the text reads back as these blocks."""
    _check_nesting(root)
    result = print_blocks(root)
    if result.objections:
        return result
    source = Source("", result.text)
    try:
        again = read(source)
    except InputError as error:
        fault = error.faults[0]
        at = fault.position or source.position(0)
        around = (id for id, (start, _) in result.spans.items() if source.position(start) <= at)
        result.objections.append(([root.id, *around][-1], fault.message))
        return result
    for given, found in zip_longest(_outline(root), _outline(again), fillvalue=(root.id,)):
        if given[1:] != found[1:]:
            result.objections.append((given[0], MISREAD))
            break
    return result


def _check_nesting(root: Block) -> None:
    if root.type != ROOT:
        raise InputError("the first block must be the model")
    for holder, _ in root.walk():
        form = FORMS.get(holder.type)
        for block in holder.blocks:
            if not form or not (not form.holds_clauses if block.type == NOTE else _holds(holder, block)):
                raise InputError(f'a block "{holder.type}" can\'t hold a block "{block.type}"')


def _holds(holder: Block, block: Block) -> bool:
    return block.type in FORMS and FORMS[holder.type].holds(FORMS[block.type])


def _outline(root: Block) -> list[tuple[str, int, str, list[str]]]:
    return [(block.id, depth, block.type, _values(block)) for block, depth in root.walk() if block.type != NOTE]


def _values(block: Block) -> list[str]:
    given = [(slot, block.fields.get(name, "")) for name, slot in FORMS[block.type].slots.items()]
    return [slot.shown(slot.written(value)).strip() if value.strip() else "" for slot, value in given]


def carry_rename(
    root: Block, id: str, used: Mapping[str, str], tables: Callable[[str], Sequence[Table]]
) -> dict[str, Any]:
    """The new values of fields, and the column to go on reading. Raises InputError if the name won't do.

    `used` has, for each block whose new name is not carried yet, what the others still call it.
    """
    blocks = {block.id: block for block, _ in root.walk()}
    own = blocks.get(id, Block(id=id, type="loose"))
    name = own.fields.get("name", "").strip()
    for renamed_id in blocks.keys() & used.keys():
        blocks[renamed_id].fields["name"] = used[renamed_id]
    result = print_blocks(root)
    outline, place = Outline(result.text), result.fields.get((id, "name"))
    declared = next((one for one in outline.declarations if (one.mark.start, one.mark.end) == place), None)
    if not declared or declared.name == name:
        return {"fields": [], "column": None}
    spans, fields = spans_to_rename(outline, declared, name), []
    for (user, field), (start, end) in result.fields.items():
        if cuts := [at for span in spans if start <= span[0] < end for at in span]:
            kept = [result.text[a:b] for a, b in zip([start, *cuts[1::2]], [*cuts[::2], end], strict=True)]
            fields.append((user, field, FORMS[blocks[user].type].slots[field].shown(name.join(kept))))
    is_finished = {held.id for held in own.blocks}.isdisjoint(at for at, _ in result.objections)
    return {"fields": fields, "column": column_to_keep(outline, declared, tables(result.text)) if is_finished else None}
