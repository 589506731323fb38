"""The word, text or unit that is being typed, and how an offer takes its place."""

from dataclasses import dataclass

from lsprotocol import types

from mm2nn.common.text import literal
from mm2nn.editing.lsp.document import Document
from mm2nn.editing.lsp.markdown import markdown
from mm2nn.editing.scanner import Token, scan


@dataclass(frozen=True)
class Offer:
    """One completion."""

    label: str
    kind: types.CompletionItemKind
    detail: str = ""
    told: str = ""  # in Markdown
    typed: str = ""  # if not the label
    span: tuple[int, int] | None = None  # what it replaces, if not all that is being typed


@dataclass(frozen=True)
class Cursor:
    """A place in a document, with the token that is being typed there."""

    document: Document
    offset: int
    inside: str  # "word", "text", "unit", or empty
    start: int
    end: int
    before: list[Token]  # up to the start, with no comments

    @staticmethod
    def at(document: Document, offset: int) -> "Cursor | None":
        """None where nothing can be offered: in a comment or a number."""
        tokens = document.tokens_before(offset)
        last = tokens[-1] if tokens and offset <= tokens[-1].end else None
        if last and (
            last.kind == "sign" or (offset == last.end and not last.is_open and last.kind not in ("word", "number"))
        ):
            last = None
        if last and last.kind in ("comment", "number"):
            return None
        before = [token for token in tokens if token.kind != "comment" and token is not last]
        if not last:
            return Cursor(document, offset, "", offset, offset, before)
        # A quote that has just been opened pairs with the opening one of the next text on the line.
        line = scan(document.text[last.start : document.end_of_line(offset)])
        is_unpaired = last.is_open or (last.kind == "text" and line[-1].kind == "text" and line[-1].is_open)
        return Cursor(document, offset, last.kind, last.start, offset if is_unpaired else last.end, before)

    @property
    def opening(self) -> str:
        return self.document.text[self.start] if self.inside in ("text", "unit") else ""

    @property
    def has_more_on_line(self) -> bool:
        rest = scan(self.document.text[self.end : self.document.end_of_line(self.end)])
        return any(token.kind != "comment" and token.written != "}" for token in rest)

    def text(self, value: str, kind: types.CompletionItemKind, detail: str = "", told: str = "") -> Offer:
        return Offer(value, kind, detail, told, literal(value, self.opening or '"'))

    def item(self, offer: Offer, rank: int) -> types.CompletionItem:
        return types.CompletionItem(
            offer.label,
            kind=offer.kind,
            detail=offer.detail or None,
            documentation=markdown(offer.told) if offer.told else None,
            sort_text=f"{rank:05}",
            filter_text=offer.label if offer.span else self.opening + offer.label,  # matched with all that is replaced
            text_edit=types.TextEdit(
                self.document.range(*offer.span or (self.start, self.end)), offer.typed or offer.label
            ),
        )
