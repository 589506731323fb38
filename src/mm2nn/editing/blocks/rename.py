"""Carries a block's new name to its uses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mm2nn.editing.blocks.block import Block
from mm2nn.editing.blocks.printer import print_blocks
from mm2nn.editing.catalogue import FORMS
from mm2nn.editing.outline import Outline
from mm2nn.editing.rename import column_to_keep, spans_to_rename
from mm2nn.editing.tables import Table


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
