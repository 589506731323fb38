"""`using cnn`: a LeNet-style network on the raw windows."""

from collections.abc import Callable, Iterator
from dataclasses import asdict

import numpy as np

from mm2nn.analyses.classify.learners import ClassifySettings, WindowFit, Windows
from mm2nn.analyses.classify.train.cnn import interpreter
from mm2nn.analyses.classify.train.cnn.design import Design, describe_network
from mm2nn.analyses.classify.train.cnn.memory import network_files, rows_and_task
from mm2nn.analyses.classify.train.cnn.search import DesignTrial, hold_out_runs, search
from mm2nn.common.errors import require_extra
from mm2nn.common.parallel import one_thread
from mm2nn.common.text import counted
from mm2nn.metamodels import network as net

SEARCH_SHARE = 0.5  # of a budget; the trials that are under way and the last training take the rest


def require() -> None:
    """Raises InputError unless the `deep` extra is installed."""
    require_extra("deep", "`using cnn`", "keras", "tensorflow", "optuna", "onnx")


def train(windows: Windows, asked: ClassifySettings, balanced: Callable[[Windows], Windows]) -> WindowFit:
    """The search splits before it balances, or made-up windows would carry the judging runs into its trials."""
    if asked.start:
        rows, task = rows_and_task(balanced(windows), asked)
        with one_thread():
            memory, how = asked.start.train(task, rows)
        (member,) = memory.members
        return WindowFit("cnn", network_files(member, task.metric.name, windows.levels), (how,), member=member)

    held, trials = hold_out_runs(windows.classes, windows.groups, asked.seed), list[DesignTrial]()
    if asked.trials != 1 and len(np.unique(windows.classes[held])) > 1:
        learned, judged = balanced(windows.take(np.flatnonzero(~held))), windows.take(np.flatnonzero(held))
        trials = search(learned, judged, asked.seed, asked.trials, asked.budget and SEARCH_SHARE * asked.budget)
    design = min(trials, key=lambda trial: trial.error).design if trials else Design()
    description = describe_network(design, windows)
    member = interpreter.train(description, balanced(windows), asked.seed)
    files = network_files(member, windows.metric, windows.levels)
    trace = (_searched(trials, asked, len(np.unique(windows.runs[held]))), f"network: {', '.join(_told(description))}")
    tried = [{**asdict(trial.design), "error": trial.error} for trial in trials]
    return WindowFit("cnn", files, trace, facts={"design": asdict(design), "trials": tried}, member=member)


def _searched(trials: list[DesignTrial], asked: ClassifySettings, runs: int) -> str:
    if not trials:
        return "search: none, " + ("as asked" if asked.trials == 1 else "since too few runs could be held out for it")
    return (
        f"search: {counted(len(trials), 'design')} tried on {counted(runs, 'run')} held out from the training runs; "
        f"the best has an error of {min(trial.error for trial in trials):.3f}, and the plain one {trials[0].error:.3f}"
    )


def _told(description: net.ConvolutionalNetworkModel) -> Iterator[str]:
    for layer in description.layers:
        match layer:
            case net.ConvolutionLayer():
                yield f"{layer.filters} filters of width {layer.width}"
            case net.PoolingLayer():
                yield f"the {layer.keeps} of each {layer.width}"
            case net.StatisticsLayer():
                yield "each signal's level and sizes of swing and change"
            case net.DenseLayer():
                yield f"{layer.units} {'outputs' if layer.activation == 'softmax' else 'neurons'}"
