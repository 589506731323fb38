"""Arguments and options that several commands take, so that each has one name and one meaning."""

from pathlib import Path
from typing import Annotated

import typer

OUTPUT = "--output", "-o"
RESULTS = Path("out")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file (.mfg).")]
Result = Annotated[Path, typer.Argument(metavar="RESULT", help="A result folder, such as out/energy.")]
Data = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Read this data instead of the file that the model names.")
]
Results = Annotated[
    Path, typer.Option(*OUTPUT, metavar="DIR", help="Where to write; each result gets a folder in here.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Share the work among the computers of this Dask cluster.")
]
Seed = Annotated[
    int, typer.Option(min=0, metavar="N", help="Fixes the random choices, so that the result can be repeated.")
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The worksheet or other table to read, if the file has several.")
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of a text file that is not Unicode, such as cp1251 or gbk."),
]
HeaderRow = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="The row that has the headings, if mm2nn misses it; 0 for none.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The network port; 0 takes any free port.")]
WriteTo = Annotated[
    tuple[str, str] | None,
    typer.Option(
        metavar="ENV TABLE",
        help="For `batches`: also write to a database table. The environment variable ENV holds the database's URL.",
    ),
]
DatabaseEnv = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Read from the database whose URL is in this environment variable. DATA is then SQL."
    ),
]
Rate = Annotated[
    float | None,
    typer.Option(metavar="HZ", help="For `classify`: the sample rate, if it differs from that of training."),
]
