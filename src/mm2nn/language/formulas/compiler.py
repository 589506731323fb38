"""Compiles every expression of a model once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

from mm2nn.common.errors import did_you_mean
from mm2nn.common.units import UnitError, factor
from mm2nn.data.times import IF_DATES
from mm2nn.ir.columns import level_key
from mm2nn.ir.expressions import Constant, Expression, Reference, as_level, call
from mm2nn.ir.program import Kind, column_stem
from mm2nn.language.findings import ModelFault
from mm2nn.language.formulas.arithmetic import ARITHMETIC
from mm2nn.language.formulas.times import (
    COMPARISON_OF,
    OF_A_TIME,
    OF_HISTORY,
    compare_with_dates,
    is_date,
    is_plain_date,
)
from mm2nn.language.formulas.values import (
    FormulaError,
    Value,
    align_units,
    bare_number,
    convert_to,
    finite,
    in_unit,
    plain,
)
from mm2nn.language.model import ColumnKey, column_in_words, column_of, derivations, readers, sort_topologically
from mm2nn.metamodels import contents
from mm2nn.metamodels import manufacturing as mfg

_EQUALITIES = ("==", "!=", "in")
_ARGUMENTS: dict[str, tuple[int, float]] = {
    **{name: (least, most) for name, (_, least, most) in ARITHMETIC.items()},
    **dict.fromkeys(COMPARISON_OF, (2, 2)),
    **dict.fromkeys(["and", "or", "in"], (2, math.inf)),
    **dict.fromkeys(["not", "missing", "column"], (1, 1)),
    "if": (2, 3),
    **dict.fromkeys(OF_HISTORY, (2, 2)),
    **dict.fromkeys(OF_A_TIME, (1, 1)),
    "time": (0, 0),
    "yield": (0, 0),
}
# Every function that a model file can call, for the editors and their grammars.
FUNCTION_NAMES = sorted(
    name for name in _ARGUMENTS if name.isalnum() and name not in ("and", "or", "not", "in", "time", "yield")
)
YIELD = "row.yield"  # the share of parts that are in spec, which `optimize` works out


@dataclass
class Compiled:
    """An expression with a fault has no tree."""

    trees: dict[mfg.Expression, Expression] = field(default_factory=dict)
    derived: list[mfg.Variable] = field(default_factory=list)  # each after those that it needs
    names: dict[ColumnKey, str] = field(default_factory=dict)  # of the columns that no variable reads
    kinds: dict[ColumnKey, Kind] = field(default_factory=dict)  # of those whose use tells
    moments: dict[str, ColumnKey | None] = field(default_factory=dict)  # times by their names; None is `time`
    findings: list[ModelFault] = field(default_factory=list)


def compile_model(root: mfg.ManufacturingModel) -> Compiled:
    """The model's expressions as IR, with their type and unit faults."""
    return _Compiler(root).run()


class _Compiler:
    def __init__(self, root: mfg.ManufacturingModel) -> None:
        self.root, self.result = root, Compiled()
        self.readers, self.derivations = readers(root), derivations(root)
        self.taken = {variable.name for variable in self.derivations if isinstance(variable, mfg.Variable)}
        self.formulas: dict[mfg.Variable, Value] = {}

    def run(self) -> Compiled:
        for variable in sort_topologically(self.derivations)[0]:
            if isinstance(variable, mfg.Variable) and variable.formula:
                self.result.derived.append(variable)
                self.keep(variable.formula, self.formula)
        for node in (node for analysis in self.root.analyses for node in contents(analysis)):
            if isinstance(node, mfg.Expression) and not isinstance(node.eContainer(), mfg.Expression):
                is_condition = "condition" in node.eContainmentFeature().name.lower()
                self.keep(node, self.truth if is_condition else lambda node: self.value(node, None))
        for block in self.root.dataBlocks:
            for condition in block.conditions:
                self.keep(condition, self.truth)
            for key in filter(None, (*block.groupBy, block.batch, block.phase)):
                self.keep(key, lambda node: self.key(node, None))
            for key in block.orderBy:
                self.keep(key, lambda node: self.key(node, "number"))
        return self.result

    def keep(self, node: mfg.Expression, compile_: Callable[[mfg.Expression], Value]) -> None:
        if value := self.attempt(node, compile_):
            self.result.trees[node] = value.expression

    def attempt(self, node: mfg.Expression, compile_: Callable[[mfg.Expression], Value]) -> Value | None:
        try:
            return compile_(node)
        except UnitError as error:
            self.result.findings.append(ModelFault(node, "unit-clash", str(error)))
        except FormulaError as refusal:
            if refusal.message:
                self.result.findings.append(ModelFault(node, refusal.check, refusal.message))
        return None

    def each(self, nodes: list[mfg.Expression], compile_: Callable[[mfg.Expression], Value]) -> list[Value]:
        """A fault in one operand hides none in the others."""
        values = [value for node in nodes if (value := self.attempt(node, compile_))]
        if len(values) < len(nodes):
            raise FormulaError
        return values

    def formula(self, node: mfg.Expression) -> Value:
        variable = node.eContainer()
        value = self.formulas[variable] = self.value(node, "category" if variable.category else "number")
        if variable.category:
            if value.type == "number":
                raise FormulaError("type-error", f'"{variable.name}" is a category, but its formula gives a number')
            return value if value.type == "text" else Value(call("if", value.expression, "yes", "no"), "text")
        if value.type == "text":
            raise FormulaError("type-error", f'this formula gives a text; declare "{variable.name}: category"')
        value, declared = _as_number(value), in_unit(Reference(variable.name), variable.unit)
        if not (value.unit and declared.unit):
            return plain(value)
        if factor(value.unit, declared.unit) is None and (value.unit / declared.unit).unknown_words:
            return value  # as in strength [MPa] = 3.4 * hardness, where hardness is in HB
        return Value(convert_to(value, declared))

    def key(self, node: mfg.Expression, kind: Kind | None) -> Value:
        """A column by its heading goes to the reader of the data as it is, whatever it holds."""
        is_heading = isinstance(node, mfg.ColumnReference) and node.position is None
        return self.value(node, None if is_heading else kind)

    def number(self, node: mfg.Expression) -> Value:
        value = self.value(node, "number")
        if value.type == "text":
            raise FormulaError("type-error", f"a number is needed here, but {self.text_in_words(node)}")
        return _as_number(value)

    def text(self, node: mfg.Expression) -> Value:
        value = self.value(node, "category")
        if value.type != "text":
            hint = f'; a level goes in quotes: "{node.value:g}"' if isinstance(node, mfg.Number) else ""
            what = f'"{variable.name}" is' if (variable := self.variable_at(node)) else "this is"
            raise FormulaError("type-error", f"{what} a number, but it stands beside a text or category{hint}")
        return value

    def truth(self, node: mfg.Expression) -> Value:
        value, variable = self.value(node, None), self.variable_at(node)
        if value.type == "truth":
            return value
        if variable and variable.formula and variable not in self.formulas:
            raise FormulaError
        if variable in self.formulas and self.formulas[variable].type == "truth":
            return Value(call("equal", value.expression, "yes" if value.type == "text" else 1), "truth")
        raise FormulaError("type-error", f"a condition such as x > 0 is needed here, but this is a {value.type}")

    def variable_at(self, node: mfg.Expression) -> mfg.Variable | None:
        if isinstance(node, mfg.ColumnReference):
            return self.readers.get(column_of(node))
        return getattr(node, "variable", None)

    def is_text(self, node: mfg.Expression) -> bool:
        if isinstance(node, mfg.Operation):
            return node.operator == "if" and any(map(self.is_text, node.operands[1:]))
        variable = self.variable_at(node)
        return bool(variable.category) if variable else isinstance(node, mfg.Text)

    def text_in_words(self, node: mfg.Expression) -> str:
        return f'"{variable.name}" is a category' if (variable := self.variable_at(node)) else "this is a text"

    def value(self, node: mfg.Expression, wanted: Kind | None) -> Value:
        """`wanted` settles the kind of a column that no variable reads."""
        if variable := self.variable_at(node):
            if variable.category:
                return Value(Reference(variable.name), "text")
            value, formula = in_unit(Reference(variable.name), variable.unit), self.formulas.get(variable)
            return (
                replace(value, temperature="difference") if formula and formula.temperature == "difference" else value
            )
        match node:
            case mfg.Number():
                return (
                    in_unit(Constant(finite(node.value)), node.unit) if node.unit else bare_number(finite(node.value))
                )
            case mfg.Text():
                return Value(Constant(node.value), "text")
            case mfg.ColumnReference():
                return self.column(column_of(node), wanted)
            case mfg.Operation():
                return self.operation(node.operator, list(node.operands), wanted)
        raise FormulaError

    def column(self, column: ColumnKey, wanted: Kind | None) -> Value:
        if column not in self.result.names:
            stem = column_stem(str(column))
            names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
            self.result.names[column] = next(name for name in names if name not in self.taken)
            self.taken.add(self.result.names[column])
        if wanted and self.result.kinds.setdefault(column, wanted) != wanted:
            raise FormulaError("type-error", f"{column_in_words(column)} is used both as a number and as a text")
        return Value(Reference(self.result.names[column]), "text" if wanted == "category" else "number")

    def moment(self, node: mfg.Expression | None, suffix: str = "") -> Expression:
        """A time in seconds: that of the row, or the one in a column."""
        source = node and (self.variable_at(node) or node)
        if isinstance(source, mfg.ColumnReference) or (isinstance(source, mfg.Variable) and not source.formula):
            column: ColumnKey | None = column_of(source)
        elif node is None or getattr(node, "operator", "") == "time":
            column = None
        else:
            raise FormulaError("type-error", 'a time is needed here: write time, or a column such as column("Date")')
        self.result.moments[name := "row.time" if column is None else f"row.time.{column}{suffix}"] = column
        return Reference(name)

    def operation(self, operator: str, operands: list[mfg.Expression], wanted: Kind | None) -> Value:
        _check_call(operator, len(operands))
        if operator in ARITHMETIC:
            return ARITHMETIC[operator][0](*self.each(operands, self.number))
        if operator in OF_HISTORY:
            return OF_HISTORY[operator](*self.each(operands, self.number))
        if operator in OF_A_TIME:
            return Value(OF_A_TIME[operator](self.moment(operands[0])))
        if operator == "yield":
            return in_unit(Reference(YIELD), "1")
        if operator == "time":
            return in_unit(self.moment(None), "s")
        if operator in ("and", "or", "not"):
            return Value(call(operator, *(value.expression for value in self.each(operands, self.truth))), "truth")
        if operator == "missing":
            (value,) = self.each(operands, lambda node: self.value(node, None))
            return Value(call("isMissing", _as_number(value).expression), "truth")
        if operator == "if":
            return self.choice(operands, wanted)
        return self.comparison(operator, operands)

    def choice(self, operands: list[mfg.Expression], wanted: Kind | None) -> Value:
        open_kind = all(isinstance(node, mfg.ColumnReference) and not self.variable_at(node) for node in operands[1:])
        of_texts = wanted == "category" if open_kind else any(map(self.is_text, operands[1:]))
        branch = self.text if of_texts else self.number
        condition, *branches = self.each(
            operands, lambda node: self.truth(node) if node is operands[0] else branch(node)
        )
        terms, like = align_units(branches)
        return replace(like, expression=call("if", condition.expression, *terms))

    def comparison(self, operator: str, operands: list[mfg.Expression]) -> Value:
        if getattr(operands[0], "operator", "") in COMPARISON_OF:
            raise FormulaError("type-error", 'comparisons don\'t chain; join them with "and", as in 0 < x and x < 5')
        if operator == "in" and not all(isinstance(node, (mfg.Number, mfg.Text)) for node in operands[1:]):
            raise FormulaError("type-error", 'the list after "in" holds numbers, or texts in quotes')
        is_mirrored = operator != "in" and isinstance(operands[0], mfg.Text)
        subject, *others = operands[::-1] if is_mirrored else operands
        texts = [node.value for node in others if isinstance(node, mfg.Text)]
        if len(texts) == len(others) and self.is_time(subject, operator, texts):
            return compare_with_dates(self.moment(subject), operator, texts, is_mirrored=is_mirrored)
        if operator in _EQUALITIES and any(map(self.is_text, operands)):
            terms = [_as_level(value.expression) for value in self.each(operands, self.text)]
            if (dates := list(filter(is_plain_date, texts))) and self.may_hold_dates(subject):
                return _as_date_or_level(self.moment(subject, IF_DATES), operator, dates, terms)
        elif operator == "in":
            first, *members = self.each(operands, self.number)
            first = plain(first)
            terms = [first.expression, *(convert_to(member, first) for member in members)]
        else:
            terms, _ = align_units(self.each(operands, self.number))
        return Value(call(COMPARISON_OF.get(operator, "isIn"), *terms), "truth")

    def is_time(self, node: mfg.Expression, operator: str, texts: list[str]) -> bool:
        """Whether comparing it with these texts makes sense only for a time."""
        variable = self.variable_at(node)
        is_number = variable is not None and not variable.category and self.may_hold_dates(node)
        is_no_level = operator not in _EQUALITIES or is_number
        return getattr(node, "operator", "") == "time" or (is_no_level and all(map(is_date, texts)))

    def may_hold_dates(self, node: mfg.Expression) -> bool:
        """A column in a `where`. Elsewhere it would go into the exports, which read no dates."""
        variable, whole = self.variable_at(node), node
        while isinstance(whole.eContainer(), mfg.Expression):
            whole = whole.eContainer()
        is_column = not variable.formula if variable else isinstance(node, mfg.ColumnReference)
        owner = whole.eContainer()
        return is_column and isinstance(owner, mfg.DataBlock | mfg.Analysis) and whole in owner.conditions


def _as_date_or_level(seconds: Expression, operator: str, dates: list[str], levels: list[Expression]) -> Value:
    """Only the data shows whether a column holds times, or names of which some look like dates."""
    on_a_date = compare_with_dates(seconds, "in", dates).expression
    as_level = call("isIn" if operator == "in" else "equal", *levels)
    found = call("if", call("isMissing", seconds), as_level, call("or", on_a_date, as_level))
    return Value(call("not", found) if operator == "!=" else found, "truth")


def _check_call(function: str, given: int) -> None:
    if function == "column":
        raise FormulaError(
            "argument-count", 'column takes one heading in quotes, as in column("Feed"), or one position'
        )
    if function not in _ARGUMENTS:
        hint = '; write "ln" or "log10"' if function == "log" else did_you_mean(function, _ARGUMENTS)
        raise FormulaError("unknown-function", f'no function is called "{function}"{hint}')
    least, most = _ARGUMENTS[function]
    if not least <= given <= most:
        wanted = str(least) if least == most else f"at least {least}" if given < least else f"at most {most}"
        raise FormulaError("argument-count", f"{function} takes {wanted} argument{'s' * (most > 1)}, not {given}")


def _as_number(value: Value) -> Value:
    """Exports are strictly typed, so a truth value can't simply be counted with."""
    if value.type != "truth":
        return value
    return replace(bare_number(1.0), expression=call("if", value.expression, 1, 0))


def _as_level(text: Expression) -> Expression:
    return Constant(level_key(str(text.value))) if isinstance(text, Constant) else as_level(text)
