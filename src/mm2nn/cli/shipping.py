"""`mm2nn export`, `package` and `publish`."""

from pathlib import Path
from typing import Annotated

import typer

from mm2nn.cli.options import OUTPUT, Result


def export(
    folder: Annotated[
        Path, typer.Argument(metavar="RESULT", help="A result folder. For mlflow and owl, give a model file.")
    ],
    to: Annotated[
        str, typer.Option(metavar="FORM", help="onnx, c, st (Structured Text), xlsx, python, mlflow or owl.")
    ],
    output: Annotated[
        str | None, typer.Option(*OUTPUT, metavar="PATH", help="Where to write; by default, into the folder.")
    ] = None,
    weights: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="First shrink the model to at most N weights (stored numbers), and test it again."
        ),
    ] = None,
) -> None:
    """Write a model for a PLC, a spreadsheet or another program.

    Example: mm2nn export out/energy --to xlsx
    """
    from mm2nn.shipping.export import SUFFIXES, check_form, export

    if weights:
        from mm2nn.shipping.shrinking import shrink

        check_form(to, SUFFIXES)
        shrunk = shrink(folder, weights)
        typer.echo(shrunk.account)
        folder = shrunk.folder
    typer.echo(export(folder, to, output))


def package(
    folder: Result,
    output: Annotated[
        Path | None, typer.Option(*OUTPUT, metavar="DIR", help="Where to write; by default, RESULT.package.")
    ] = None,
) -> None:
    """Pack a result for a computer at the machine.

    The folder has all that Docker needs to run the result, and its Asset Administration Shell (AAS).

    Example: mm2nn package out/energy
    """
    from mm2nn.shipping.package import package

    typer.echo(package(folder, output).account)


def publish(
    package: Annotated[Path, typer.Argument(metavar="PACKAGE", help="A folder that `package` wrote.")],
    url: Annotated[str, typer.Argument(metavar="URL", help="The AAS server's address: the part before /shells.")],
) -> None:
    """Put a package's Asset Administration Shell on a server.

    If the server needs a token, put it into the environment variable MM2NN_AAS_TOKEN.

    Example: mm2nn publish out/energy.package http://localhost:8081/api/v3.0
    """
    from mm2nn.shipping.publish import publish

    typer.echo(publish(package, url))
