"""The statements that ask for an analysis, by the name of their grammar rule and Ecore class."""

from pyecore.ecore import EObject

from mm2nn.language.statements import automaton, batches, classify, cycles, optimize, predict
from mm2nn.language.statements.statement import Statement

STATEMENTS: dict[str, Statement] = {
    "Predict": predict.STATEMENT,
    "Optimize": optimize.STATEMENT,
    "Automaton": automaton.STATEMENT,
    "Cycles": cycles.STATEMENT,
    "Batches": batches.STATEMENT,
    "Classify": classify.STATEMENT,
}


def variables_read(analysis: EObject) -> list[EObject]:
    return STATEMENTS[analysis.eClass.name].reads(analysis)


def variables_expected(analysis: EObject) -> list[EObject]:
    return [*variables_read(analysis), *STATEMENTS[analysis.eClass.name].expects(analysis)]
