"""`mm2nn kb`."""

import sys
from glob import glob
from pathlib import Path
from typing import Annotated

import typer

from mm2nn.cli.options import OUTPUT, RESULTS, Data, ModelFile, Results
from mm2nn.common.errors import InputError
from mm2nn.common.text import counted

kb = typer.Typer(
    help="Store results in the knowledge base, and find one to reuse."
    "\n\nThe base is the folder that MM2NN_KB names, or else ~/.mm2nn/kb.\n\nExample: mm2nn kb add out/energy",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Stored = Annotated[str, typer.Argument(metavar="ID", help="A stored model's name, its id, or the start of its id.")]
Turtle = Annotated[Path, typer.Argument(metavar="FILE.ttl", help="The models' files are in FILE.files beside it.")]


def _expanded(typed: Path) -> list[Path]:
    """The shells of Windows leave a wildcard to the program."""
    matches = [] if typed.exists() else sorted(glob(str(typed)))  # noqa: PTH207
    return [*map(Path, matches)] or [typed]


@kb.command(no_args_is_help=True)
def add(
    folders: Annotated[list[Path], typer.Argument(metavar="RESULT...", help="Result folders of any analysis.")],
    parent: Annotated[str | None, typer.Option(metavar="ID", help="The stored model that they were made from.")] = None,
) -> None:
    """Store results, with their files and the machine they are for.

    Example: mm2nn kb add out/energy
    """
    from mm2nn.knowledge.base import KnowledgeBase

    base = KnowledgeBase()
    for folder in (each for typed in folders for each in _expanded(typed)):
        known, entry = base.find(folder), base.add(folder, parent)
        typer.echo(f"{folder} is {'already ' if known else ''}stored as {entry.id} in {base.path}")


@kb.command(no_args_is_help=True)
def remove(
    models: Annotated[
        list[str], typer.Argument(metavar="ID...", help="Each model's name, its id, or the start of its id.")
    ],
) -> None:
    """Forget models, and delete their stored files.

    Example: mm2nn kb remove energy
    """
    from mm2nn.knowledge.base import KnowledgeBase

    for entry in KnowledgeBase().remove(*models):
        typer.echo(f"Removed {entry.name} ({entry.id})")


@kb.command(no_args_is_help=True)
def suggest(
    model: ModelFile,
    data: Data = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many models to explain.")] = 5,
) -> None:
    """Rank the stored models that a new one could start from.

    Example: mm2nn kb suggest samples/mills/second.mfg
    """
    from mm2nn.knowledge.base import KnowledgeBase

    for name, advice in KnowledgeBase().suggest(model, data).items():
        typer.echo("\n".join([f"== {name}", *advice.explain(top), ""]))


@kb.command("list")
def list_models() -> None:
    """List the stored models, oldest first.

    Example: mm2nn kb list
    """
    from mm2nn.knowledge.base import KnowledgeBase
    from mm2nn.knowledge.format import format_entries

    base = KnowledgeBase()
    entries = base.entries()
    typer.echo(
        format_entries(entries) if entries else f"{base.path} has no models yet; `mm2nn kb add RESULT` stores one"
    )


@kb.command(no_args_is_help=True)
def show(
    model: Annotated[
        str, typer.Argument(metavar="ID", help="A model's name or id, the start of an id, or a concept's IRI.")
    ],
    output: Annotated[
        Path | None, typer.Option(*OUTPUT, metavar="DIR", help="Also restore its result folder here.")
    ] = None,
) -> None:
    """Show what is known of a model or a concept.

    Example: mm2nn kb show energy
    """
    from mm2nn.knowledge.base import KnowledgeBase
    from mm2nn.knowledge.format import format_item

    base = KnowledgeBase()
    typer.echo(format_item(base, model))
    if output:
        base.restore(model, output)
        typer.echo(f"Restored to {output}")


@kb.command(no_args_is_help=True)
def pipeline(model: Stored) -> None:
    """Print the model file that made a stored model.

    Example: mm2nn kb pipeline energy
    """
    from mm2nn.knowledge.base import KnowledgeBase

    sys.stdout.buffer.write(KnowledgeBase().pipeline(model).encode())


@kb.command(no_args_is_help=True)
def run(
    model: Stored,
    output: Results = RESULTS,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn from this data instead of the stored rows.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Use this seed instead of the stored one.")
    ] = None,
) -> None:
    """Build a stored model again, from the same or new data.

    Example: mm2nn kb run energy --data samples/milling/deep_cuts.csv -o again
    """
    from mm2nn.knowledge.base import KnowledgeBase

    built = KnowledgeBase().run(model, output, data, seed)
    typer.echo(f"{built.account}\nReport: {built.folder / 'report.html'}")


@kb.command(no_args_is_help=True)
def query(
    sparql: Annotated[str, typer.Argument(metavar="QUERY", help="SPARQL, or a file (.rq or .sparql) that holds one.")],
    seconds: Annotated[float, typer.Option(metavar="N", help="Stop the query after this long.")] = 30,
) -> None:
    """Answer a SPARQL query, as CSV.

    \b
    Example: mm2nn kb query "SELECT ?m { ?m mm:hasCapability capability:drilling }"
    """
    import pandas as pd

    from mm2nn.data import write_csv
    from mm2nn.data.encodings import as_text
    from mm2nn.knowledge.base import KnowledgeBase

    text = as_text(Path(sparql).read_bytes()) if sparql.endswith((".rq", ".sparql")) else sparql
    if text is None:
        raise InputError(f"{sparql} is no text file")
    if not (rows := KnowledgeBase().query(text, seconds)):
        typer.echo("Nothing matches.", err=True)
        return
    write_csv(pd.DataFrame(rows), sys.stdout.buffer)


@kb.command("export", no_args_is_help=True)
def export_turtle(path: Turtle) -> None:
    """Save the whole base as a Turtle file, with the models' files.

    Example: mm2nn kb export plant.ttl
    """
    from mm2nn.knowledge.base import KnowledgeBase

    models, lacking, files = KnowledgeBase().export_to(path)
    typer.echo(f"Wrote {counted(models, 'model')} to {path}; keep {files} beside it, which has their files")
    typer.echo("Those are whole results, with their training data; `mm2nn package` hands over a model without it")
    if lacking:
        raise InputError(f"{counted(lacking, 'file')} of models could not be exported, being missing or damaged")


@kb.command("import", no_args_is_help=True)
def import_turtle(path: Turtle) -> None:
    """Add the contents of a Turtle file, if they fit the ontology.

    Example: mm2nn kb import plant.ttl
    """
    from mm2nn.knowledge.base import KnowledgeBase

    new, lacking, files = KnowledgeBase().import_from(path)
    typer.echo(f"Imported {counted(new, 'new model')}")
    if lacking:
        typer.echo(f"{files} lacks {counted(lacking, 'file')}; import again with it to restore models")
