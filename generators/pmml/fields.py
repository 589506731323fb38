"""Data fields, derived fields and their expressions, under names that are unique in the document."""

import json
from collections.abc import Mapping

from mm2nn.common.errors import InputError
from mm2nn.formats.pmml.dialect import DATA_TYPES, EXTENDER
from mm2nn.generators.pmml.markup import BREAKS_CDATA, element, leaf
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, claim_name, type_of
from mm2nn.ir.functions import FUNCTIONS, Type, expand, spellings
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Define, Field

_SPELLINGS = spellings("pmml")
_ORDERINGS = {"lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"}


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


def typed(of: Type) -> dict[str, str]:
    return {"optype": "continuous" if of == "number" else "categorical", "dataType": DATA_TYPES[of]}


def extensions(facts: Mapping[str, object]) -> str:
    """What PMML has no place for."""
    return "\n".join(
        element("Extension", extender=EXTENDER, name=name, value=value if isinstance(value, str) else json.dumps(value))
        for name, value in facts.items()
        if value
    )


def data_field(field: Field) -> str:
    return element(
        "DataField",
        extensions({"name": field.name, "unit": field.unit, "position": field.position, "optional": field.optional}),
        *(element("Value", value=marker, property="missing") for marker in (*field.missing, "")),
        name=field.column,
        **typed(field.type),
    )


def derived_field(step: Define, symbols: Symbols) -> str:
    content = printed(step.expression, symbols)
    return element("DerivedField", content, name=symbols.names[step.name], **typed(symbols.types[step.name]))


def printed(expression: Expression, symbols: Symbols) -> str:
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
            parts = [printed(argument, symbols) for argument in arguments]
            return expand(_SPELLINGS[function], parts, _apply, _constant)


def _constant(value: str | float) -> str:
    if isinstance(value, str):
        return leaf("Constant", value, dataType="string")
    return leaf("Constant", float(value), dataType="double")


def _apply(function: str, *parts: str) -> str:
    treatment = "asMissing" if function in FUNCTIONS and FUNCTIONS[function].partial else None
    opening = element("Apply", function=function, invalidValueTreatment=treatment).removesuffix("/>")
    return f"{opening}>{''.join(parts)}</Apply>"
