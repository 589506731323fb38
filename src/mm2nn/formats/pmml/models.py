"""What all models share (schema, transformations, outputs), and MiningModel, which holds other models."""

from collections.abc import Callable
from dataclasses import replace

from mm2nn.formats.pmml.clustering import compile_clustering
from mm2nn.formats.pmml.dialect import MODELS
from mm2nn.formats.pmml.ensembles import Ensemble, Member
from mm2nn.formats.pmml.estimators import FORKING
from mm2nn.formats.pmml.fields import treated
from mm2nn.formats.pmml.markup import Element, attribute, child, children, fault, tag, within
from mm2nn.formats.pmml.network import compile_network
from mm2nn.formats.pmml.outputs import output, with_targets
from mm2nn.formats.pmml.predicates import holds
from mm2nn.formats.pmml.regression import compile_kernel, compile_regression
from mm2nn.formats.pmml.scope import Outcome, Scope
from mm2nn.formats.pmml.transformations import declare
from mm2nn.formats.pmml.trees import compile_tree
from mm2nn.ir.expressions import Expression


def schema(model: Element) -> tuple[list[Element], tuple[str, ...]]:
    """The mining fields that are inputs, and the names of the targets."""
    fields = children(child(model, "MiningSchema"), "MiningField")
    targets = [attribute(each, "name") for each in fields if each.get("usageType") in ("target", "predicted")]
    targets = targets or list(filter(None, [model.get("targetFieldName")]))
    inputs = [
        each for each in fields if each.get("usageType", "active") == "active" and each.get("name") not in targets
    ]
    return inputs, tuple(targets)


def enter(model: Element, outer: Scope) -> Scope:
    inputs, targets = schema(model)
    inherits = not targets and model.get("functionName") == "classification"
    scope = replace(outer.inner(), targets=outer.targets if inherits else targets)
    for field in inputs:
        name = attribute(field, "name")
        if len(field.attrib) > 1 or name not in outer.visible:
            scope.visible[name] = treated(field, outer.find(field, name), scope)
    scope = scope.inner()
    declare(within(model, "LocalTransformations", "DerivedField"), scope)
    return scope


def compile_model(model: Element, scope: Scope) -> Outcome:
    """In the scope that `enter` gave."""
    outcome = with_targets(model, COMPILERS[tag(model)](model, scope), scope)
    scope = scope.inner()
    scope.visible.update({name: value for name, (_, value) in outcome.outputs.items()})
    outputs: dict[str, tuple[Element, Expression]] = {}
    for field in within(model, "Output", "OutputField"):
        name = attribute(field, "name")
        if name in outputs:
            raise fault(field, f'the field "{name}" is defined twice')
        scope.visible[name] = value = output(field, outcome, scope)
        outputs[name] = field, value
    return replace(outcome, outputs=(outputs or outcome.outputs) if scope.plan.own else outcome.outputs | outputs)


def _compile_mining(model: Element, outer: Scope) -> Outcome:
    segmentation, scope = child(model, "Segmentation"), outer.inner()
    segments = {segment: child(segment, MODELS) for segment in children(segmentation, "Segment")}
    if not segments:
        raise fault(segmentation, "<Segmentation> needs a <Segment>")
    ensemble = Ensemble(segmentation, scope, attribute(model, "functionName") != "regression")
    singled_out = any(field.get("segmentId") for field in within(model, "Output", "OutputField"))
    if ensemble.adds_up() and not singled_out and all(_is_plain_tree(*pair, model) for pair in segments.items()):
        return ensemble.of_trees(
            [(inner, enter(inner, scope), ensemble.weight(each)) for each, inner in segments.items()]
        )
    members: list[Member] = []
    by_id, unclaimed = {}, None
    for place, (segment, inner) in enumerate(segments.items()):
        active = holds(segment, scope)
        outcome = compile_model(inner, enter(inner, scope.under(active).under(unclaimed)))
        by_id[segment.get("id", str(place + 1))] = outcome
        if ensemble.method == "modelChain":
            for name, (field, value) in outcome.outputs.items():
                earlier = [outer.find(field, name)] if active and name in outer.visible else []
                outer.visible[name] = scope.apply(field, "if", active, value, *earlier) if active else value
        elif ensemble.method == "selectFirst":
            if ensemble.on_missing == "skipSegment":
                present = ensemble.apply("not", ensemble.apply("isMissing", outcome.predicted[0]))
                active = ensemble.apply("and", present, *filter(None, [active]))
            passed = ensemble.apply("not", active or ensemble.apply("numberToTruth", 1))
            unclaimed = ensemble.apply("and", passed, *filter(None, [unclaimed]))
        members.append(Member(outcome, active, ensemble.weight(segment)))
    return replace(ensemble.of(members), segments=by_id)


def _is_plain_tree(segment: Element, inner: Element, model: Element) -> bool:
    return (
        tag(inner) == "TreeModel"
        and inner.get("functionName") == model.get("functionName")
        and inner.get("missingValueStrategy") not in FORKING
        and bool(children(segment, "True"))
        and not children(inner, "Targets")
    )


COMPILERS: dict[str, Callable[[Element, Scope], Outcome]] = {
    "ClusteringModel": compile_clustering,
    "MiningModel": _compile_mining,
    "NeuralNetwork": compile_network,
    "RegressionModel": compile_regression,
    "SupportVectorMachineModel": compile_kernel,
    "TreeModel": compile_tree,
}
