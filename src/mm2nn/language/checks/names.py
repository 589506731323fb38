"""Checks of names."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import islice

from mm2nn.ir.predictor import STATUS
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import declared_variables, folder, repeats
from mm2nn.metamodels import contents
from mm2nn.metamodels import manufacturing as mfg

LONGEST_NAME = 100


def check_spelling(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """Each name in the model is one that the language could have written, and not too long."""
    for element in islice(contents(root), 1, None):
        name = element.alias if isinstance(element, mfg.Analysis) else getattr(element, "name", None)
        if name is not None and (len(name) > LONGEST_NAME or not re.fullmatch(r"[^\W\d]\w*", name)):
            message = f'a name is up to {LONGEST_NAME} letters, digits and "_", and starts with no digit'
            yield ModelFault(element, "bad-name", f'"{name[:LONGEST_NAME]}" can\'t be used: {message}', "alias")


def check_unique(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """No two things of one kind share a name."""
    scopes: list[tuple[str, Sequence[mfg.Named | mfg.DataBlock]]] = [("process", root.processes)]
    scopes += [("variable", declared_variables(root)), ("data block", root.dataBlocks)]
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


def check_reserved(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """No variable is named like an output that every result has."""
    return check_clear_of(root, {STATUS})


def check_clear_of(root: mfg.ManufacturingModel, outputs: Set[str]) -> Iterator[ModelFault]:
    """No variable has one of these names, which scoring writes."""
    for variable in declared_variables(root):
        if (name := variable.name) in outputs:
            example = f'{variable.eClass.name.lower()} plant_{name} from "{variable.column or name}"'
            message = f'"{name}" is the name of an output of scoring; rename the variable'
            yield ModelFault(variable, "reserved-name", message if variable.formula else f"{message}, as in: {example}")


def check_folders(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """No two analyses write to one folder."""
    analyses = [analysis for analysis in root.analyses if folder(analysis)]
    for analysis, earlier in repeats(analyses, lambda analysis: folder(analysis).casefold()):
        message = f'an earlier statement writes to the folder "{folder(earlier)}" too; name this one with "as NAME"'
        yield ModelFault(analysis, "duplicate-folder", message, "alias")
