"""Derived fields and their expressions."""

from mm2nn.core.expressions import Call, Constant, Expression, Reference
from mm2nn.core.functions import FUNCTIONS
from mm2nn.scoring.pmml.dialect import DATA_TYPES, EXPRESSIONS, OUTER_SPACES
from mm2nn.scoring.pmml.markup import Element, as_number, attribute, child, children, fault, tag
from mm2nn.scoring.pmml.scope import Scope


def derive(field: Element, scope: Scope) -> str:
    """The step that holds the value of a derived field or a transformed output."""
    return as_declared(field, scope.define(field, _expression(child(field, EXPRESSIONS), scope)), scope)


def as_declared(field: Element, step: str, scope: Scope) -> str:
    declared, found = attribute(field, "dataType"), DATA_TYPES[scope.types[step]]
    if declared != found:
        raise fault(field, f"turning a {found} into a {declared} is not supported")
    return step


def _expression(element: Element, scope: Scope) -> Expression:
    match tag(element):
        case "FieldRef":
            return Reference(scope.find(element, attribute(element, "field")))
        case "Constant":
            text = element.text or ""
            return Constant(text if attribute(element, "dataType") == "string" else as_number(element, text))
    function, parts = attribute(element, "function"), children(element, EXPRESSIONS)
    if function == "trimBlanks" and len(parts) == 1 and _blanks_outer_spaces(parts[0]):
        parts = children(parts[0], EXPRESSIONS)[:1]
    if function not in FUNCTIONS or function == "likeliest":
        raise fault(element, f'the function "{function}" is not supported')
    match Call(function, tuple(_expression(part, scope) for part in parts)):
        case Call("trimBlanks", (Constant(str(text)),)):
            return Constant(text.strip())
        case Call("concat", (_, *_) as pieces) if len(texts := _constant_texts(pieces)) == len(pieces):
            return Constant("".join(texts))
        case applied:
            return applied


def _constant_texts(pieces: tuple[Expression, ...]) -> list[str]:
    return [each.value for each in pieces if isinstance(each, Constant) and isinstance(each.value, str)]


def _blanks_outer_spaces(element: Element) -> bool:
    """Whether this only helps Java's `trimBlanks` to do what ours does alone."""
    texts = [part.text for part in children(element, EXPRESSIONS)]
    return element.get("function") == "replace" and texts[1:] == [OUTER_SPACES, " "]
