"""The `cycles` statement."""

import re
from collections.abc import Iterator

from mm2nn.language.findings import ModelFault
from mm2nn.language.model import data_block, process_of, repeats, variables_of
from mm2nn.language.statement import Statement, check_time
from mm2nn.metamodels import manufacturing as mfg


def contexts(analysis: mfg.Cycles) -> list[mfg.Variable]:
    """The variables of the signal's process that are no signals. The report sets them beside the clusters."""
    return [one for one in variables_of(process_of(analysis.signal)) if not isinstance(one, mfg.Signal)]


def _reads(analysis: mfg.Cycles) -> list[mfg.Variable]:
    return [analysis.signal, *filter(None, [analysis.trigger]), *contexts(analysis)] if analysis.signal else []


def _check_recording(analysis: mfg.Cycles) -> Iterator[ModelFault]:
    """A table with one cycle to a row needs no times, nor does one whose batches mark the cycles."""
    block = data_block(analysis)
    if analysis.signal and analysis.signal.lastPosition is None and not (block and (block.batch or block.batchByFile)):
        yield from check_time(analysis)


def _check_names(analysis: mfg.Cycles) -> Iterator[ModelFault]:
    for naming in analysis.names:
        if not re.fullmatch("[a-z]{8,200}", naming.signature) or len(set(naming.signature)) == 1:
            yield ModelFault(naming, "bad-setting", "a cluster's shape is the word that the report gives for it")
        if naming.name in ("unknown", "aborted"):
            message = f'"{naming.name}" is what scoring calls some cycles; choose another name'
            yield ModelFault(naming, "reserved-name", message)
    for naming, _ in repeats(analysis.names, lambda naming: naming.name):
        yield ModelFault(naming, "duplicate-name", f'another cluster is called "{naming.name}" too')


STATEMENT = Statement(_reads, (_check_recording, _check_names), streams=True)
