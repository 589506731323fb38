"""`mm2nn kb suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from mm2nn.cli.build import Data


def suggest(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file (.mfg) that is yet to be built.")],
    data: Data = None,
    top: Annotated[int, typer.Option(min=1, help="How many models to explain.")] = 5,
) -> None:
    """Rank the earlier models that a new one could reuse, and say why and how.

    Example: mm2nn kb suggest samples/mills/second.mfg
    """
    from mm2nn.knowledge.reusing import suggestions

    for name, advice in suggestions(model, data).items():
        typer.echo("\n".join([f"== {name}", *advice.told(top), ""]))
