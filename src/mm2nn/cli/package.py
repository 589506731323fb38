"""`mm2nn package`."""

from pathlib import Path
from typing import Annotated

import typer


def package(
    folder: Annotated[Path, typer.Argument(help="A result folder of `mm2nn build`.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Else FOLDER.package.")] = None,
) -> None:
    """Ship a model: an Asset Administration Shell, and a container's build context with a compose file.

    Example: mm2nn package out/energy
    """
    from mm2nn.knowledge.packaging import package

    typer.echo(package(folder, output).account)
