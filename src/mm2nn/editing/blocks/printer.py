"""Blocks to text. Whatever was not edited is written as it stood."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from mm2nn.editing import comments
from mm2nn.editing.blocks.block import NOTE, Block, Layout
from mm2nn.editing.blocks.reader import to_note
from mm2nn.editing.catalogue import FORMS, ROOT
from mm2nn.editing.form import Phrase, Piece

STEP = "    "
UNFINISHED = "?"
UNFILLED = "fill in this block's empty field, or delete the block"
_ENDS_IN_WORD = re.compile(r"(?<!\w)(?![0-9]+([eE][0-9]+)?\Z)\w+\Z")  # a number may touch its unit, as in 30s

Part = tuple[str, str] | None


@dataclass
class Printed:
    """The text of some blocks, and where each block and field stands in it."""

    text: str = ""
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)  # by id; a holder comes before its blocks
    fields: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict)  # by a block's id and a field's name
    objections: list[tuple[str, str]] = field(default_factory=list)  # a block's id, and why the text has a "?" for it


def print_blocks(root: Block) -> Printed:
    """Writes blocks as text. A field that the grammar refuses becomes "?", with an objection."""
    printer = _Printer()
    printer.block(root, (root.layout or Layout()).gap, "")
    return Printed("".join(printer.chunks), printer.spans, printer.fields, printer.objections)


@dataclass
class _Printer(Printed):
    chunks: list[str] = field(default_factory=list)
    size: int = 0
    in_comment: bool = False  # so that nothing more can stand on this line

    def block(self, block: Block, gap: str, indent: str) -> None:
        layout = block.layout or Layout()
        indent = gap.rpartition("\n")[2] if "\n" in gap else indent
        lead, trail = _comments(block, gap, indent)
        self._add(gap, indent)
        self.spans[block.id] = start, _ = self.size, self.size
        self._add(lead, indent)
        if block.type == NOTE:
            self._comment(_note(block, indent), indent)
        elif block.type == ROOT:
            self._root(block, layout, trail)
        else:
            self._head(block, indent)
            self._body(block, layout, indent)
            self._comment(trail, indent)
        self.spans[block.id] = start, self.size

    def _root(self, root: Block, layout: Layout, trail: str) -> None:
        was_named, is_named = any(layout.parts), bool(root.fields.get("name", "").strip())
        self._head(root, "")
        self._comment(trail, "")
        for place, block in enumerate(root.blocks):
            if _stays(block, root, place == 0) and (place or was_named == is_named):
                gap = (block.layout or layout).gap
            elif place:
                kin = root.blocks[place - 1].type == block.type and not block.blocks
                gap = "\n" if kin and not root.blocks[place - 1].blocks else "\n\n"
            else:
                gap = "\n\n" if is_named else "\n" * bool(self.size)
            self.block(block, gap, "")
        is_new = layout.was_empty and (root.blocks or is_named > was_named)
        self._add("\n" if is_new else layout.closing, "")

    def _head(self, block: Block, indent: str) -> None:
        form = FORMS[block.type]
        parts = iter(block.layout.parts if block.layout else ())
        for phrase in form.phrases:
            pairs = [(piece, next(parts, None)) for piece in phrase.pieces]
            is_written = _is_written(block, phrase, pairs)
            for piece, part in pairs:
                if is_written:
                    self._add(part[0] if part else piece.gap, indent)
                    self._piece(block, piece, part, indent)
                elif part:
                    self._rescue(" ".join(part), indent)

    def _piece(self, block: Block, piece: Piece, part: Part, indent: str) -> None:
        stood = part[1] if part else ""
        if not (slot := piece.slot):
            self._add(stood or piece.words[0], indent)
            return
        value = block.fields.get(slot.name, "")
        is_edited = not stood or value != slot.shown(stood)
        if objection := is_edited and (slot.objection(value) if value else UNFILLED):
            self.objections.append((block.id, objection))
        if objection or not (written := slot.in_place_of(stood, value) if is_edited else stood):
            self._rescue(stood, indent)
            written = UNFINISHED if objection else slot.written(value)
        self._add(written, indent)
        self.fields[block.id, slot.name] = self.size - len(written), self.size

    def _rescue(self, dropped: str, indent: str) -> None:
        for comment in comments.within(dropped):
            self._comment(f" {comment}", indent)

    def _body(self, holder: Block, layout: Layout, indent: str) -> None:
        form = FORMS[holder.type]
        bare = holder.blocks if form.holds_clauses else list(takewhile(_stood_before_brace, holder.blocks))
        for block in bare:
            usual = "" if block.type != NOTE and FORMS[block.type].pieces[0].words == (":",) else " "
            self.block(block, block.layout.gap if block.layout and block.layout.holder == holder.id else usual, indent)
        inner = holder.blocks[len(bare) :]
        had_braces = layout.opening is not None
        if not (inner or form.needs_braces or (had_braces and layout.was_empty)):
            return self._rescue(layout.opening or "", indent)
        self._add(f"{layout.opening if had_braces else ' '}{{", indent)
        is_one_line = had_braces and not layout.was_empty and layout.indent is None
        deeper = indent + STEP if layout.indent is None else layout.indent
        for place, block in enumerate(inner):
            if block.layout and _stays(block, holder, place == 0):
                gap = block.layout.gap
            elif is_one_line and not block.comment:
                gap = "  " if place else " "
            else:
                gap = f"\n{deeper}"
            self.block(block, gap, deeper)
        keeps_closing = had_braces and layout.was_empty == (not inner)
        return self._add(f"{layout.closing if keeps_closing else chr(10) + indent}}}", indent)

    def _comment(self, text: str, indent: str) -> None:
        if text:
            self._add(text, indent)
            self.in_comment = comments.runs_to_line_end(text)

    def _add(self, text: str, indent: str) -> None:
        if not text:
            return
        if self.in_comment and not text.startswith("\n"):
            text = f"\n{indent}{text.lstrip(' ')}"
        elif self.chunks and re.match(r"\w", text) and _ENDS_IN_WORD.search(self.chunks[-1][-200:]):
            text = f" {text}"
        self.chunks.append(text)
        self.size, self.in_comment = self.size + len(text), False


def _stays(block: Block, holder: Block, is_first: bool) -> bool:
    layout = block.layout
    return bool(layout and not layout.before_brace and (layout.holder, layout.was_first) == (holder.id, is_first))


def _stood_before_brace(block: Block) -> bool:
    return bool(block.layout and block.layout.before_brace)


def _is_written(block: Block, phrase: Phrase, pairs: list[tuple[Piece, Part]]) -> bool:
    def values() -> Iterator[tuple[str, str | None]]:
        for piece, part in pairs:
            if piece.slot:
                yield block.fields.get(piece.slot.name, ""), piece.slot.shown(part[1]) if part else None

    if not phrase.is_optional:
        return True
    if not any(piece.slot for piece in phrase.pieces):
        return block.layout is None or any(part for _, part in pairs)
    return any(value.strip() or value == old for value, old in values())


def _note(note: Block, indent: str) -> str:
    text, stood = note.fields.get("text", ""), note.layout and note.layout.parts[0]
    return (
        stood[1] if stood and to_note(stood[1]) == text else f"\n{indent}".join(comments.mark_as_comment(text)) or "//"
    )


def _comments(block: Block, gap: str, indent: str) -> tuple[str, str]:
    """What stands above the block, and at the end of its line."""
    layout = block.layout or Layout()
    lead, trail = layout.lead, layout.trail
    if gap != layout.gap:
        lead = re.sub(r"\n[ \t]*(?=//|\Z)", f"\n{indent}", lead)
    if block.comment == comments.wording(f"{layout.lead}\n{trail}"):
        return lead, trail
    lines = comments.mark_as_comment(block.comment)
    if (
        trail
        and lines
        and ((not lead and len(lines) == 1) or lines[-1:] == comments.mark_as_comment(comments.wording(trail)))
    ):
        trail = trail[: trail.index("/")] + lines.pop()
    else:
        trail = ""
    return "".join(f"{line}\n{indent}" for line in lines), trail
