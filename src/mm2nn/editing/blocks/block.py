"""A block, as the page and the server pass it to each other."""

from collections.abc import Iterator

from pydantic import BaseModel

NOTE = "note"


class Layout(BaseModel):
    """How a block stood in the text. The page carries it along unread, so that only what is edited changes."""

    holder: str = ""  # the id of the block that held it
    was_first: bool = False
    gap: str = ""  # white space
    lead: str = ""  # from its first comment up to the block
    parts: list[tuple[str, str] | None] = []  # for each piece of its form: what stood before it, and the piece
    trail: str = ""  # the comments that ended its line
    before_brace: bool = False  # as in `join "a" on "b" keep first`
    opening: str | None = None  # what stood before its brace, if it had one
    closing: str = ""  # what stood after the last block in it
    indent: str | None = None  # of the blocks in it, if they began lines
    was_empty: bool = True


class Block(BaseModel):
    """A statement, a setting or a note, with the blocks inside it."""

    id: str
    type: str
    fields: dict[str, str] = {}
    comment: str = ""
    blocks: list["Block"] = []
    layout: Layout | None = None  # none for a block from the toolbox

    def walk(self, depth: int = 0) -> Iterator[tuple["Block", int]]:
        yield self, depth
        for block in self.blocks:
            yield from block.walk(depth + 1)
