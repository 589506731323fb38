"""What the page is told about the model that it holds."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mm2nn.common.errors import Fault, InputError
from mm2nn.common.text import literal
from mm2nn.editing.blocks.block import Block
from mm2nn.editing.blocks.hints import with_blocks
from mm2nn.editing.blocks.printer import Printed, print_blocks
from mm2nn.editing.blocks.reader import read
from mm2nn.editing.blocks.rename import carry_rename
from mm2nn.editing.blocks.roundtrip import print_verified
from mm2nn.editing.choices import data_files
from mm2nn.editing.scanner import named_files
from mm2nn.editing.tables import Table, tables
from mm2nn.knowledge.owl import render_owl
from mm2nn.language import read_model
from mm2nn.language.source import Source, decode_source

MOST_BLOCKS = 1500  # a browser draws no more in a time that one would wait


@dataclass(frozen=True)
class Answers:
    """Answers the page's requests about one model file."""

    path: Path
    data: Path | None

    def blocks(self, text: str) -> dict[str, Any]:
        try:
            root = read(decode_source(self.path, text.encode()))
            if sum(1 for _ in root.walk()) > MOST_BLOCKS:
                raise InputError(f"this model has more than {MOST_BLOCKS:,} blocks, so it can be edited only as text")
        except InputError as error:
            return {"root": None, "places": {}, "faults": describe_faults(error.faults)}
        return {"root": root.model_dump(), "places": _places(print_blocks(root)), "faults": []}

    def text(self, root: Block) -> dict[str, Any]:
        result = print_verified(root)
        faults = [{"message": message, "block": id} for id, message in result.objections]
        return {"text": result.text, "places": _places(result), "faults": faults}

    def renamed(self, root: Block, id: str, used: dict[str, str]) -> dict[str, Any]:
        return carry_rename(root, id, used, self._tables)

    def owl(self, text: str) -> dict[str, str]:
        return {"owl": render_owl(read_model(self.path, without_data=True, text=text)).decode()}

    def offers(self, text: str) -> dict[str, Any]:
        columns = [
            {"source": one.source, "name": one.name, "unit": one.unit, "kind": one.kind}
            for table in self._tables(text)
            for one in table.columns
        ]
        return {"columns": columns, "files": data_files(self.path.parent)}

    def _tables(self, text: str) -> list[Table]:
        return tables(self.path, self._on_given_data(text))

    def _on_given_data(self, text: str) -> str:
        """The text with the paths that `--data` stands for: a joined file moves along with its block's."""
        if self.data is None:
            return text
        given, named = self.data.absolute(), named_files(text)
        if not named:
            return f"data {literal(str(given))}\n{text}"
        main = min(named, key=lambda one: bool(one.block))
        home = Path(main.path.value).parent
        for one in reversed([one for one in named if one.block == main.block]):
            with suppress(ValueError):
                moved = given.parent / Path(one.path.value).relative_to(home) if one.is_joined else given
                text = text[: one.path.start] + literal(str(moved)) + text[one.path.end :]
        return text


def describe_faults(faults: Iterable[Fault]) -> list[dict[str, Any]]:
    """Faults as JSON, each with its line and column."""
    return [
        {"message": with_blocks(one.message), "at": one.position and (one.position.line, one.position.column)}
        for one in faults
    ]


def _places(result: Printed) -> dict[str, list[tuple[int, int]]]:
    """The line and column at which each block starts and ends."""
    source = Source("", result.text)
    return {id: [(at.line, at.column) for at in map(source.position, span)] for id, span in result.spans.items()}
