"""Prints blocks and makes sure that the text says what they say."""

from itertools import zip_longest

from mm2nn.common.errors import InputError
from mm2nn.editing.blocks.block import NOTE, Block
from mm2nn.editing.blocks.printer import Printed, print_blocks
from mm2nn.editing.blocks.reader import read
from mm2nn.editing.catalogue import FORMS, ROOT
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
