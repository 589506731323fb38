"""`mm2nn score`, `diagnose`, `monitor` and `serve`: the commands that use a result, also in a container."""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from mm2nn.analyses.registry import analyses, check_options
from mm2nn.cli.options import OUTPUT, DatabaseEnv, Encoding, HeaderRow, Port, Rate, Result, Sheet, WriteTo
from mm2nn.cli.progress import allow_silence
from mm2nn.common.text import counted, printable

SOME_ROWS_DECLINED = 3
MOST_REASONS = 3


def score(
    model: Annotated[Path, typer.Argument(metavar="RESULT", help="A result folder, a .pmml file or a .pfa file.")],
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="The new data: a file, or a quoted path with * or a pattern.")
    ],
    output: Annotated[
        Path | None, typer.Option(*OUTPUT, metavar="CSV", help="Save to this file, instead of printing.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header_row: HeaderRow = None,
    database_env: DatabaseEnv = None,
    write_to: WriteTo = None,
    rate: Rate = None,
    lab: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a soft sensor: the file with the lab's values.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also say how much each input adds to each prediction.")
    ] = False,
    level: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a category: explain the probability of this level.")
    ] = None,
) -> None:
    """Predict each row of new data, or judge new recordings.

    It writes CSV, with a line for each row, cycle, batch or window. The exit status is 3 if some got no answer.

    Example: mm2nn score out/energy samples/milling/new_cuts.csv -o scored.csv
    """
    from mm2nn.data.sources import FileOptions
    from mm2nn.results.folder import kind_of
    from mm2nn.scoring.files import score_file

    analysis, file = analyses().get(kind_of(model)), output or sys.stdout.buffer
    of_rows = {"lab": lab, "explain": explain or None, "level": level} if analysis else {}
    if refusal := check_options(kind_of(model), rate=rate, write_to=write_to, **of_rows):
        raise typer.BadParameter(refusal)
    options = FileOptions(encoding=encoding, header_row=header_row)
    if analysis and analysis.scores == "recordings":
        from mm2nn.scoring.score_recordings import score_recordings

        counts = score_recordings(model, data, file, sheet, database_env, write_to, rate, **options)
    else:
        counts = score_file(model, data, file, sheet, database_env, lab, level or explain, **options)
    row = analysis.row_name if analysis else "row"
    shares = f": {counts.flagged:,} flagged, {counts.declined:,} declined"
    if analysis and analysis.alarm_columns:
        shares = "; a fault that goes on is listed once, where it begins" * bool(counts.rows)
    typer.echo(counted(counts.rows, row) + shares, err=True)
    for reason, count in counts.reasons.most_common(MOST_REASONS):
        typer.echo(f"    {counted(count, row)}: {printable(reason)}", err=True)
    if (rarer := len(counts.reasons) - MOST_REASONS) > 0:
        typer.echo(f"    and {counted(rarer, 'more reason')}, in the column status", err=True)
    raise typer.Exit(SOME_ROWS_DECLINED if counts.declined else 0)


def diagnose(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A result folder of `predict METRIC using bayes`.")],
    evidence: Annotated[
        list[str] | None, typer.Argument(metavar="EVIDENCE...", help='What is known: NAME=VALUE or "NAME>NUMBER".')
    ] = None,
) -> None:
    """Say which causes and outcomes are likely, given what is known.

    Example: mm2nn diagnose out/defect defect=splay "melt_temp>280"
    """
    from mm2nn.scoring import diagnosis

    typer.echo(diagnosis.diagnose(result, *evidence or ()))


def monitor(
    folder: Result,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A file, a quoted path with * or a pattern, mqtt://HOST:PORT/TOPIC or opc.tcp://HOST:PORT.",
        ),
    ],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep reading the file as it grows.")] = False,
    node: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=ID", help="The OPC UA node or Sparkplug metric to read for a column, if their names differ."
        ),
    ] = None,
    publish: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Also send the findings to mqtt://HOST:PORT/TOPIC.")
    ] = None,
    rebirth: Annotated[
        bool,
        typer.Option(
            "--rebirth",
            envvar="MM2NN_REBIRTH",
            help="Allow asking a Sparkplug node to send all its names and values again.",
        ),
    ] = False,
    write_to: WriteTo = None,
    rate: Rate = None,
    encoding: Encoding = None,
) -> None:
    """Watch live data from a file, MQTT or OPC UA.

    It prints each prediction or alarm as a line of JSON. A finished file is read to its end. A live source is watched
    until you stop the command, and the next start goes on from there.

    Example: mm2nn monitor out/energy samples/milling/new_cuts.csv
    """
    if is_live := follow or "://" in source:
        allow_silence()
    from mm2nn.live.journal import encode_line
    from mm2nn.live.monitor import monitor

    nodes = {column: identifier for column, _, identifier in (pair.partition("=") for pair in node or ())}
    findings = monitor(
        folder,
        source,
        follow=follow,
        nodes=nodes,
        write_to=write_to,
        rate=rate,
        encoding=encoding,
        publish=publish,
        rebirth=rebirth,
    )
    with suppress(*[KeyboardInterrupt] * is_live), closing(findings):
        for finding in findings:
            sys.stdout.buffer.write(encode_line(finding) + b"\n")
            if is_live:
                sys.stdout.buffer.flush()


def serve(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder with your results or .pmml files, such as out.")
    ],
    port: Port = 8080,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other computers in; each request then needs the token.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name by which callers reach this computer.")
    ] = None,
) -> None:
    """Show results as web pages, and predict for other programs.

    Feedback, uploading and deleting need a password (the token). Set it in the environment variable MM2NN_TOKEN.

    Example: mm2nn serve out
    """
    allow_silence()
    from mm2nn.service import serve
    from mm2nn.service.guard import TOKEN_VARIABLE

    serve(folder, host=host, port=port, token=os.environ.get(TOKEN_VARIABLE), allowed_hosts=allow_host or ())
