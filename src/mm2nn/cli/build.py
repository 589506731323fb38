"""`mm2nn check`, `build`, `optimize`, `learn` and `feedback`."""

from pathlib import Path
from typing import Annotated

import typer

from mm2nn.cli.options import RESULTS, Data, ModelFile, Results, Scheduler, Seed

ModelOrNetwork = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file (.mfg), or a network.xmi.")]


def check(model: ModelOrNetwork, data: Data = None) -> None:
    """Report every fault in a model and its data.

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
        bool, typer.Option("--reuse", help="Start from the model that `kb suggest` finds, and compare with scratch.")
    ] = False,
    untrained: Annotated[
        bool, typer.Option("--untrained", help="Stop after the rules, with network.xmi and the reduced table.")
    ] = False,
) -> None:
    """Train, validate and export what a model asks for.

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
    design: Annotated[bool, typer.Option("--design", help="Read no data, and plan the first experiments.")] = False,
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
    folder: Annotated[Path, typer.Argument(metavar="RESULT", help="A result folder, of any analysis.")],
    version: Annotated[
        str | None, typer.Argument(metavar="VERSION", help="With --rollback: the version to restore.")
    ] = None,
    data: Annotated[str | None, typer.Option(metavar="FILE", help="A file, glob or pattern with the new data.")] = None,
    feedback: Annotated[
        bool, typer.Option("--feedback", help="Learn the feedback, and what was marked as normal.")
    ] = False,
    strategy: Annotated[
        str | None, typer.Option(metavar="WAY", help="Refit; or for a network replay, ewc, si or transfer.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="The earlier data no longer holds: drop it.")] = False,
    latest: Annotated[int | None, typer.Option(metavar="N", help="With --feedback: only its last N rows.")] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What the report calls the new data.")] = None,
    margin: Annotated[float, typer.Option(metavar="X", help="The most that a task's R² or mean F1 may fall.")] = 0.05,
    strength: Annotated[float | None, typer.Option(metavar="X", help="How firmly ewc and si hold the weights.")] = None,
    seed: Seed = 0,
    rollback: Annotated[bool, typer.Option("--rollback", help="Restore VERSION, or the one before.")] = False,
) -> None:
    """Teach a result new data, as a new version.

    The exit status is 1 if that is not made current, being no better or harming what it knew.

    Example: mm2nn learn out/energy --data samples/milling/deep_cuts.csv
    """
    if rollback + feedback + (data is not None) != 1 or (version and not (rollback and version.isdecimal())):
        raise typer.BadParameter("give either --data FILE, or --feedback, or --rollback and perhaps a version's number")
    from mm2nn import relearning

    if rollback:
        typer.echo(relearning.rollback(folder, int(version) if version else None).account)
        return
    learned = relearning.learn(
        folder, data, strategy, name=name, forget=forget, latest=latest, margin=margin, strength=strength, seed=seed
    )
    typer.echo(f"{learned.account}\nReport: {(folder if learned.is_current else learned.folder) / 'report.html'}")
    raise typer.Exit(0 if learned.is_current else 1)


def feedback(
    folder: Annotated[Path, typer.Argument(metavar="RESULT", help="A result folder.")],
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="PLACE", help="Fetch it first: from a service's address, a package or a file."),
    ] = None,
) -> None:
    """Say whether a result in use should relearn.

    A service's token is read from the environment variable MM2NN_TOKEN.

    Example: mm2nn feedback out/energy
    """
    from mm2nn.relearning.gathering import gather_feedback

    typer.echo(gather_feedback(folder, source).account)
