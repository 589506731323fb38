"""The `optimize` statement."""

import math
from collections.abc import Iterator
from typing import Any

from mm2nn.data.conversion import conversion
from mm2nn.language.builder import Builder, SettingBuilder, text_of
from mm2nn.language.findings import ModelFault
from mm2nn.language.lines import Line, has_yield, is_settable, named_variables
from mm2nn.language.model import is_number, repeats, with_blocks
from mm2nn.language.statement import Statement
from mm2nn.metamodels import contents
from mm2nn.metamodels import manufacturing as mfg


def _add_extreme(builder: Builder, analysis: mfg.Optimize, node: Any) -> None:
    goal = mfg.Goal(text=builder.written(node.quantity), maximize=node.sense.startswith("max"))
    analysis.goals.append(builder.build(goal, node))


def _add_aim(builder: Builder, analysis: mfg.Optimize, node: Any) -> None:
    quantity = builder.reference(node.quantity)
    target = float(_convert_value(builder, quantity.variable, node))
    analysis.goals.append(builder.at(node, mfg.Goal(text=node.quantity.text, quantity=quantity, target=target)))


def _add_limits(builder: Builder, analysis: mfg.Optimize, node: Any) -> None:
    for one in node.conditions:
        analysis.limits.append(builder.at(one, mfg.Limit(text=builder.written(one), condition=builder.expression(one))))


def _add_holds(builder: Builder, analysis: mfg.Optimize, node: Any) -> None:
    for one in node.holds:
        if variable := builder.variable(one.variable, mfg.Parameter):
            hold = mfg.Hold(variable=variable, value=_convert_value(builder, variable, one))
            analysis.holds.append(builder.at(one, hold))


def _set_margin(builder: Builder, analysis: mfg.Optimize, node: Any) -> None:
    analysis.nominal = node.margin == "none"


def _convert_value(builder: Builder, variable: mfg.Variable | None, node: Any) -> str:
    """The node's value, in the unit of the variable."""
    value = text_of(node.value)
    if not (variable and node.unit and is_number(value)):
        return value
    if change := conversion(unit := text_of(node.unit), variable.unit):
        return repr(float(value) * change.factor + change.shift)
    builder.report(node.unit, "unit-clash", f'{unit} can\'t be converted to the unit of "{variable.name}"')
    return value


def _reads(analysis: mfg.Optimize) -> list[mfg.Variable]:
    return with_blocks(Line(analysis, whole=True).behind(named_variables(analysis)))


def _check_goals(analysis: mfg.Optimize) -> Iterator[ModelFault]:
    if not analysis.goals:
        yield ModelFault(analysis, "bad-goal", "optimize needs a goal, such as: minimize energy")
    for goal in analysis.goals:
        variable = goal.quantity.variable if isinstance(goal.quantity, mfg.VariableReference) else None
        if variable and variable.category:
            message = f'"{variable.name}" is a category; write: maximize {variable.name} == "LEVEL"'
            yield ModelFault(goal, "bad-goal", message)
        elif isinstance(goal.quantity, mfg.Text) or not math.isfinite(goal.target or 0):
            yield ModelFault(goal, "bad-goal", "a goal is a finite number, worked out from variables")
    for goal, _ in repeats(analysis.goals, lambda goal: goal.text):
        yield ModelFault(goal, "bad-goal", f'"{goal.text}" is a goal already')
    for element in contents(analysis):
        if isinstance(element, mfg.ColumnReference):
            yield ModelFault(element, "bad-goal", "optimize needs declared variables; declare this column as one")


def _check_holds(analysis: mfg.Optimize) -> Iterator[ModelFault]:
    held = {hold.variable for hold in analysis.holds}
    for hold, _ in repeats(analysis.holds, lambda hold: hold.variable):
        yield ModelFault(hold, "bad-setting", f'"{hold.variable.name}" is held twice')
    for hold in analysis.holds:
        if hold.variable.measured:
            yield ModelFault(hold, "bad-setting", f'"{hold.variable.name}" is measured; limit it with "subject to"')
        elif hold.variable.block:
            yield ModelFault(hold, "bad-setting", f'"{hold.variable.name}" is a block, and no setting')
        elif not hold.variable.category and not (is_number(hold.value) and math.isfinite(float(hold.value))):
            yield ModelFault(hold, "bad-setting", f'"{hold.variable.name}" is a number, not "{hold.value}"')
    variables = _reads(analysis)
    if variables and not any(is_settable(one) and one not in held for one in variables):
        message = "nothing can be moved: give a parameter a range, as in `in 100 .. 900`, or list its levels"
        yield ModelFault(analysis, "nothing-to-move", message)
    elif (
        analysis.goals
        and not has_yield(analysis)
        and not any(isinstance(one, mfg.VariableReference) for one in contents(analysis))
    ):
        yield ModelFault(analysis, "bad-goal", "a goal needs a variable")


_BUILDERS: dict[str, SettingBuilder] = {
    "Extreme": _add_extreme,
    "Aim": _add_aim,
    "Subject": _add_limits,
    "Hold": _add_holds,
    "Margin": _set_margin,
}
STATEMENT = Statement(_reads, (_check_goals, _check_holds), _BUILDERS)
