"""The constraints that manufacturing.ecore names. Those of expressions are checked as they are compiled."""

from mm2nn.language.checks import declarations, names, rows
from mm2nn.language.checks.directions import check_directions
from mm2nn.language.checks.settings import check_settings
from mm2nn.language.findings import Check
from mm2nn.language.statement import check_history, check_statements

# The stages: size, which guards the rest; meaning; then expressions and data.
SIZE: tuple[Check, ...] = (declarations.check_size,)
MEANING: tuple[Check, ...] = (
    declarations.check_has_process,
    names.check_spelling,
    names.check_unique,
    names.check_reserved,
    names.check_folders,
    check_settings,
    declarations.check_clauses,
    declarations.check_ranges,
    declarations.check_delays,
    declarations.check_quality_clauses,
    check_directions,
    declarations.check_yield,
    declarations.check_levels,
    declarations.check_columns,
    declarations.check_groups,
    declarations.check_sources,
    declarations.check_machines,
    rows.check_clocks,
    rows.check_joins,
    declarations.check_flow_cycles,
    declarations.check_derivation_cycles,
    declarations.check_data_choice,
    check_history,
    check_statements,
)
