"""Options that several commands take."""

from typing import Annotated

import typer

WriteTo = Annotated[
    tuple[str, str] | None,
    typer.Option(metavar="ENV TABLE", help="Also write each batch to this table of the database whose URL is in ENV."),
]
Rate = Annotated[
    float | None, typer.Option(metavar="HZ", help="For `classify`: the data's sample rate, if not that of training.")
]
