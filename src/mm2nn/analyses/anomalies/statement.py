"""The `anomalies` statement."""

from collections.abc import Iterator

from mm2nn.language.findings import ModelFault
from mm2nn.language.model import declared
from mm2nn.language.statement import Statement, check_time
from mm2nn.metamodels import manufacturing as mfg

MOST_SIGNALS = 500


def _reads(analysis: mfg.Anomalies) -> list[mfg.Variable]:
    return [*declared(analysis.eRoot(), mfg.Signal)]


def _check_signals(analysis: mfg.Anomalies) -> Iterator[ModelFault]:
    signals = declared(analysis.eRoot(), mfg.Signal)
    if not 0 < len(signals) <= MOST_SIGNALS or any(one.lastPosition is not None or one.category for one in signals):
        message = f"anomalies needs 1 to {MOST_SIGNALS} of `signal`, each a column of numbers"
        yield ModelFault(analysis, "bad-setting", message)


STATEMENT = Statement(_reads, (check_time, _check_signals))
