"""Checks of names."""

import re
from collections.abc import Iterator, Set

from pyecore.ecore import EObject

from mm2nn.ir.predictor import STATUS
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import declared_variables, folder, repeats

LONGEST_NAME = 100


def well_formed(root: EObject) -> Iterator[ModelFault]:
    named = [(element, element.name) for element in (*root.processes, *declared_variables(root))]
    equipment = [part for machine in root.machines for part in (machine, *machine.sensors, *machine.operations)]
    named += [(element, element.name) for element in (*equipment, *root.combinations)]
    for element, name in named + [(analysis, analysis.alias) for analysis in root.analyses if analysis.alias]:
        if len(name) > LONGEST_NAME or not re.fullmatch(r"[^\W\d]\w*", name):
            message = f'a name is up to {LONGEST_NAME} letters, digits and "_", and starts with no digit'
            yield ModelFault(element, "bad-name", f'"{name[:LONGEST_NAME]}" can\'t be used: {message}', "alias")


def unique(root: EObject) -> Iterator[ModelFault]:
    scopes = [("process", root.processes), ("variable", declared_variables(root)), ("data block", root.dataBlocks)]
    for process in root.processes:
        scopes += [("piece of equipment", process.equipment), ("resource", process.resources)]
    scopes.append(("machine", root.machines))
    for machine in root.machines:
        scopes += [("sensor", machine.sensors), ("operation", machine.operations)]
        scopes += [("setting", operation.settings) for operation in machine.operations]
    for what, elements in scopes:
        for element, _ in repeats(elements, lambda element: element.name):
            message = f'another {what} is called "{element.name}" too; rename one'
            unnamed = 'only one data block can be unnamed; name this one, as in: data lab "lab.csv"'
            yield ModelFault(element, "duplicate-name", message if element.name else unnamed)


def clear_of_outputs(root: EObject) -> Iterator[ModelFault]:
    return named_like_outputs(root, {STATUS})


def named_like_outputs(root: EObject, outputs: Set[str]) -> Iterator[ModelFault]:
    """The variables that have one of these names, which scoring writes."""
    for variable in declared_variables(root):
        if (name := variable.name) in outputs:
            example = f'{variable.eClass.name.lower()} plant_{name} from "{variable.column or name}"'
            message = f'"{name}" is the name of an output of scoring; rename the variable'
            yield ModelFault(variable, "reserved-name", message if variable.formula else f"{message}, as in: {example}")


def one_folder_each(root: EObject) -> Iterator[ModelFault]:
    analyses = [analysis for analysis in root.analyses if folder(analysis)]
    for analysis, earlier in repeats(analyses, lambda analysis: folder(analysis).casefold()):
        message = f'an earlier statement writes to the folder "{folder(earlier)}" too; name this one with "as NAME"'
        yield ModelFault(analysis, "duplicate-folder", message, "alias")
