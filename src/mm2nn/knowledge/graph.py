"""A result as statements of the ontology."""

import json
from collections.abc import Iterator, Mapping

from pyoxigraph import Literal, NamedNode, Quad

from mm2nn.knowledge.capabilities import capability, declared, rules
from mm2nn.knowledge.context import stated_in
from mm2nn.knowledge.entry import Entry
from mm2nn.knowledge.records import as_record
from mm2nn.knowledge.vocabulary import about, model_iri, term, thing_iri
from mm2nn.results.summary import MachineSpec, Summary


def statements(entry: Entry, summary: Summary, files: Mapping[str, str]) -> Iterator[Quad]:
    """`files` has the hash of each file, by name."""
    facts, context, id = stated_in(summary), entry.context, entry.id
    processes = [thing("process", facts.process)] if facts.process else []
    for process in processes:
        yield from about(process, "mm:Process", {"rdfs:label": facts.process})
    yield from rules(facts.combinations)
    units = {context.target: context.target_unit, **context.inputs}
    variables = {name: thing("variable", name, unit or "") for name, unit in units.items()}
    for name, variable in variables.items():
        yield from about(variable, "mm:Variable", {"rdfs:label": name, "mm:unit": units[name]})
    sensors = []
    if machine := facts.machine:
        yield from about_machine(machine, processes, variables)
        processes += [_operation(machine, name) for name in machine.operations]
        measuring = [name for name, sensor in machine.sensors.items() if variables.keys() & sensor.measures]
        sensors = [thing("sensor", machine.name, name) for name in measuring]

    solution, dataset, pipeline = (thing("model", id, part) for part in ("solution", "data", "pipeline"))
    analysis = summary.analysis
    task = analysis.category_task if analysis.category_task and summary.levels else analysis.task
    use = {
        "mm:usedBy": thing("machine", context.machine) if context.machine else None,
        "mm:supports": processes,
        "mm:target": variables[context.target],
        "mm:solvedAs": term(task),
    }
    yield from about(solution, analysis.solution, use)
    data = {
        "mm:sha256": summary.data_sha256 or None,
        "mm:rows": summary.rows,
        "mm:sampleRate": float(context.rate) if context.rate else None,
        "mm:fingerprint": json.dumps(context.fingerprint),
        "mm:recordedBy": sensors,
        "mm:hasVariable": [variables[name] for name in context.inputs],
    }
    yield from about(dataset, "mm:Dataset", data)
    yield from _pipeline(entry, summary, pipeline, task)
    for name, value in entry.scores.items():
        yield from about(thing("model", id, "score", name), "mm:Score", {"rdfs:label": name, "mm:value": value})
    for name, digest in files.items():
        yield from about(thing("model", id, "file", name), "mm:File", {"rdfs:label": name, "mm:sha256": digest})
    model = {
        "rdfs:label": entry.name,
        "mm:analysis": context.analysis,
        "mm:grade": summary.grade,
        "mm:record": as_record(entry),
        "prov:generatedAtTime": Literal(entry.added, datatype=term("xsd:dateTime")),
        "prov:wasDerivedFrom": NamedNode(model_iri(entry.parent)) if entry.parent else None,
        "mm:solves": solution,
        "mm:trainedOn": dataset,
        "mm:producedBy": pipeline,
        "mm:hasScore": [thing("model", id, "score", name) for name in entry.scores],
        "mm:hasFile": [thing("model", id, "file", name) for name in files],
    }
    yield from about(NamedNode(model_iri(id)), "mm:Model", model)


def thing(kind: str, *names: str) -> NamedNode:
    return NamedNode(thing_iri(kind, *names))


def _operation(machine: MachineSpec, name: str) -> NamedNode:
    """With other settings it is another operation, so that earlier models keep theirs."""
    settings = sorted(machine.operations[name].settings.items())
    return thing("operation", machine.name, name, *(part for key, given in settings for part in (key, *given)))


def about_machine(
    machine: MachineSpec, processes: list[NamedNode], variables: Mapping[str, NamedNode]
) -> Iterator[Quad]:
    node, held = thing("machine", machine.name), machine.all_capabilities
    yield from declared(held)
    facts: dict[str, object] = {
        "rdfs:label": machine.name,
        "mm:machineType": machine.kind,
        "mm:hasCapability": list(map(capability, held)),
        "mm:performs": processes + [_operation(machine, name) for name in machine.operations],
    }
    yield from about(node, "mm:Machine", facts)
    for name, sensor in machine.sensors.items():
        observed = [variables[one] for one in sensor.measures if one in variables]
        facts = {"rdfs:label": name, "mm:sensorType": sensor.kind, "sosa:isHostedBy": node}
        yield from about(thing("sensor", machine.name, name), "mm:Sensor", facts | {"sosa:observes": observed})
    for name, operation in machine.operations.items():
        settings = {key: thing("setting", key, *given) for key, given in operation.settings.items()}
        for key, (value, unit) in operation.settings.items():
            facts = {"rdfs:label": key, "mm:value": _typed(value), "mm:unit": unit or None}
            yield from about(settings[key], "mm:Setting", facts)
        facts = {"rdfs:label": name, "mm:requiresCapability": list(map(capability, operation.needs))}
        yield from about(_operation(machine, name), "mm:Operation", facts | {"mm:hasSetting": [*settings.values()]})


def _typed(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value


def _pipeline(entry: Entry, summary: Summary, node: NamedNode, task: str) -> Iterator[Quad]:
    name = summary.algorithm
    yield from about(thing("algorithm", name), "mm:Algorithm", {"rdfs:label": name, "mm:suits": term(task)})
    taken = [*["mm:Filtering"] * bool(summary.left_out), *summary.steps, *["mm:Training"] * bool(summary.rows)]
    steps = {kind: thing("model", entry.id, "step", kind.removeprefix("mm:")) for kind in taken}
    for position, (kind, step) in enumerate(steps.items(), 1):
        yield from about(step, kind, {"mm:position": position})
    chosen = {key: str(one) for key, one in summary.marked_fields("hyperparameter").items() if one not in (None, [])}
    for key, value in chosen.items():
        yield from about(thing("setting", key, value, ""), "mm:Setting", {"rdfs:label": key, "mm:value": _typed(value)})
    facts = {
        "mm:statement": entry.pipeline,
        "mm:usesAlgorithm": thing("algorithm", name),
        "mm:hasStep": [*steps.values()],
        "mm:hyperparameter": [thing("setting", key, value, "") for key, value in chosen.items()],
    }
    yield from about(node, "mm:Pipeline", facts)
