"""Makes Ecore elements of the nodes of a parse tree, as the meta-model's annotations direct."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from pyecore.ecore import EObject, EStructuralFeature

from mm2nn.common.errors import Position, did_you_mean
from mm2nn.data.conversion import conversion
from mm2nn.language.findings import ModelFault
from mm2nn.language.precedence import DEEPEST_EXPRESSION, TOO_DEEP, apply_precedence, offset, rule
from mm2nn.language.settings import detail, syntax_by_rule, syntax_of
from mm2nn.language.source import Source
from mm2nn.metamodels import manufacturing as mfg

MOST_SUGGESTIONS = 50  # each one compares a name with all the others
_OF_AN_AMOUNT = ("unit", "word", "percent")  # attributes of a setting's rule that qualify its number

E = TypeVar("E", bound=EObject)
V = TypeVar("V", bound=mfg.Variable)
SettingBuilder: TypeAlias = Callable[["Builder", Any, Any], None]  # takes the element, and the setting's node


def text_of(node: Any) -> str:
    """What a name, a text or a unit says, without its quotes or brackets."""
    if rule(node) == "Unit":
        return " ".join(node.bracketed[1:-1].split())
    if rule(node) == "Text":
        return str(node.quoted[1:-1].replace(node.quoted[0] * 2, node.quoted[0]))
    return node if isinstance(node, str) else str(node.text)


class Builder:
    """Builds one model, and keeps each element's place. An unknown name is a finding, and its link stays empty.

    `custom` has, by grammar rule, a function for each setting that does more than copy its values.
    """

    def __init__(self, source: Source, custom: Mapping[str, SettingBuilder]) -> None:
        self.source, self.custom = source, custom
        self.root = mfg.ManufacturingModel()
        self.places: dict[tuple[EObject, str], Position] = {(self.root, ""): source.position(0)}
        self.findings: list[ModelFault] = []
        self.variables: dict[str, mfg.Variable] = {}
        self.deferred: list[Callable[[], None]] = []  # what has to wait until all variables are declared

    def at(self, node: Any, element: E, clause: str = "") -> E:
        """Notes where an element, or one of its clauses, stands."""
        self.places[element, clause] = self.source.position(offset(node))
        return element

    def report(self, node: Any, check: str, message: str) -> None:
        """Notes a fault at this node."""
        clause = str(offset(node))
        self.findings.append(ModelFault(self.at(node, self.root, clause), check, message, clause))

    def build(self, element: E, node: Any) -> E:
        """Gives an element the attributes of its node, except those that it has already, and then its settings."""
        self.at(next(filter(None, (getattr(node, key, None) for key in ("path", "metric", "name"))), node), element)
        members = []
        for name, attribute in node._tx_attrs.items():
            feature, given = element.eClass.findEStructuralFeature(name), getattr(node, name)
            if attribute.mult == "0..*":
                members += given
            elif feature and given and not element.eIsSet(feature):
                self._set(element, feature, given, node)
                if hasattr(given, "_tx_position"):
                    self.at(given, element, syntax_of(feature)[0].clause)
        clauses = set[str]()
        for member in members:
            syntax = syntax_by_rule()[rule(member)]
            if syntax.clause in clauses and not syntax.is_repeatable:
                self.report(member, "conflicting-clauses", f'"{syntax.clause}" is given twice; keep one')
            elif syntax.feature and not isinstance(element, syntax.eclass.python_class):
                owner = "signal or a flow" if syntax.eclass is mfg.Delayed.eClass else syntax.eclass.name.lower()
                self.report(member, "conflicting-clauses", f'only a {owner} takes "{syntax.name}"')
            else:
                clauses.add(syntax.clause)
                self.at(member, element, syntax.clause)
                self.custom.get(syntax.rule, Builder.apply)(self, element, member)
        return element

    def apply(self, element: EObject, node: Any, feature_name: str = "") -> None:
        """Copies a plain setting to the feature that is annotated with its rule, or to another."""
        syntax = syntax_by_rule()[rule(node)]
        assert syntax.feature
        if part := syntax.part_class:
            self._set(element, syntax.feature, self.build(part.python_class(), node), node)
            return
        first, *others = (name for name in node._tx_attrs if name not in _OF_AN_AMOUNT)
        for name, target in [(first, feature_name or syntax.feature.name), *zip(others, others, strict=True)]:
            feature = element.eClass.findEStructuralFeature(target)
            assert feature, f"{syntax.rule}.{name} of the grammar is no feature of {element.eClass.name}"
            self._set(element, feature, getattr(node, name), node)

    def _set(self, element: EObject, feature: EStructuralFeature, given: Any, node: Any) -> None:
        for one in filter(None, given if isinstance(given, list) else [given]):
            if (value := self._convert(one, feature, node)) is None:
                continue
            if not feature.many:
                element.eSet(feature, value)
                continue
            element.eGet(feature).append(value)
            if isinstance(value, mfg.Variable):
                self.at(one, element, f"{feature.name} {value.name}")

    def _convert(self, given: Any, feature: EStructuralFeature, node: Any) -> object:
        wanted = feature.eType.python_class if feature.is_reference else feature.eType.eType
        if isinstance(given, EObject):
            return given
        if wanted is bool:
            return True
        if wanted is float and (unit := detail(feature, "unit")):
            return self.convert_amount(given, node, unit)
        if wanted is float and getattr(node, "percent", False):
            return float(given) / 100
        if not feature.is_reference:
            return wanted(text_of(given))
        if issubclass(wanted, mfg.Expression):
            return self.column(given) if wanted is mfg.ColumnReference else self.expression(given)
        if issubclass(wanted, mfg.Variable):
            return self.variable(given, wanted)
        return self.process(given) if wanted is mfg.ManufacturingProcess else self._data_block(given)

    def convert_amount(self, digits: str, node: Any, wanted: str) -> float | None:
        """The number in the wanted unit, from the `unit` or `word` of its node."""
        unit = text_of(getattr(node, "unit", None) or getattr(node, "word", None) or wanted)
        if change := conversion(unit, wanted):
            return float(digits) * change.factor
        self.report(node, "bad-setting", f'"{unit}" can\'t be converted to {wanted}')
        return None

    def variable(self, name: Any, kind: type[V]) -> V | None:
        """The variable of this name, if it is of this class."""
        found, wanted = self.variables.get(name.text), kind.eClass.name.lower()
        if isinstance(found, kind):
            return found
        if found:
            message = f'"{name.text}" is a {found.eClass.name.lower()}; a {wanted} is needed here'
            self.report(name, "wrong-kind", message)
            return None
        return self._find(name, {key: one for key, one in self.variables.items() if isinstance(one, kind)}, wanted)

    def process(self, name: Any) -> mfg.ManufacturingProcess | None:
        """The process of this name."""
        return self._find(name, {one.name: one for one in reversed(self.root.processes)}, "process")

    def _data_block(self, name: Any) -> mfg.DataBlock | None:
        return self._find(name, {one.name: one for one in self.root.dataBlocks if one.name}, "data block")

    def _find(self, name: Any, known: Mapping[str, E], what: str) -> E | None:
        if name.text not in known:
            hint = did_you_mean(name.text, known) if len(self.findings) < MOST_SUGGESTIONS else ""
            if groups := [key for key, one in known.items() if isinstance(one, mfg.Variable) and one.spans]:
                advice = f'To name one column of "{groups[0]}", give it a line of its own, or write column("HEADING")'
                hint = f"{hint or '.'} {advice}"
            self.report(name, "unknown-name", f'no {what} is called "{name.text}"{hint}')
        return known.get(name.text)

    def written(self, node: Any) -> str:
        """The node's text, on one line."""
        return " ".join(self.source.text[node._tx_position : node._tx_position_end].split())

    def column(self, node: Any) -> mfg.ColumnReference:
        """The column that a text names by its heading, or a whole number by its position."""
        heading = getattr(node, "heading", None) or node
        if rule(heading) == "Text":
            return self.at(node, mfg.ColumnReference(column=text_of(heading)))
        return self.at(
            node, mfg.ColumnReference(position=int(node.position if rule(node) == "Column" else node.digits))
        )

    def key(self, node: Any) -> mfg.Expression:
        """As `expression`, but a lone text or whole number is a column."""
        tree = apply_precedence(node, self.source)
        return self.column(tree) if _is_column(tree) else self._expression(tree)

    def expression(self, node: Any) -> mfg.Expression:
        """The tree of an expression's flat node."""
        return self._expression(apply_precedence(node, self.source))

    def _expression(self, node: Any, depth: int = 0) -> mfg.Expression:
        if depth > DEEPEST_EXPRESSION:
            raise self.source.refusal(offset(node), TOO_DEEP, "too-large")
        match rule(node):
            case "Number":
                return self.at(node, mfg.Number(value=float(node.digits), unit=text_of(node.unit or node.word or "")))
            case "Text":
                return self.at(node, mfg.Text(value=text_of(node)))
            case "Name" if node.text == "pi" and "pi" not in self.variables:
                return self.at(node, mfg.Number(value=math.pi))
            case "Name" if node.text in ("time", "yield") and node.text not in self.variables:
                return self.at(node, mfg.Operation(operator=node.text))
            case "Name":
                return self.reference(node)
        if node.operator == "column" and len(node.operands) == 1 and _is_column(node.operands[0]):
            return self.column(node.operands[0])
        operands = [self._expression(operand, depth + 1) for operand in node.operands]
        if node.operator == "-" and len(operands) == 1 and isinstance(operands[0], mfg.Number):
            operands[0].value = -operands[0].value
            return self.at(node, operands[0])
        return self.at(node, mfg.Operation(operator=node.operator, operands=operands))

    def reference(self, name: Any) -> mfg.VariableReference:
        """A variable's name as an expression."""
        reference = self.at(name, mfg.VariableReference())
        reference.eSet("variable", self.variable(name, mfg.Variable))
        return reference


def _is_column(node: Any) -> bool:
    is_position = rule(node) == "Number" and node.digits.isdigit() and len(node.digits) < 10 and not node.unit
    return bool(is_position) or rule(node) == "Text"
