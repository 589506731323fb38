"""The `optimize` statement."""

import math
from collections.abc import Iterator
from typing import Any

from pyecore.ecore import EObject

from mm2nn.data.stated_units import conversion
from mm2nn.language.builder import Builder, text_of, unit_of
from mm2nn.language.findings import ModelFault
from mm2nn.language.lines import Line, is_settable
from mm2nn.language.model import MFG, analyses_of, is_number, readers, repeats, uses
from mm2nn.language.statement import Statement
from mm2nn.metamodels import contents

MOST_GOALS, MOST_LIMITS, MOST_EXPERIMENTS = 4, 20, 500


def build(builder: Builder, node: Any) -> EObject:
    analysis = builder.at(node, MFG.Optimize(alias="optimum"))
    for clause, part in builder.settings(analysis, node):
        match clause:
            case "extreme":
                goal = MFG.Goal(text=builder.written(part.quantity), quantity=builder.expression(part.quantity))
                goal.maximize = part.sense.startswith("max")
                analysis.goals.append(builder.at(part, goal))
            case "aim":
                variable = builder.variable(part.quantity)
                quantity = builder.at(part.quantity, MFG.VariableReference(variable=variable))
                target = float(_in_unit_of(builder, variable, part.value, part))
                analysis.goals.append(
                    builder.at(part, MFG.Goal(text=part.quantity.text, quantity=quantity, target=target))
                )
            case "subject":
                for one in part.conditions:
                    analysis.limits.append(
                        builder.at(one, MFG.Limit(text=builder.written(one), condition=builder.expression(one)))
                    )
            case "hold":
                for one in part.holds:
                    if variable := builder.variable(one.variable, "Parameter"):
                        value = _in_unit_of(builder, variable, text_of(one.value), one)
                        analysis.holds.append(builder.at(one, MFG.Hold(variable=variable, value=value)))
            case "margin":
                analysis.nominal = part.margin == "none"
            case "experiments":
                analysis.experiments = int(part.count)
    return analysis


def _in_unit_of(builder: Builder, variable: EObject | None, value: str, node: Any) -> str:
    if not (variable and node.unit and is_number(value)):
        return value
    if change := conversion(unit_of(node.unit), variable.unit):
        return repr(float(value) * change.factor + change.shift)
    builder.report(
        node.unit, "unit-clash", f'{unit_of(node.unit)} can\'t be converted to the unit of "{variable.name}"'
    )
    return value


def named(analysis: EObject) -> list[EObject]:
    """The variables in its goals and limits."""
    expressions = [*(goal.quantity for goal in analysis.goals), *(limit.condition for limit in analysis.limits)]
    reader_of = readers(analysis.eRoot())
    used = (one for expression in expressions for one in uses(expression, reader_of))
    return list(dict.fromkeys(one for one in used if isinstance(one, EObject)))


def reads(analysis: EObject) -> list[EObject]:
    return Line(analysis, whole=True).behind(named(analysis))


def goals(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Optimize"):
        if not 1 <= len(analysis.goals) <= MOST_GOALS:
            yield ModelFault(analysis, "bad-goal", f"optimize takes 1 to {MOST_GOALS} goals, such as: minimize energy")
        if len(analysis.limits) > MOST_LIMITS or (analysis.experiments or 0) > MOST_EXPERIMENTS:
            message = f"optimize takes at most {MOST_LIMITS} constraints and {MOST_EXPERIMENTS} experiments"
            yield ModelFault(analysis, "too-large", message)
        for goal in analysis.goals:
            variable = getattr(goal.quantity, "variable", None)
            if variable and variable.category:
                message = f'"{variable.name}" is a category; write: maximize {variable.name} == "LEVEL"'
                yield ModelFault(goal, "bad-goal", message)
            elif isinstance(goal.quantity, MFG.Text) or not math.isfinite(goal.target or 0):
                yield ModelFault(goal, "bad-goal", "a goal is a finite number, worked out from variables")
        for goal, _ in repeats(analysis.goals, lambda goal: goal.text):
            yield ModelFault(goal, "bad-goal", f'"{goal.text}" is a goal already')
        for element in contents(analysis):
            if isinstance(element, MFG.ColumnReference):
                yield ModelFault(element, "bad-goal", "optimize needs declared variables; declare this column as one")


def settings(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Optimize"):
        held = {hold.variable for hold in analysis.holds}
        for hold, _ in repeats(analysis.holds, lambda hold: hold.variable):
            yield ModelFault(hold, "bad-setting", f'"{hold.variable.name}" is held twice')
        for hold in analysis.holds:
            if hold.variable.measured:
                yield ModelFault(hold, "bad-setting", f'"{hold.variable.name}" is measured; limit it with "subject to"')
            elif not hold.variable.category and not (is_number(hold.value) and math.isfinite(float(hold.value))):
                yield ModelFault(hold, "bad-setting", f'"{hold.variable.name}" is a number, not "{hold.value}"')
        variables = reads(analysis)
        if variables and not any(is_settable(one) and one not in held for one in variables):
            message = "nothing can be moved: give a parameter a range, as in `in 100 .. 900`, or list its levels"
            yield ModelFault(analysis, "nothing-to-move", message)
        elif analysis.goals and not any(isinstance(one, MFG.VariableReference) for one in contents(analysis)):
            yield ModelFault(analysis, "bad-goal", "a goal needs a variable")


STATEMENT = Statement(build, reads, (goals, settings))
