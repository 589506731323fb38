"""Machines, with their capabilities, sensors and operations."""

from collections.abc import Iterator, Mapping
from typing import Any

from pyecore.ecore import EObject

from mm2nn.language.builder import Builder, text_of, unit_of
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import MFG
from mm2nn.language.precedence import rule


def build_machine(builder: Builder, node: Any, processes: Mapping[str, EObject]) -> EObject:
    machine = builder.at(node.name, MFG.Machine(name=node.name.text, kind=node.kind and node.kind.text))
    for member in node.members:
        match rule(member):
            case "Runs":
                found = [builder.find(name, processes, "process") for name in member.processes]
                machine.processes.extend(list(filter(None, found)))
            case "Can":
                machine.capabilities.extend([name.text for name in member.capabilities])
            case "Sensor":
                sensor = MFG.Sensor(name=member.name.text, kind=member.kind and member.kind.text)
                sensor.variables.extend([one for name in member.variables if (one := builder.variable(name))])
                machine.sensors.append(builder.at(member.name, sensor))
            case _:
                machine.operations.append(_operation(builder, member))
    return machine


def build_combination(builder: Builder, node: Any) -> EObject:
    return builder.at(node.name, MFG.Combination(name=node.name.text, parts=[part.text for part in node.parts]))


def machine_of(process: EObject) -> EObject | None:
    return next(iter(_running(process)), None)


def one_for_each_process(root: EObject) -> Iterator[ModelFault]:
    for process in root.processes:
        if len(running := _running(process)) > 1:
            message = f'"{running[0].name}" runs {process.name} too; give each machine its own process with `runs`'
            yield ModelFault(running[1], "ambiguous-machine", message)


def _running(process: EObject) -> list[EObject]:
    return [machine for machine in process.eRoot().machines if not machine.processes or process in machine.processes]


def _operation(builder: Builder, node: Any) -> EObject:
    operation = builder.at(node.name, MFG.MachineOperation(name=node.name.text))
    for member in node.members:
        if rule(member) == "Needs":
            operation.needs.extend([name.text for name in member.capabilities])
        else:
            unit = unit_of(member.unit) if member.unit else ""
            setting = MFG.Setting(name=member.name.text, value=text_of(member.value), unit=unit)
            operation.settings.append(builder.at(member.name, setting))
    return operation
