"""Checks of processes, variables and data blocks."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pyecore.ecore import EObject

from mm2nn.data.reader import NO_SEPARATOR, separator_named
from mm2nn.data.sources import ENVIRONMENT_NAME, NOT_A_NAME
from mm2nn.ir.columns import level_key
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import (
    column_groups,
    column_in_words,
    column_of,
    data_block,
    declared,
    declared_variables,
    derivations,
    is_number,
    machines_running,
    repeats,
    sort_topologically,
    spec_of,
    suppliers,
)
from mm2nn.language.precedence import DEEPEST_EXPRESSION, TOO_DEEP
from mm2nn.language.statement import variables_read
from mm2nn.metamodels import contents, features, values
from mm2nn.metamodels import manufacturing as mfg

MOST_VARIABLES = 5000
MOST_STATEMENTS = 200  # of each kind
SPANNED_COLUMNS = range(8, 2_001)


def check_size(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """The model is small enough for the other checks to be quick."""
    limits: dict[str, tuple[Sequence[EObject], int]] = {
        "variables": (declared_variables(root), MOST_VARIABLES),
        "processes": (root.processes, MOST_STATEMENTS),
        "data blocks": (root.dataBlocks, MOST_STATEMENTS),
        "machines": (root.machines, MOST_STATEMENTS),
        "combined capabilities": (root.combinations, MOST_STATEMENTS),
        "analyses": (root.analyses, MOST_STATEMENTS),
    }
    for what, (elements, most) in limits.items():
        if len(elements) > most:
            yield ModelFault(elements[most], "too-large", f"a model holds at most {most} {what}")
    depths: dict[EObject, int] = {}
    for element in contents(root):
        if isinstance(element, mfg.Expression):
            depths[element] = depths.get(element.eContainer(), -1) + 1
            if depths[element] > DEEPEST_EXPRESSION:
                yield ModelFault(element, "too-large", TOO_DEEP)
                return


def check_has_process(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """The model describes at least one process."""
    if not root.processes:
        yield ModelFault(root, "no-process", "the model has no process; add one: process NAME { parameter … metric … }")


def check_clauses(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A variable's clauses don't contradict each other."""
    for variable in declared_variables(root):
        has_from = variable.column is not None or variable.position is not None or variable.spans
        conflicts = (
            (variable.formula and has_from, "from", 'has a formula, so it is read "from" no column'),
            (variable.formula and variable.missing, "missing", 'has a formula; "missing" belongs to what it reads'),
            (variable.whole and variable.low is None, "whole", 'is "whole", which needs a range such as: in 2 .. 8'),
            (variable.category and variable.low is not None, "in", "is a category: list its levels, not a range"),
        )
        for found, clause, problem in conflicts:
            if found:
                yield ModelFault(variable, "conflicting-clauses", f'"{variable.name}" {problem}', clause)


def check_ranges(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A variable's range is finite, in order, and not empty."""
    for variable in declared_variables(root):
        low, high = variable.low, variable.high
        if low is None and high is None:
            continue
        if low is None or high is None or not math.isfinite(high - low):
            yield ModelFault(variable, "bad-range", f'the range of "{variable.name}" needs two finite ends', "in")
        elif variable.whole and low <= high < math.ceil(low):
            yield ModelFault(variable, "bad-range", f'the range of "{variable.name}" holds no whole number', "in")
        elif low > high:
            message = f'the range of "{variable.name}" is reversed; did you mean {high:.15g} .. {low:.15g}?'
            yield ModelFault(variable, "bad-range", message, "in")


def check_delays(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A range of dead times is in order, and only a number has a history."""
    for element in contents(root):
        if isinstance(element, mfg.Delay) and element.high is not None and element.high < (element.low or 0):
            yield ModelFault(element, "bad-range", "a range of delays has the shorter one first")
        if isinstance(element, mfg.Metric) and element.category and element.reportedAfterSeconds is not None:
            message = f'"{element.name}" is a category, and only a number can be corrected by its earlier values'
            yield ModelFault(element, "conflicting-clauses", message, "reported after")


def check_quality_clauses(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """Steps, tolerances, blocks, specifications and costs stand where they make sense."""
    for one in declared_variables(root):
        conflicts: Sequence[tuple[object, str, str]] = ()
        if isinstance(one, mfg.Parameter):
            is_set = not (one.formula or one.measured)
            conflicts = (
                (
                    one.step and (one.low is None or one.whole),
                    "step",
                    'has a "step", which needs a range and no "whole"',
                ),
                (
                    one.tolerance and (one.category or not is_set),
                    "tolerance",
                    "is no number that is set, so it has no tolerance",
                ),
                (
                    one.hardToChange and (one.block or not is_set),
                    "hard to change",
                    "is no setting, so it is not hard to change",
                ),
            )
        elif isinstance(one, mfg.Metric):
            ends = [end for end in (one.specLow, one.specHigh) if end is not None]
            known, costs = set(map(level_key, one.levels)), (one.escapeCost, one.rejectCost)
            conflicts = (
                (ends and one.category, "spec", 'is a category; name the levels that fail with "bad"'),
                (one.bad and not one.category, "bad", 'is a number; give it a "spec", or make it a category'),
                (known and set(map(level_key, one.bad)) - known, "bad", "has a bad level that it does not list"),
                (
                    costs != (None, None) and (None in costs or not one.bad),
                    "",
                    'needs all of "bad", "escape costs" and "false reject costs"',
                ),
            )
            if not all(map(math.isfinite, ends)) or (len(ends) == 2 and ends[0] >= ends[1]):
                yield ModelFault(one, "bad-range", f'the spec of "{one.name}" has finite ends, the lower first', "spec")
        for found, clause, problem in conflicts:
            if found:
                yield ModelFault(one, "conflicting-clauses", f'"{one.name}" {problem}', clause)


def check_yield(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """`yield` stands only in goals and limits, and needs a spec."""
    in_goals = {part for one in contents(root) if isinstance(one, (mfg.Goal, mfg.Limit)) for part in contents(one)}
    for one in contents(root):
        if isinstance(one, mfg.Operation) and one.operator == "yield":
            if one not in in_goals:
                yield ModelFault(one, "unknown-name", 'no variable is called "yield"')
            elif not any(map(spec_of, declared_variables(root))):
                yield ModelFault(one, "bad-goal", "yield needs a metric with a spec, such as: spec 12.4 .. 12.6")


def check_levels(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A variable's levels are of its kind, and listed once."""
    for variable in declared_variables(root):
        if not variable.category and not all(map(is_number, variable.levels)):
            yield ModelFault(variable, "bad-levels", f'"{variable.name}" is a number, but its list holds a text', "in")
        for level, times in Counter(map(level_key, variable.levels)).items():
            if times > 1:
                yield ModelFault(variable, "bad-levels", f'"{variable.name}" lists the level "{level}" twice', "in")


def check_columns(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """Each column is named properly, and read by one variable at most."""
    read = [variable for variable in declared_variables(root) if not variable.formula and not variable.spans]
    for variable, earlier in repeats(read, column_of):
        if variable.name != earlier.name:
            message = f'"{variable.name}" and "{earlier.name}" both read {column_in_words(column_of(variable))}'
            yield ModelFault(variable, "duplicate-column", message, "from")
    for signal in declared(root, mfg.Signal):
        first, last = signal.position, signal.lastPosition
        if last is not None and (first is None or last - first + 1 not in SPANNED_COLUMNS):
            yield ModelFault(signal, "bad-column", "a signal spans 8 to 2,000 columns, as in: from 2 .. 153", "from")
    for element in read + [one for one in contents(root) if isinstance(one, mfg.ColumnReference)]:
        if (column := column_of(element)) == "" or (isinstance(column, int) and column < 1):
            yield ModelFault(element, "bad-column", "a column has a heading, or a position that counts from 1", "from")


def check_groups(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A line with `from each` names its columns properly, and is itself named only in lists of variables."""
    groups = column_groups(root)
    for group in groups:
        ends = [(one.heading, one.lastHeading, one.position, one.lastPosition) for one in group.spans]
        if any(not (own[0] or own[2]) or any(str(end).strip() == "" or end == 0 for end in own) for own in ends):
            yield ModelFault(group, "bad-column", "a column has a heading, or a position that counts from 1", "from")
    for element in contents(root) if groups else ():
        for feature in features(element.eClass):
            if feature.is_reference and not (feature.many and feature.unique):
                for group in (one for one in values(element, feature) if one in groups):
                    advice = "give that column a line of its own, which takes it out of the group"
                    message = f'"{group.name}" stands for many columns, and one is needed here; {advice}'
                    yield ModelFault(element, "wrong-kind", message)


def check_sources(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """The path, the database and the separator of each file can be used."""
    for block in (source for one in root.dataBlocks for source in (one, *one.joins)):
        if not block.path.strip():
            yield ModelFault(block, "bad-setting", "the path of the data is empty")
        if (name := getattr(block, "database", None)) is not None and not ENVIRONMENT_NAME.fullmatch(name):
            yield ModelFault(block, "bad-setting", NOT_A_NAME, "database")
        if block.separator is not None and not separator_named(block.separator):
            yield ModelFault(block, "bad-setting", NO_SEPARATOR, "separator")


def check_machines(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A process runs on one machine at most."""
    for process in root.processes:
        if len(running := machines_running(process)) > 1:
            message = f'"{running[0].name}" runs {process.name} too; give each machine its own process with `runs`'
            yield ModelFault(running[1], "ambiguous-machine", message)


def check_data_choice(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """Each analysis knows which data block to read."""
    for analysis in root.analyses:
        if root.dataBlocks and variables_read(analysis) and not data_block(analysis):
            message = f"there are several data blocks; choose one, as in {{ data {root.dataBlocks[0].name} }}"
            yield ModelFault(analysis, "ambiguous-data", message, "data")


def check_flow_cycles(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """No flow leads back to where it began."""
    for cycle in sort_topologically(suppliers(root))[1]:
        closing = next(flow for flow in root.flows if [flow.source, flow.target] == cycle[-2:])
        yield ModelFault(closing, "flow-cycle", f"the flows run in a circle: {_path(cycle)}")


def check_derivation_cycles(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """No formula needs its own result."""
    cycles: list[list[Any]] = sort_topologically(derivations(root))[1]
    for cycle in cycles:
        yield ModelFault(cycle[0], "derivation-cycle", f'"{cycle[0].name}" is derived from itself: {_path(cycle)}')


def _path(elements: Sequence[mfg.Named]) -> str:
    return " -> ".join(element.name for element in elements)
