"""`mm2nn init`, `edit` and `lsp`: the commands that help to write a model."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from mm2nn.cli.options import OUTPUT, Data, DatabaseEnv, Encoding, HeaderRow, ModelFile, Port, Sheet
from mm2nn.cli.runner import STOPPING
from mm2nn.common.errors import InputError
from mm2nn.common.text import as_typed


def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A data file, or a quoted path with * or a pattern.")],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[SECOND]", help="A second file to join to it, such as the lab's.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column to predict, if any: its heading, or its position from 1."),
    ] = None,
    analysis: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="ANALYSIS",
            help="predict, soft-sensor, anomalies, batches, cycles, automaton or classify. Else the data decides.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(*OUTPUT, metavar="FILE", help="Save the draft as this new file, instead of printing it."),
    ] = None,
    sheet: Sheet = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help='The decimal mark, "," or ".", if the file leaves it open.')
    ] = None,
    separator: Annotated[
        str | None, typer.Option(metavar="SIGN", help='What stands between columns: one character, "tab" or "space".')
    ] = None,
    dates: Annotated[
        str | None, typer.Option(metavar="ORDER", help='For dates such as 03/04/23: "day first" or "month first".')
    ] = None,
    encoding: Encoding = None,
    header_row: HeaderRow = None,
    database_env: DatabaseEnv = None,
) -> None:
    """Draft a model file from your data.

    Example: mm2nn init samples/milling/cuts.csv --metric Energy -o draft.mfg
    """
    from mm2nn.drafting import init

    if more and len(more) > 1:
        raise InputError('init takes one or two files; put a pattern in quotation marks, as in "runs/*.csv"')
    text = init(
        data,
        metric,
        output,
        analysis=analysis,
        join=more[0] if more else None,
        sheet=sheet,
        decimal=decimal,
        separator=separator,
        dates=dates,
        encoding=encoding,
        header_row=header_row,
        database_env=database_env,
    )
    if output is None:
        typer.echo(text.encode(), nl=False)  # as bytes, so that a redirected draft is UTF-8 on any console
    else:
        typer.echo(f"Wrote {output}. Read it through, then: mm2nn build {as_typed(output)}")


def edit(
    model: ModelFile,
    data: Data = None,
    port: Port = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print the editor's address, and open no browser.")
    ] = False,
) -> None:
    """Write or change a model with blocks, in the browser.

    If the file does not exist, you start a new model. Ctrl-C ends the editor.

    Example: mm2nn edit samples/milling/model.mfg
    """
    from mm2nn.editing.blocks.app import edit

    edit(model, data, port=port, browser=not no_browser)


def lsp(
    stdio: Annotated[bool, typer.Option("--stdio", help="Changes nothing; some editors pass it.")] = False,
) -> None:
    """Check and complete a model file in your text editor.

    Your editor starts this language server, and talks to it on standard input and output.

    Example: mm2nn lsp --stdio
    """
    from mm2nn.editing.lsp.server import lsp

    for number in STOPPING:  # there is nothing to tidy, and a thread that waits for input can't be interrupted
        signal.signal(number, signal.SIG_DFL)
    lsp()
