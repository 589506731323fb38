"""`mm2nn check`, `build`, `optimize`, `learn` and `feedback`."""

from pathlib import Path
from typing import Annotated

import typer

from mm2nn.cli.options import RESULTS, Data, ModelFile, Results, Scheduler, Seed

ModelOrNetwork = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file (.mfg), or a network.xmi.")]


def check(model: ModelOrNetwork, data: Data = None) -> None:
    """Find the mistakes in a model file and its data.

    Example: mm2nn check samples/milling/model.mfg
    """
    from mm2nn.building.command import check

    folders = check(model, data)
    outlook = f"ready to build {', '.join(folders)}" if folders else "no data was read"
    typer.echo(f"{model}: no faults; {outlook}")


def build(
    model: ModelOrNetwork,
    output: Results = RESULTS,
    data: Data = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    reuse: Annotated[
        bool,
        typer.Option(
            "--reuse", help="Start from the stored model that `kb suggest` finds, and compare that with a fresh start."
        ),
    ] = False,
    untrained: Annotated[
        bool,
        typer.Option(
            "--untrained", help="Only design the network: write network.xmi and data.csv, to edit and train later."
        ),
    ] = False,
) -> None:
    """Learn from the data, test the result, and write a report.

    Each analysis in the model file gets a result folder. Open report.html in it.

    Example: mm2nn build samples/milling/model.mfg -o out
    """
    from mm2nn.building import command
    from mm2nn.common.parallel import on_cluster

    if untrained and reuse:
        raise typer.BadParameter("--reuse starts from a trained network, so it does not go with --untrained")
    if untrained:
        for built in command.build(model, output, data, seed, untrained=True):
            network, table = built.folder / "network.xmi", built.folder / "data.csv"
            typer.echo(f"{built.account}\n\nTo train it: mm2nn build {network} --data {table} -o {output}\n")
        return
    if reuse:
        from mm2nn.knowledge.reuse import iter_builds as reusing_builds

        results = reusing_builds(model, output, data, seed)
    else:
        results = command.builds(model, output, data, seed)
    with on_cluster(scheduler):
        for built in results:
            typer.echo(f"{built.account}\nReport: {built.folder / 'report.html'}\n")


def optimize(
    model: ModelFile,
    output: Results = RESULTS,
    data: Data = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    design: Annotated[bool, typer.Option("--design", help="Plan a first experiment. This needs no data.")] = False,
) -> None:
    """Find the best settings, and the experiments to run next.

    It runs only the `optimize` statements. The exit status is 1 if the constraints can't be met.

    Example: mm2nn optimize samples/milling/optimum.mfg -o out
    """
    from mm2nn.building.command import optimize

    results = optimize(model, output, data, seed, design=design, scheduler=scheduler)
    for built in results:
        typer.echo(f"{built.account}\nReport: {built.folder / 'report.html'}\n")
    raise typer.Exit(0 if all(built.is_success for built in results) else 1)


def learn(
    folder: Annotated[Path, typer.Argument(metavar="RESULT", help="A result folder, such as out/energy.")],
    version: Annotated[
        str | None, typer.Argument(metavar="VERSION", help="With --rollback: the number of the version to go back to.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="The new data: a file, or a quoted path with * or a pattern.")
    ] = None,
    feedback: Annotated[
        bool,
        typer.Option("--feedback", help="Learn from the feedback that was sent, and from what was marked as normal."),
    ] = False,
    strategy: Annotated[
        str | None,
        typer.Option(
            metavar="WAY",
            help="refit builds anew from old and new rows. replay, ewc, si and transfer train a network further.",
        ),
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Drop the earlier data, because the process has changed.")
    ] = False,
    latest: Annotated[int | None, typer.Option(metavar="N", help="With --feedback: use only its last N rows.")] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What the report calls the new data.")] = None,
    margin: Annotated[
        float, typer.Option(metavar="X", help="How much worse the model may get on earlier data, in R² or mean F1.")
    ] = 0.05,
    strength: Annotated[
        float | None, typer.Option(metavar="X", help="How firmly ewc and si hold on to what was learned before.")
    ] = None,
    seed: Seed = 0,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Go back to VERSION, or else to the previous version.")
    ] = False,
) -> None:
    """Teach a result new data. This makes a new version of it.

    If the new version is no better, or forgets too much, the old one stays in use. The exit status is then 1.

    Example: mm2nn learn out/energy --data samples/milling/deep_cuts.csv
    """
    if rollback == (feedback or data is not None) or (version and not (rollback and version.isdecimal())):
        raise typer.BadParameter("give either --data FILE, or --feedback, or --rollback and perhaps a version's number")
    from mm2nn import relearning

    if rollback:
        typer.echo(relearning.rollback(folder, int(version) if version else None).account)
        return
    learned = relearning.learn(
        folder,
        data,
        strategy,
        feedback=feedback,
        name=name,
        forget=forget,
        latest=latest,
        margin=margin,
        strength=strength,
        seed=seed,
    )
    typer.echo(f"{learned.account}\nReport: {(folder if learned.is_current else learned.folder) / 'report.html'}")
    raise typer.Exit(0 if learned.is_current else 1)


def feedback(
    folder: Annotated[Path, typer.Argument(metavar="RESULT", help="A result folder.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="PLACE", help="First fetch the feedback from a service's address, a package or a file."
        ),
    ] = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="With --from: take it though another model had it.")] = False,
) -> None:
    """Say how well a result does in use, and whether to relearn.

    A service's token is read from the environment variable MM2NN_TOKEN.

    Example: mm2nn feedback out/energy
    """
    from mm2nn.relearning.gathering import gather_feedback

    typer.echo(gather_feedback(folder, source, adopt=adopt).account)
