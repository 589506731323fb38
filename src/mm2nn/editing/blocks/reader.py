"""Text to blocks. Every character lands in a field or in a layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from arpeggio import NonTerminal

from mm2nn.editing import comments
from mm2nn.editing.blocks.block import NOTE, Block, Layout
from mm2nn.editing.catalogue import FORM_OF_RULE
from mm2nn.editing.form import Form, Piece
from mm2nn.language import grammar
from mm2nn.language.source import Source
from mm2nn.language.syntax import parse


@dataclass(frozen=True)
class Item:
    """A keyword, or the value of an attribute."""

    attribute: str | None
    text: str
    start: int = 0
    end: int = 0


def read(source: Source) -> Block:
    """Raises InputError at a syntax error."""
    tree = getattr(getattr(parse(source), "_tx_parser", None), "parse_tree", None)
    return _Reader(source.text).root(tree or ())


def match_pieces(form: Form, items: Sequence[Item]) -> list[Item | None]:
    """The item for each piece of a form; None for one that is left out."""
    found: list[Item | None] = []
    rest = items
    for phrase in form.phrases:
        size = len(phrase.pieces)
        if len(rest) >= size and all(map(_is, rest, phrase.pieces)):
            found, rest = [*found, *rest[:size]], rest[size:]
        elif phrase.is_optional:
            found += [None] * size
    if rest or len(found) != len(form.pieces):
        raise LookupError(f"{form.rule} needs a rule of its own for: {' '.join(item.text for item in items)}")
    return found


def _is(item: Item, piece: Piece) -> bool:
    if piece.slot:
        return item.attribute in piece.slot.attributes
    return item.text in piece.words


@dataclass
class _Reader:
    text: str
    at: int = 0  # all before it has found its place
    ids: Iterator[str] = field(default_factory=lambda: map(str, count()))

    def root(self, tree: Any) -> Block:
        items, members = self._parts(tree)
        layout = Layout()
        if items:
            layout.gap, layout.lead = self._space(items[0].start)
        block = self._head("Model", items, layout)
        if items:
            self._trail(block, members[0].position if members else None)
        self._members(block, layout, members, len(self.text))
        return _commented(block)

    def _block(self, node: Any) -> Block:
        while len(node) == 1 and node[0].rule.root and not grammar.attribute(node[0].rule):
            node = node[0]
        items, members = self._parts(node)
        layout = Layout()
        layout.gap, layout.lead = self._space(node.position)
        closing = items.pop() if grammar.held_by(node.rule_name) and items[-1].text == "}" else None
        opening = items.pop() if closing else None
        block = self._head(node.rule_name, items, layout)
        for member in members:
            if not opening or member.position < opening.start:
                block.blocks.append(self._block(member))
        for held in block.blocks:
            _layout(held).before_brace = True
        if opening and closing:
            layout.opening, self.at = self._up_to(opening.start), opening.end
            self._members(block, layout, members[len(block.blocks) :], closing.start)
            self.at = closing.end
        for held in block.blocks:
            _layout(_commented(held)).holder = block.id
        return block

    def _parts(self, node: Any) -> tuple[list[Item], list[Any]]:
        """The items of a rule's node, and the nodes of the blocks in it."""
        items, members = list[Item](), list[Any]()
        for part in node:
            start, end, attribute = part.position, part.position_end, grammar.attribute(part.rule)
            if grammar.lists_blocks(part.rule):
                members += part
            elif isinstance(part, NonTerminal) and not attribute:
                inner = self._parts(part)
                items, members = items + inner[0], members + inner[1]
            elif end > start:
                items.append(Item(attribute, self.text[start:end], start, end))
        return items, members

    def _head(self, rule: str, items: list[Item], layout: Layout) -> Block:
        form = FORM_OF_RULE[rule]
        block = Block(id=next(self.ids), type=form.type, layout=layout)
        for piece, item in zip(form.pieces, match_pieces(form, items), strict=True):
            layout.parts.append((self._up_to(item.start), self._up_to(item.end)) if item else None)
            if piece.slot:
                block.fields[piece.slot.name] = piece.slot.shown(item.text) if item else ""
        return block

    def _members(self, holder: Block, layout: Layout, nodes: list[Any], end: int) -> None:
        blocks, starts = list[Block](), [node.position for node in nodes]
        for node, following in zip(nodes, [*starts[1:], None], strict=False):
            blocks += self._notes(node.position, before_block=True)
            blocks.append(self._block(node))
            self._trail(blocks[-1], following, end)
        blocks += self._notes(end, before_block=False)
        layout.closing, layout.was_empty = self._up_to(end), not blocks
        for place, block in enumerate(blocks):
            own = _layout(_commented(block))
            own.holder, own.was_first = holder.id, place == 0
            if layout.indent is None and "\n" in own.gap:
                layout.indent = own.gap.rpartition("\n")[2]
        holder.blocks += blocks

    def _trail(self, block: Block, following: int | None, end: int | None = None) -> None:
        """Takes the comments on the block's last line, unless they stand before another block on it."""
        limit, reach = following or end or len(self.text), self.at
        for comment in comments.COMMENT.finditer(self.text, self.at, limit):
            if "\n" in self.text[reach : comment.start()]:
                break
            reach = comment.end()
        if following is None or "\n" in self.text[reach:following]:
            _layout(block).trail = self._up_to(reach)

    def _notes(self, end: int, before_block: bool) -> list[Block]:
        """A comment that stands right above a block is that block's. Any other is a block of its own."""
        free = list(comments.COMMENT.finditer(self.text, self.at, end))
        while before_block and free:
            breaks = self.text.count("\n", free[-1].end(), end)
            follows_brace = self.at and "\n" not in self.text[self.at : free[-1].start()]
            if breaks > 1 or (breaks and follows_brace):
                break
            end = free.pop().start()
        return [
            Block(
                id=next(self.ids),
                type=NOTE,
                fields={"text": to_note(one[0])},
                layout=Layout(gap=self._up_to(one.start()), parts=[("", self._up_to(one.end()))]),
            )
            for one in free
        ]

    def _space(self, end: int) -> tuple[str, str]:
        """The white space that comes first, and the rest."""
        first = comments.COMMENT.search(self.text, self.at, end)
        return self._up_to(first.start() if first else end), self._up_to(end)

    def _up_to(self, end: int) -> str:
        start, self.at = self.at, end
        return self.text[start:end]


def to_note(comment: str) -> str:
    """A field has one line."""
    return re.sub(r"\s*\n\s*", " ", comments.wording(comment))


def _layout(block: Block) -> Layout:
    assert block.layout
    return block.layout


def _commented(block: Block) -> Block:
    layout = _layout(block)
    block.comment = comments.wording(f"{layout.lead}\n{layout.trail}")
    return block
