"""Fields take on the training table's own headings and units, so that an export reads that table as it is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mm2nn.common.unit_spellings import literal_reading
from mm2nn.common.units import parse_unit
from mm2nn.data.conversion import Conversion, as_trained, conversion
from mm2nn.data.headers import name_key
from mm2nn.data.sheet import Sheet
from mm2nn.data.stated_units import split_heading, stated_units
from mm2nn.ir.expressions import Reference, call, claim_name
from mm2nn.ir.program import Define, Field, Program


def as_stated(fields: Sequence[Field], sheet: Sheet) -> tuple[dict[str, Field], list[str]]:
    """The fields by name, and notes on headings whose remark might have been meant as a unit."""
    stated = stated_units(fields, sheet.names, sheet.units, sheet.places, "", in_training=True)

    def adopted(field: Field) -> Field:
        change = stated.conversions.get(field.name)
        if change and change.changes and not field.unit:
            return field  # its unit is that of the heading in the model, which must therefore stay
        unit = change.unit if change and _says_more(change, field.unit) else field.unit
        return replace(field, unit=unit, column=_heading(field, sheet))

    return {field.name: adopted(field) for field in fields}, stated.notes


def _says_more(change: Conversion, declared: str) -> bool:
    """As `wt%` does beside `%`: a file to score in `vol%` is then refused."""
    if change.changes or not declared:
        return True
    return literal_reading(change.unit) != literal_reading(declared) and bool(parse_unit(change.unit).basis)


def converting(variables: Program, read: Mapping[str, Field]) -> tuple[Program, tuple[str, ...]]:
    """A variable that was read in another unit is derived from a new field, in the same place. Notes say so."""
    taken = {field.name for field in variables.fields} | {name for step in variables.steps for name in step.gives}
    fields, steps, notes = list[Field](), list[Define](), list[str]()
    for wanted in variables.fields:
        field = read.get(wanted.name, wanted)
        if (change := conversion(field.unit, as_trained(wanted.unit, field.unit))) and change.changes:
            suffix = re.sub(r"\W+", "_", field.unit.replace("%", "percent")).strip("_")
            field = replace(field, name=claim_name(f"{wanted.name}_in_{suffix}", taken))
            scaled = call("*", Reference(field.name), change.factor)
            steps.append(Define(wanted.name, call("+", scaled, change.shift) if change.shift else scaled))
            notes.append(f'{wanted.name} is converted to {wanted.unit} from the {field.unit} of "{field.column}".')
        fields.append(field)
    return Program(tuple(fields), (*steps, *variables.steps)), tuple(notes)


def _heading(field: Field, sheet: Sheet) -> str:
    if field.position or field.column not in sheet.places:
        return field.column
    heading = sheet.names[sheet.places[field.column]].strip()
    same_unit = split_heading(heading)[1] == split_heading(field.column)[1]  # mW is not MW
    return field.column if name_key(heading) == name_key(field.column) and same_unit else heading
