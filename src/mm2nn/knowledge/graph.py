"""A result as statements of the ontology."""

import json
from collections.abc import Iterator, Mapping

from pyoxigraph import Literal, NamedNode, Quad

from mm2nn.knowledge.capabilities import capability_node, declare_capabilities, declare_rules
from mm2nn.knowledge.context import stored_context
from mm2nn.knowledge.entries import Entry, encode_entry
from mm2nn.knowledge.vocabulary import describe_node, model_iri, term, thing_iri
from mm2nn.results.folder import ARCHIVE
from mm2nn.results.summary import MachineSpec, Summary


def result_to_rdf(entry: Entry, summary: Summary, files: Mapping[str, str]) -> Iterator[Quad]:
    """A result's model, data, pipeline and scores as statements. `files` has each file's hash, by name."""
    facts, context, id = stored_context(summary), entry.context, entry.id
    processes = [thing_node("process", facts.process)] if facts.process else []
    for process in processes:
        yield from describe_node(process, "mm:Process", {"rdfs:label": facts.process})
    yield from declare_rules(facts.combinations)
    units = {context.target: context.target_unit, **context.inputs}
    variables = {name: thing_node("variable", name, unit or "") for name, unit in units.items()}
    for name, variable in variables.items():
        yield from describe_node(variable, "mm:Variable", {"rdfs:label": name, "mm:unit": units[name]})
    sensors = []
    if machine := facts.machine:
        yield from machine_to_rdf(machine, processes, variables)
        processes += [_operation(machine, name) for name in machine.operations]
        measuring = [name for name, sensor in machine.sensors.items() if variables.keys() & sensor.measures]
        sensors = [thing_node("sensor", machine.name, name) for name in measuring]

    solution, dataset, pipeline = (thing_node("model", id, part) for part in ("solution", "data", "pipeline"))
    analysis = summary.analysis
    task = analysis.category_task if analysis.category_task and summary.levels else analysis.task
    use = {
        "mm:usedBy": thing_node("machine", context.machine) if context.machine else None,
        "mm:supports": processes,
        "mm:target": variables[context.target],
        "mm:solvedAs": term(task),
    }
    yield from describe_node(solution, analysis.solution, use)
    data = {
        "mm:sha256": summary.data_sha256 or None,
        "mm:rows": summary.rows,
        "mm:sampleRate": float(context.rate) if context.rate else None,
        "mm:fingerprint": json.dumps(context.fingerprint),
        "mm:recordedBy": sensors,
        "mm:hasVariable": [variables[name] for name in context.inputs],
    }
    yield from describe_node(dataset, "mm:Dataset", data)
    yield from _pipeline_to_rdf(entry, summary, pipeline, task, ARCHIVE in files)
    for name, value in entry.scores.items():
        yield from describe_node(
            thing_node("model", id, "score", name), "mm:Score", {"rdfs:label": name, "mm:value": value}
        )
    for name, digest in files.items():
        yield from describe_node(
            thing_node("model", id, "file", name), "mm:File", {"rdfs:label": name, "mm:sha256": digest}
        )
    model = {
        "rdfs:label": entry.name,
        "mm:analysis": context.analysis,
        "mm:grade": summary.grade,
        "mm:record": encode_entry(entry),
        "prov:generatedAtTime": Literal(entry.added, datatype=term("xsd:dateTime")),
        "prov:wasDerivedFrom": NamedNode(model_iri(entry.parent)) if entry.parent else None,
        "mm:solves": solution,
        "mm:trainedOn": dataset,
        "mm:producedBy": pipeline,
        "mm:hasScore": [thing_node("model", id, "score", name) for name in entry.scores],
        "mm:hasFile": [thing_node("model", id, "file", name) for name in files],
    }
    yield from describe_node(NamedNode(model_iri(id)), "mm:Model", model)


def thing_node(kind: str, *names: str) -> NamedNode:
    """The node of an individual, such as a machine or a variable."""
    return NamedNode(thing_iri(kind, *names))


def _operation(machine: MachineSpec, name: str) -> NamedNode:
    """With other settings it is another operation, so that earlier models keep theirs."""
    settings = sorted(machine.operations[name].settings.items())
    return thing_node("operation", machine.name, name, *(part for key, given in settings for part in (key, *given)))


def machine_to_rdf(
    machine: MachineSpec, processes: list[NamedNode], variables: Mapping[str, NamedNode]
) -> Iterator[Quad]:
    """A machine with its capabilities, sensors and operations, as statements."""
    node, held = thing_node("machine", machine.name), machine.all_capabilities
    yield from declare_capabilities(held)
    facts: dict[str, object] = {
        "rdfs:label": machine.name,
        "mm:machineType": machine.kind,
        "mm:hasCapability": list(map(capability_node, held)),
        "mm:performs": processes + [_operation(machine, name) for name in machine.operations],
    }
    yield from describe_node(node, "mm:Machine", facts)
    for name, sensor in machine.sensors.items():
        observed = [variables[one] for one in sensor.measures if one in variables]
        facts = {"rdfs:label": name, "mm:sensorType": sensor.kind, "sosa:isHostedBy": node}
        yield from describe_node(
            thing_node("sensor", machine.name, name), "mm:Sensor", facts | {"sosa:observes": observed}
        )
    for name, operation in machine.operations.items():
        settings = {key: thing_node("setting", key, *given) for key, given in operation.settings.items()}
        for key, (value, unit) in operation.settings.items():
            facts = {"rdfs:label": key, "mm:value": _parse_value(value), "mm:unit": unit or None}
            yield from describe_node(settings[key], "mm:Setting", facts)
        facts = {"rdfs:label": name, "mm:requiresCapability": list(map(capability_node, operation.needs))}
        yield from describe_node(
            _operation(machine, name), "mm:Operation", facts | {"mm:hasSetting": [*settings.values()]}
        )


def _parse_value(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value


def _pipeline_to_rdf(entry: Entry, summary: Summary, node: NamedNode, task: str, can_run: bool) -> Iterator[Quad]:
    name = summary.algorithm
    yield from describe_node(
        thing_node("algorithm", name), "mm:Algorithm", {"rdfs:label": name, "mm:suits": term(task)}
    )
    taken = [*["mm:Filtering"] * bool(summary.left_out), *summary.steps, *["mm:Training"] * bool(summary.rows)]
    steps = {kind: thing_node("model", entry.id, "step", kind.removeprefix("mm:")) for kind in taken}
    for position, (kind, step) in enumerate(steps.items(), 1):
        yield from describe_node(step, kind, {"mm:position": position})
    chosen = {key: str(one) for key, one in summary.marked_fields("hyperparameter").items() if one not in (None, [])}
    for key, value in chosen.items():
        yield from describe_node(
            thing_node("setting", key, value, ""), "mm:Setting", {"rdfs:label": key, "mm:value": _parse_value(value)}
        )
    facts = {
        "mm:statement": entry.pipeline,
        "mm:implementedBy": thing_node("model", entry.id, "file", ARCHIVE) if can_run else None,
        "mm:usesAlgorithm": thing_node("algorithm", name),
        "mm:hasStep": [*steps.values()],
        "mm:hyperparameter": [thing_node("setting", key, value, "") for key, value in chosen.items()],
    }
    yield from describe_node(node, "mm:Pipeline", facts)
