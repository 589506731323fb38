"""The command line. Each command is a thin call to a public function, which it imports when it runs."""

from typing import Annotated

import typer

from mm2nn.cli.build import build, check, feedback, learn, optimize
from mm2nn.cli.comparing import compare
from mm2nn.cli.kb import kb
from mm2nn.cli.modelling import edit, init, lsp
from mm2nn.cli.progress import allow_silence
from mm2nn.cli.runner import run
from mm2nn.cli.scoring import diagnose, monitor, score, serve
from mm2nn.cli.shipping import export, package, publish
from mm2nn.cli.usage_hints import HintingCommand, HintingGroup

app = typer.Typer(
    cls=HintingGroup,
    epilog="Exit status: 0 done; 1 a fault in the model or data; 2 typed wrongly; 3 some rows got no prediction.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    init,
    edit,
    check,
    build,
    optimize,
    learn,
    feedback,
    score,
    compare,
    export,
    package,
    publish,
    monitor,
    serve,
    diagnose,
):
    app.command(cls=HintingCommand, no_args_is_help=True)(command)
app.command()(lsp)
app.add_typer(kb, name="kb")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"mm2nn {version('mm2nn')}")
        raise typer.Exit


@app.callback()
def _before_any(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn from your plant's data, see how far to trust the result, and put it to use.

    Most jobs take four commands: init, check, build and score.

    \b
    Example: mm2nn init samples/milling/cuts.csv --metric Energy -o draft.mfg
             mm2nn build draft.mfg -o out
             mm2nn serve out
    """
    if context.invoked_subcommand in ("edit", "lsp"):
        allow_silence()


def main() -> None:
    """The entry point of `mm2nn`."""
    run(app)
