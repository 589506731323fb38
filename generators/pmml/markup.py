"""PMML's elements, fields and expressions as text, which is quicker to build than a tree of 100,000 nodes."""

import json
import re
from collections.abc import Iterable, Mapping
from xml.sax.saxutils import escape

from mm2nn.common.errors import InputError
from mm2nn.formats.pmml.dialect import DATA_TYPES, EXTENDER, NAMESPACE
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, claim_name, type_of
from mm2nn.ir.functions import FUNCTIONS, Type, expand, spellings
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Define, Field

_ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_PLAIN = re.compile(r"[\w .,()+-]{0,500}", re.ASCII)
BREAKS_CDATA = re.compile(r"(\r|(?<=\]\])>)")
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SPELLINGS = spellings("pmml")
_ORDERINGS = {"lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"}


def escape_value(value: str | float) -> str:
    """A text or number as XML. Raises InputError for a character that XML cannot hold."""
    if not isinstance(value, str):
        return repr(float(value)) if isinstance(value, float) else str(value)
    if _ILLEGAL.search(value):
        raise InputError(f"{value!r} holds a control character, which a PMML file cannot; remove it from the data")
    return escape(value, _ENTITIES)


def element(tag: str, /, *children: str, **attributes: str | float | None) -> str:
    """Children are markup already; empty ones, and attributes that are None, are left out."""
    content = "\n".join(filter(None, children))
    return f"{_start_tag(tag, attributes)}>\n{content}\n</{tag}>" if content else f"{_start_tag(tag, attributes)}/>"


def leaf(tag: str, text: str | float, /, **attributes: str | float | None) -> str:
    """pypmml keeps only the last of the pieces in which its parser reads a text; CDATA comes in one piece."""
    content = escape_value(text)
    if isinstance(text, str) and not _PLAIN.fullmatch(text) and not BREAKS_CDATA.search(text):
        content = f"<![CDATA[{text}]]>"
    return f"{_start_tag(tag, attributes)}>{content}</{tag}>"


def document(*children: str) -> bytes:
    """A whole PMML 4.4 file."""
    root = element("PMML", *children, xmlns=NAMESPACE, version="4.4")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'.encode()


def array(numbers: list[float]) -> str:
    """PMML's `Array` of reals."""
    return leaf("Array", " ".join(map(repr, numbers)), type="real", n=len(numbers))


def mining_schema(inputs: Iterable[str], targets: Iterable[str]) -> str:
    """A model's list of the fields that it reads and predicts."""
    return element(
        "MiningSchema",
        *(element("MiningField", name=name) for name in inputs),
        *(element("MiningField", name=name, usageType="target") for name in targets),
    )


def segmentation(method: str, models: Iterable[str]) -> str:
    """Models that all count, combined by this method."""
    segments = (element("Segment", "<True/>", model, id=number) for number, model in enumerate(models, 1))
    return element("Segmentation", *segments, multipleModelMethod=method)


def _start_tag(tag: str, attributes: dict[str, str | float | None]) -> str:
    return f"<{tag}" + "".join(
        f' {key}="{escape_value(value)}"' for key, value in attributes.items() if value is not None
    )


class Symbols:
    """The document's name for each of the program's, and each one's type. Columns have first choice."""

    def __init__(self, predictor: Predictor) -> None:
        program = predictor.program
        self.names = {field.name: field.column for field in program.fields}
        self.taken = set(self.names.values())
        self.outputs = {name: self.claim(name) for name in predictor.outputs}
        self.target = self.claim(predictor.metric.column)
        self.types = program.types()
        for step in program.steps:
            for name in step.gives:
                self.names[name] = self.claim(f"{name}.value" if name in self.outputs else name)

    def claim(self, wanted: str) -> str:
        return claim_name(wanted, self.taken)


def type_attributes(of: Type) -> dict[str, str]:
    """`optype` and `dataType`."""
    return {"optype": "continuous" if of == "number" else "categorical", "dataType": DATA_TYPES[of]}


def extensions(facts: Mapping[str, object]) -> str:
    """What PMML has no place for."""
    return "\n".join(
        element("Extension", extender=EXTENDER, name=name, value=value if isinstance(value, str) else json.dumps(value))
        for name, value in facts.items()
        if value
    )


def data_field(field: Field) -> str:
    """An input's entry in the data dictionary."""
    return element(
        "DataField",
        extensions({"name": field.name, "unit": field.unit, "position": field.position, "optional": field.optional}),
        *(element("Value", value=marker, property="missing") for marker in (*field.missing, "")),
        name=field.column,
        **type_attributes(field.type),
    )


def derived_field(step: Define, symbols: Symbols) -> str:
    """A step as a `DerivedField`."""
    content = print_expression(step.expression, symbols)
    return element("DerivedField", content, name=symbols.names[step.name], **type_attributes(symbols.types[step.name]))


def print_expression(expression: Expression, symbols: Symbols) -> str:
    """An expression as `Apply`, `FieldRef` and `Constant` elements."""
    match expression:
        case Reference(name):
            return element("FieldRef", field=symbols.names[name])
        case Constant(""):  # pypmml takes an empty constant for a gap
            return _apply("trimBlanks", _constant(" "))
        case Constant(str(text)) if len(text) > 1 and BREAKS_CDATA.search(text):
            return _apply("concat", *map(_constant, filter(None, BREAKS_CDATA.split(text))))
        case Constant(value):
            return _constant(value)
        case Call(function, arguments):
            if function in _ORDERINGS and type_of(arguments[0], symbols.types) != "number":
                raise InputError("PMML can compare texts only with == and !=, not with < or >")
            parts = [print_expression(argument, symbols) for argument in arguments]
            return expand(_SPELLINGS[function], parts, _apply, _constant)


def _constant(value: str | float) -> str:
    if isinstance(value, str):
        return leaf("Constant", value, dataType="string")
    return leaf("Constant", float(value), dataType="double")


def _apply(function: str, *parts: str) -> str:
    treatment = "asMissing" if function in FUNCTIONS and FUNCTIONS[function].partial else None
    opening = element("Apply", function=function, invalidValueTreatment=treatment).removesuffix("/>")
    return f"{opening}>{''.join(parts)}</Apply>"
