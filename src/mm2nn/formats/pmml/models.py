"""What all models share (schema, transformations, targets, outputs), and MiningModel, which holds other models."""

import math
from collections.abc import Callable
from dataclasses import replace

from mm2nn.formats.pmml.dialect import EXPRESSIONS, MODELS
from mm2nn.formats.pmml.ensembles import Ensemble, Segment
from mm2nn.formats.pmml.estimators import FORKING
from mm2nn.formats.pmml.functions import text_to_number
from mm2nn.formats.pmml.markup import Element, attribute, child, children, fault, number, tag, within
from mm2nn.formats.pmml.numeric_models import compile_clustering, compile_kernel, compile_network, compile_regression
from mm2nn.formats.pmml.scope import ModelResults, Scope
from mm2nn.formats.pmml.transformations import declare, derive
from mm2nn.formats.pmml.trees import compile_predicate, compile_tree
from mm2nn.formats.pmml.values import apply_treatments, cast, fill_gaps, level_names, likeliest
from mm2nn.ir.expressions import Constant, Expression

_RESCALING = (("min", "max"), ("max", "min"), ("rescaleFactor", "*"), ("rescaleConstant", "+"))


def apply_targets(model: Element, outcome: ModelResults, scope: Scope) -> ModelResults:
    """The results after the model's `Targets`: rescaled, rounded, and with defaults for gaps."""
    for target in within(model, "Targets", "Target"):
        place = _target_index(target, "field", outcome, scope)
        if outcome.levels:
            outcome = _apply_priors(target, outcome, scope)
            continue
        value = outcome.predicted[place]
        for key, function in _RESCALING:
            if key in target.attrib:
                value = scope.apply(target, function, value, number(target, key))
        if rounding := target.get("castInteger"):
            value = scope.apply(target, rounding.removesuffix("ing"), value)
        for each in children(target, "TargetValue"):
            value = fill_gaps(each, value, "defaultValue", scope)
        outcome = replace(outcome, predicted=(*outcome.predicted[:place], value, *outcome.predicted[place + 1 :]))
    return outcome


def _apply_priors(target: Element, outcome: ModelResults, scope: Scope) -> ModelResults:
    given = {attribute(each, "value"): each for each in children(target, "TargetValue")}
    values = {level: given[text] for text, level in level_names(given, scope).items()}
    outcome = replace(
        outcome, labels=outcome.labels | {level: each.get("displayValue", level) for level, each in values.items()}
    )
    priors: dict[str, Expression] = {
        level: Constant(number(each, "priorProbability"))
        for level, each in values.items()
        if each.get("priorProbability")
    }
    if not priors:
        return outcome
    lost = scope.apply(target, "isMissing", outcome.predicted[0])
    shares = outcome.probabilities.items()
    return replace(
        outcome,
        predicted=(scope.apply(target, "if", lost, likeliest(target, priors, scope), outcome.predicted[0]),),
        probabilities={level: scope.apply(target, "if", lost, priors.get(level, 0.0), each) for level, each in shares},
    )


def _target_index(element: Element, key: str, outcome: ModelResults, scope: Scope) -> int:
    name, targets = element.get(key), scope.targets[: len(outcome.predicted)]
    if name is None or not targets:
        return 0
    if name not in targets:
        raise fault(element, f'the model does not predict "{name}"')
    return targets.index(name)


def compile_output(field: Element, outcome: ModelResults, scope: Scope) -> Expression:
    """The value of an `OutputField`."""
    feature, declared = field.get("feature", "predictedValue"), field.get("dataType")
    if (segment := field.get("segmentId")) is not None:
        if segment not in outcome.segments:
            raise fault(field, f'the model has no segment "{segment}"')
        outcome = outcome.segments[segment]
    if feature in ("transformedValue", "decision"):
        if segment is not None and not children(field, EXPRESSIONS) and field.get("value", "") in outcome.outputs:
            return outcome.outputs[attribute(field, "value")][1]
        return derive(field, scope)
    predicted = outcome.predicted[_target_index(field, "targetField", outcome, scope)]
    if feature == "predictedDisplayValue" and outcome.levels:
        place = scope.apply(field, "place", predicted, *outcome.levels)
        return scope.apply(field, "pick", place, *(outcome.labels.get(level, level) for level in outcome.levels))
    if feature.startswith("predicted"):
        # Tools declare types that the prediction does not have; a conversion must not lose it.
        if outcome.levels:
            fits = declared == "boolean" or not any(math.isnan(text_to_number(level)) for level in outcome.levels)
        else:
            fits = declared == "float"
        return cast(field, predicted, declared, scope) if fits else predicted
    if feature in ("entityId", "clusterId") and outcome.entity is not None:
        return cast(field, outcome.entity, declared, scope)
    kinds = {"probability": outcome.probabilities, "confidence": outcome.confidences or outcome.probabilities}
    values = kinds.get(feature, outcome.affinities if feature.endswith("ffinity") else {})
    if not values:
        raise fault(field, f'feature="{feature}" is not supported for this model')
    if (text := field.get("value")) is None:
        won = (
            scope.apply(field, "if", scope.apply(field, "equal", predicted, level), each)
            for level, each in values.items()
        )
        return scope.apply(field, "greatest", *won)
    level = level_names([text], scope)[text]
    if level not in values and feature not in kinds:
        raise fault(field, f'the model has no cluster "{text}"')
    value = values.get(level) or scope.apply(field, "*", next(iter(values.values())), 0)
    return cast(field, value, "float", scope) if declared == "float" else value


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
    """The scope inside a model: its treated inputs, and its local transformations."""
    inputs, targets = schema(model)
    inherits = not targets and model.get("functionName") == "classification"
    scope = replace(outer.inner(), targets=outer.targets if inherits else targets)
    for field in inputs:
        name = attribute(field, "name")
        if len(field.attrib) > 1 or name not in outer.visible:
            scope.visible[name] = apply_treatments(field, outer.find(field, name), scope)
    scope = scope.inner()
    declare(within(model, "LocalTransformations", "DerivedField"), scope)
    return scope


def compile_model(model: Element, scope: Scope) -> ModelResults:
    """A model's results and outputs, in the scope that `enter` gave."""
    outcome = apply_targets(model, COMPILERS[tag(model)](model, scope), scope)
    scope = scope.inner()
    scope.visible.update({name: value for name, (_, value) in outcome.outputs.items()})
    outputs: dict[str, tuple[Element, Expression]] = {}
    for field in within(model, "Output", "OutputField"):
        name = attribute(field, "name")
        if name in outputs:
            raise fault(field, f'the field "{name}" is defined twice')
        scope.visible[name] = value = compile_output(field, outcome, scope)
        outputs[name] = field, value
    return replace(outcome, outputs=(outputs or outcome.outputs) if scope.builder.own else outcome.outputs | outputs)


def _compile_mining(model: Element, outer: Scope) -> ModelResults:
    segmentation, scope = child(model, "Segmentation"), outer.inner()
    segments = {segment: child(segment, MODELS) for segment in children(segmentation, "Segment")}
    if not segments:
        raise fault(segmentation, "<Segmentation> needs a <Segment>")
    ensemble = Ensemble(segmentation, scope, attribute(model, "functionName") != "regression")
    singled_out = any(field.get("segmentId") for field in within(model, "Output", "OutputField"))
    if ensemble.adds_up() and not singled_out and all(_is_plain_tree(*pair, model) for pair in segments.items()):
        return ensemble.combine_trees(
            [(inner, enter(inner, scope), ensemble.weight(each)) for each, inner in segments.items()]
        )
    members: list[Segment] = []
    by_id, unclaimed = {}, None
    for place, (segment, inner) in enumerate(segments.items()):
        active = compile_predicate(segment, scope)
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
        members.append(Segment(outcome, active, ensemble.weight(segment)))
    return replace(ensemble.combine(members), segments=by_id)


def _is_plain_tree(segment: Element, inner: Element, model: Element) -> bool:
    return (
        tag(inner) == "TreeModel"
        and inner.get("functionName") == model.get("functionName")
        and inner.get("missingValueStrategy") not in FORKING
        and bool(children(segment, "True"))
        and not children(inner, "Targets")
    )


COMPILERS: dict[str, Callable[[Element, Scope], ModelResults]] = {
    "ClusteringModel": compile_clustering,
    "MiningModel": _compile_mining,
    "NeuralNetwork": compile_network,
    "RegressionModel": compile_regression,
    "SupportVectorMachineModel": compile_kernel,
    "TreeModel": compile_tree,
}
