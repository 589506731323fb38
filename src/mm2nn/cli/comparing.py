"""`mm2nn compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mm2nn.cli.options import OUTPUT, Encoding, HeaderRow, Sheet

PERIOD = 'The earlier period: a file, or a quoted path with *. With --data, a condition such as "depth < 2".'


def compare(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A result folder of `predict`.")],
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=PERIOD)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The later period, given in the same way.")],
    data: Annotated[str | None, typer.Option(metavar="FILE", help="The file that holds both periods.")] = None,
    output: Annotated[Path, typer.Option(*OUTPUT, metavar="HTML", help="Where to write the report.")] = Path(
        "comparison.html"
    ),
    level: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a category: the level to count, such as scrap.")
    ] = None,
    lab: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="The joined file that has the metric. Give it twice if each period has its own."
        ),
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header_row: HeaderRow = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Say what changed between two periods, and why.

    It says how much of the change each input explains, and how much is left. For energy, what is left is the saving.

    Example: mm2nn compare out/energy monday.csv tuesday.csv
    """
    from mm2nn.comparing.command import compare

    found = compare(
        result,
        before,
        after,
        data=data,
        output=output,
        level=level,
        lab=[*lab] if lab else None,
        sheet=sheet,
        encoding=encoding,
        header_row=header_row,
    )
    typer.echo(json.dumps(found.to_json(), indent=2, ensure_ascii=False) if as_json else found)
    typer.echo(f"Report: {output}", err=as_json)
