"""`mm2nn export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    folder: Annotated[Path, typer.Argument(help="A result folder of `mm2nn build`; for mlflow, a model file.")],
    to: Annotated[str, typer.Option(metavar="onnx|c|st|xlsx|python|mlflow", help="st is Structured Text.")],
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="PATH", help="Else into the folder.")] = None,
) -> None:
    """Write a model as ONNX, C, PLC code, a workbook, a Python script or an MLflow Project.

    Example: mm2nn export out/energy --to xlsx
    """
    from mm2nn.analyses.exporting import export

    typer.echo(export(folder, to, output))
