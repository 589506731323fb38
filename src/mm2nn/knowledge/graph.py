"""A result as statements of the ontology."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pyoxigraph import Literal, NamedNode, Quad

from mm2nn.analyses.registry import analyses
from mm2nn.knowledge.capabilities import capability, declared, rules
from mm2nn.knowledge.context import capabilities_stated, stated_in
from mm2nn.knowledge.entry import Entry
from mm2nn.knowledge.records import as_record
from mm2nn.knowledge.vocabulary import about, model_iri, term, thing_iri

HYPERPARAMETERS = ("seed", "hidden", "window", "hop", "balance")


def statements(entry: Entry, summary: Mapping[str, Any], files: Mapping[str, str]) -> Iterator[Quad]:
    """`files` has the hash of each file, by name."""
    facts, context, id = stated_in(summary), entry.context, entry.id
    processes = [thing("process", facts["process"])] if facts["process"] else []
    for process in processes:
        yield from about(process, "mm:Process", {"rdfs:label": facts["process"]})
    yield from rules(facts["combinations"])
    units = {context.target: context.target_unit, **context.inputs}
    variables = {name: thing("variable", name, unit or "") for name, unit in units.items()}
    for name, variable in variables.items():
        yield from about(variable, "mm:Variable", {"rdfs:label": name, "mm:unit": units[name]})
    sensors = []
    if machine := facts["machine"]:
        yield from about_machine(machine, processes, variables)
        processes += [_operation(machine, name) for name in machine["operations"]]
        measuring = [name for name, sensor in machine["sensors"].items() if variables.keys() & sensor["measures"]]
        sensors = [thing("sensor", machine["name"], name) for name in measuring]

    solution, dataset, pipeline = (thing("model", id, part) for part in ("solution", "data", "pipeline"))
    analysis = analyses()[context.analysis]
    task = "mm:Classification" if analysis.task == "mm:Regression" and summary.get("levels") else analysis.task
    use = {
        "mm:usedBy": thing("machine", context.machine) if context.machine else None,
        "mm:supports": processes,
        "mm:target": variables[context.target],
        "mm:solvedAs": term(task),
    }
    yield from about(solution, analysis.solution, use)
    data = {
        "mm:sha256": summary.get("data_sha256") or None,
        "mm:rows": summary.get("rows"),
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
        "mm:grade": summary.get("grade"),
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


def _operation(machine: Mapping[str, Any], name: str) -> NamedNode:
    """With other settings it is another operation, so that earlier models keep theirs."""
    settings = sorted(machine["operations"][name]["settings"].items())
    return thing("operation", machine["name"], name, *(part for key, given in settings for part in (key, *given)))


def about_machine(
    machine: Mapping[str, Any], processes: list[NamedNode], variables: Mapping[str, NamedNode]
) -> Iterator[Quad]:
    node, held = thing("machine", machine["name"]), capabilities_stated(machine)
    yield from declared(held)
    facts = {
        "rdfs:label": machine["name"],
        "mm:machineType": machine["kind"],
        "mm:hasCapability": list(map(capability, held)),
        "mm:performs": processes + [_operation(machine, name) for name in machine["operations"]],
    }
    yield from about(node, "mm:Machine", facts)
    for name, sensor in machine["sensors"].items():
        observed = [variables[one] for one in sensor["measures"] if one in variables]
        facts = {"rdfs:label": name, "mm:sensorType": sensor["kind"], "sosa:isHostedBy": node}
        yield from about(thing("sensor", machine["name"], name), "mm:Sensor", facts | {"sosa:observes": observed})
    for name, operation in machine["operations"].items():
        settings = {key: thing("setting", key, *given) for key, given in operation["settings"].items()}
        for key, (value, unit) in operation["settings"].items():
            facts = {"rdfs:label": key, "mm:value": _typed(value), "mm:unit": unit or None}
            yield from about(settings[key], "mm:Setting", facts)
        facts = {"rdfs:label": name, "mm:requiresCapability": list(map(capability, operation["needs"]))}
        yield from about(_operation(machine, name), "mm:Operation", facts | {"mm:hasSetting": [*settings.values()]})


def _typed(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value


def _pipeline(entry: Entry, summary: Mapping[str, Any], node: NamedNode, task: str) -> Iterator[Quad]:
    analysis = entry.context.analysis
    name = summary.get("family") or summary.get("learner") or summary.get("method") or analysis
    yield from about(thing("algorithm", name), "mm:Algorithm", {"rdfs:label": name, "mm:suits": term(task)})
    taken = {
        "mm:Filtering": summary.get("left_out"),
        "mm:Segmentation": analyses()[analysis].segments,
        "mm:FeatureSelection": summary.get("removed"),
        "mm:Balancing": summary.get("balance") not in (None, "none"),
        "mm:Training": summary.get("rows"),
    }
    steps = {kind: thing("model", entry.id, "step", kind.removeprefix("mm:")) for kind in taken if taken[kind]}
    for position, (kind, step) in enumerate(steps.items(), 1):
        yield from about(step, kind, {"mm:position": position})
    chosen = {key: str(summary[key]) for key in HYPERPARAMETERS if summary.get(key) not in (None, [])}
    for key, value in chosen.items():
        yield from about(thing("setting", key, value, ""), "mm:Setting", {"rdfs:label": key, "mm:value": _typed(value)})
    facts = {
        "mm:statement": entry.pipeline,
        "mm:usesAlgorithm": thing("algorithm", name),
        "mm:hasStep": [*steps.values()],
        "mm:hyperparameter": [thing("setting", key, value, "") for key, value in chosen.items()],
    }
    yield from about(node, "mm:Pipeline", facts)
