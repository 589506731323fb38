"""The context of a statement that is not built yet, and of a result folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mm2nn.analyses.registry import analyses
from mm2nn.common.errors import InputError
from mm2nn.knowledge.capabilities import with_inferred
from mm2nn.knowledge.entry import Context
from mm2nn.knowledge.fingerprint import fingerprint

if TYPE_CHECKING:
    from mm2nn.language import CheckedModel
    from mm2nn.metamodels import manufacturing as mfg

SCORES = ("r2", "rmse", "mae", "coverage", "accuracy", "balanced_accuracy", "macro_f1", "agreement", "anomalous")


def contexts_in(model: Path, data: Path | None) -> dict[str, Context]:
    """Of each statement of a model file, by its result folder."""
    from mm2nn.language import folder, read_model

    if model.suffix.lower() == ".xmi" and any(one.takes_file(model) for one in analyses().values()):
        raise InputError(f"{model} is a network, which is trained as it stands; reuse needs a model file (.mfg)")
    checked = read_model(model, data)
    if not checked.analyses:
        raise InputError(f"{model} needs a statement such as `predict`, for which to find earlier models")
    return {folder(one): context_of(checked, one) for one in checked.analyses}


def context_of(checked: "CheckedModel", analysis: "mfg.Analysis") -> Context:
    from mm2nn.building.context import stated

    return _context(stated(checked, analysis), fingerprint(checked, analysis))


def context_of_result(folder: Path, summary: Mapping[str, Any]) -> Context:
    return _context(stated_in(summary), fingerprint(folder))


def stated_in(summary: Mapping[str, Any]) -> dict[str, Any]:
    """A result that was trained from a network.xmi has no model file behind it."""
    facts = summary.get("context") or {
        "analysis": summary["kind"],
        "statement": f"{summary['kind']} {summary['name']}",
        "target": summary.get("metric", summary["name"]),
        "target_unit": summary.get("unit") or None,
        "inputs": {name: seen["unit"] or None for name, seen in summary.get("training_inputs", {}).items()},
        "process": None,
        "machine": None,
        "combinations": [],
    }
    return {**facts, "rate": facts.get("rate") or summary.get("rate")}


def scores_in(summary: Mapping[str, Any]) -> dict[str, float]:
    figures = {**summary, **(summary.get("validation") or summary.get("per_window") or {})}
    scores = {name: float(figures[name]) for name in SCORES if isinstance(figures.get(name), int | float)}
    if figures.get("transitions"):
        scores["findings_per_transition"] = sum(figures["findings"].values()) / figures["transitions"]
    return scores


def capabilities_stated(machine: Mapping[str, Any]) -> list[str]:
    """A machine can do what its operations need."""
    return sorted(
        {*machine["capabilities"], *(name for one in machine["operations"].values() for name in one["needs"])}
    )


def _context(facts: Mapping[str, Any], fingerprint: Mapping[str, Any]) -> Context:
    machine = facts["machine"] or {}
    behind = {name: sensor["kind"] for sensor in machine.get("sensors", {}).values() for name in sensor["measures"]}
    return Context(
        facts["analysis"],
        facts["target"],
        facts["target_unit"],
        machine.get("name"),
        frozenset(_features(facts)),
        facts["inputs"],
        facts["rate"],
        fingerprint,
        {name: kind for name, kind in behind.items() if name in facts["inputs"]},
    )


def _features(facts: Mapping[str, Any]) -> Iterator[str]:
    if facts["process"]:
        yield f"process:{facts['process']}"
    if not (machine := facts["machine"]):
        return
    if machine["kind"]:
        yield f"type:{machine['kind']}"
    yield from (f"capability:{name}" for name in with_inferred(capabilities_stated(machine), facts["combinations"]))
    for sensor in machine["sensors"].values():
        if not sensor["measures"] or {*sensor["measures"]} & {facts["target"], *facts["inputs"]}:
            yield f"sensor:{sensor['kind']}"
    for name, operation in machine["operations"].items():
        yield f"operation:{name}"
        yield from (f"setting:{key}={value} {unit}".strip() for key, (value, unit) in operation["settings"].items())
