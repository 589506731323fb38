"""The constraints that manufacturing.ecore names. Those of expressions are checked as they are compiled."""

from mm2nn.language import machines
from mm2nn.language.checks import declarations, names, rows
from mm2nn.language.findings import Check
from mm2nn.language.statement import check_statements

# The stages: size, which guards the rest; meaning; then expressions and data.
SIZE: tuple[Check, ...] = (declarations.size,)
MEANING: tuple[Check, ...] = (
    declarations.has_process,
    names.well_formed,
    names.unique,
    names.clear_of_outputs,
    names.one_folder_each,
    declarations.clauses_agree,
    declarations.ranges,
    declarations.levels,
    declarations.columns,
    declarations.reading_settings,
    machines.one_for_each_process,
    rows.clocks,
    rows.joins,
    declarations.flow_cycles,
    declarations.derivation_cycles,
    declarations.data_is_chosen,
    check_statements,
)
