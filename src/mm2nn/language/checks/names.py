"""Checks of names."""

import re
from collections.abc import Iterator

from pyecore.ecore import EObject

from mm2nn.core.predictor import STATUS, Metric
from mm2nn.language.findings import Finding
from mm2nn.language.model import analyses_of, declared_variables, folder, repeats

LONGEST_NAME = 100


def well_formed(root: EObject) -> Iterator[Finding]:
    named = [(element, element.name) for element in (*root.processes, *declared_variables(root))]
    equipment = [part for machine in root.machines for part in (machine, *machine.sensors, *machine.operations)]
    named += [(element, element.name) for element in (*equipment, *root.combinations)]
    for element, name in named + [(analysis, analysis.alias) for analysis in root.analyses if analysis.alias]:
        if len(name) > LONGEST_NAME or not re.fullmatch(r"[^\W\d]\w*", name):
            message = f'a name is up to {LONGEST_NAME} letters, digits and "_", and starts with no digit'
            yield Finding(element, "bad-name", f'"{name[:LONGEST_NAME]}" can\'t be used: {message}', "alias")


def unique(root: EObject) -> Iterator[Finding]:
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
            yield Finding(element, "duplicate-name", message if element.name else unnamed)


def clear_of_outputs(root: EObject) -> Iterator[Finding]:
    metrics = [Metric(analysis.metric.name, "") for analysis in analyses_of(root, "Predict") if analysis.metric]
    outputs = {STATUS, *(name for metric in metrics for name in (metric.predicted, *metric.bounds))}
    for variable in declared_variables(root):
        if (name := variable.name) in outputs:
            example = f'{variable.eClass.name.lower()} plant_{name} from "{variable.column or name}"'
            message = f'"{name}" is the name of an output of scoring; rename the variable'
            yield Finding(variable, "reserved-name", message if variable.formula else f"{message}, as in: {example}")


def one_folder_each(root: EObject) -> Iterator[Finding]:
    analyses = [analysis for analysis in root.analyses if folder(analysis)]
    for analysis, earlier in repeats(analyses, lambda analysis: folder(analysis).casefold()):
        message = f'an earlier statement writes to the folder "{folder(earlier)}" too; name this one with "as NAME"'
        yield Finding(analysis, "duplicate-folder", message, "alias")
