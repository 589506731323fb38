"""What a summary keeps of its model file, so that the result can be placed without that file."""

from mm2nn.analyses.registry import analysis_of
from mm2nn.common.units import plain_spelling
from mm2nn.language import CheckedModel, folder
from mm2nn.language.model import data_block, is_number, machine_of, process_of
from mm2nn.language.statement import statement_of, variables_read
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.results.summary import MachineSpec, OperationSpec, SensorSpec, StatementContext
from mm2nn.signals.fingerprints import of_recording


def statement_context(model: CheckedModel, analysis: mfg.Analysis) -> StatementContext:
    """The `context` of summary.json."""
    kind, block = analysis.eClass.name.lower(), data_block(analysis)
    target = getattr(analysis, "metric", None) or getattr(analysis, "signal", None)
    if given := statement_of(analysis).inputs:
        inputs = given(analysis)
    else:
        inputs = [variable for variable in variables_read(analysis) if not isinstance(variable, mfg.Metric)]
    used = [*filter(None, [target]), *inputs]
    process = process_of(used[0]) if used else model.root.processes[0]
    machine = machine_of(process)
    dataset = model.datasets.get(folder(analysis)) if analysis_of(analysis).outlines_recording else None
    return StatementContext(
        analysis=kind,
        statement=model.texts.get(analysis) or f"{kind} {folder(analysis)}",
        target=target.name if target else folder(analysis),
        target_unit=(target and target.unit) or None,
        inputs={variable.name: variable.unit or None for variable in inputs},
        rate=block.rateHertz if block else None,
        recording=of_recording(dataset.table.filter(sorted({one.name for one in used}))) if dataset else {},
        process=process.name,
        machine=machine_spec(machine) if machine else None,
        combinations=capability_rules(model.root),
    )


def capability_rules(root: mfg.ManufacturingModel) -> list[tuple[str, list[str]]]:
    """Each capability that a model file combines, with those that together give it."""
    return [(one.name.lower(), _words(one.parts)) for one in root.combinations]


def machine_spec(machine: mfg.Machine) -> MachineSpec:
    """A machine of a model file, with one spelling for each word and value."""
    return MachineSpec(
        name=machine.name,
        kind=machine.kind.lower() if machine.kind else None,
        capabilities=_words(machine.capabilities),
        sensors={
            sensor.name: SensorSpec(
                kind=(sensor.kind or sensor.name).lower(), measures=[one.name for one in sensor.variables]
            )
            for sensor in machine.sensors
        },
        operations={
            operation.name: OperationSpec(
                needs=_words(operation.needs),
                settings={one.name: (_value(one.value), plain_spelling(one.unit)) for one in operation.settings},
            )
            for operation in machine.operations
        },
    )


def _words(names: list[str]) -> list[str]:
    return sorted({name.lower() for name in names})


def _value(text: str) -> str:
    """One spelling for the like of 250 and 250.0."""
    return f"{float(text):.15g}" if is_number(text) else text
