"""The `batches` statement."""

from collections.abc import Iterator
from typing import Any

from mm2nn.language.builder import Builder
from mm2nn.language.checks.directions import refuse_directions
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import data_block, declared, kind_of
from mm2nn.language.queries import keep_unmatched
from mm2nn.language.statement import Statement, can_predict
from mm2nn.metamodels import manufacturing as mfg


def _set_features(builder: Builder, analysis: mfg.Batches, node: Any) -> None:
    analysis.tsfresh = node.choice or "efficient"


def _reads(analysis: mfg.Batches) -> list[mfg.Variable]:
    root = analysis.eRoot()
    return [*declared(root, mfg.Signal), *declared(root, mfg.Parameter), *declared(root, mfg.Metric)]


def _check_data(analysis: mfg.Batches) -> Iterator[ModelFault]:
    block, signals = data_block(analysis), declared(analysis.eRoot(), mfg.Signal)
    if not (block and (block.batch or block.batchByFile or block.batchSeconds is not None)):
        message = 'batches needs the batch of each row: `batch "Column"`, `batch file` or `batch every 1 h`'
        yield ModelFault(analysis, "bad-setting", message)
    if not signals or any(one.lastPosition is not None or one.category for one in signals):
        yield ModelFault(analysis, "bad-setting", "batches needs at least one `signal`, each a column of numbers")


def _check_metrics(analysis: mfg.Batches) -> Iterator[ModelFault]:
    metrics, family = declared(analysis.eRoot(), mfg.Metric), analysis.family
    if family and not metrics:
        yield ModelFault(analysis, "bad-setting", "using needs a `metric` to predict", "using")
    for metric in (one for one in metrics if family and not can_predict(family, kind_of(one))):
        message = f'"{metric.name}" is a {kind_of(metric)}, which {family} can\'t predict'
        yield ModelFault(analysis, "bad-setting", message, "using")
    yield from refuse_directions(analysis, metrics, "batches can't obey, since it reads whole courses of signals")
    if analysis.lstm and all(one.category for one in metrics):
        message = "lstm needs a `metric` that is a number; for odd batches, write `detector lstm`"
        yield ModelFault(analysis, "bad-setting", message, "lstm")


STATEMENT = Statement(
    _reads,
    (_check_data, _check_metrics),
    {"Features": _set_features},
    streams=True,
    adapt=lambda _, query: keep_unmatched(query),
)
