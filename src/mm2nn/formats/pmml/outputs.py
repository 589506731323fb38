"""Targets and Output: what is made of a model's raw result."""

import math
from dataclasses import replace

from mm2nn.formats.pmml.dialect import EXPRESSIONS
from mm2nn.formats.pmml.functions import text_to_number
from mm2nn.formats.pmml.markup import Element, attribute, children, fault, number, within
from mm2nn.formats.pmml.scope import Outcome, Scope
from mm2nn.formats.pmml.transformations import derive
from mm2nn.formats.pmml.values import cast, level_names, likeliest, or_else
from mm2nn.ir.expressions import Constant, Expression

_RESCALING = (("min", "max"), ("max", "min"), ("rescaleFactor", "*"), ("rescaleConstant", "+"))


def with_targets(model: Element, outcome: Outcome, scope: Scope) -> Outcome:
    for target in within(model, "Targets", "Target"):
        place = _place(target, "field", outcome, scope)
        if outcome.levels:
            outcome = _with_priors(target, outcome, scope)
            continue
        value = outcome.predicted[place]
        for key, function in _RESCALING:
            if key in target.attrib:
                value = scope.apply(target, function, value, number(target, key))
        if rounding := target.get("castInteger"):
            value = scope.apply(target, rounding.removesuffix("ing"), value)
        for each in children(target, "TargetValue"):
            value = or_else(each, value, "defaultValue", scope)
        outcome = replace(outcome, predicted=(*outcome.predicted[:place], value, *outcome.predicted[place + 1 :]))
    return outcome


def _with_priors(target: Element, outcome: Outcome, scope: Scope) -> Outcome:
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


def _place(element: Element, key: str, outcome: Outcome, scope: Scope) -> int:
    name, targets = element.get(key), scope.targets[: len(outcome.predicted)]
    if name is None or not targets:
        return 0
    if name not in targets:
        raise fault(element, f'the model does not predict "{name}"')
    return targets.index(name)


def output(field: Element, outcome: Outcome, scope: Scope) -> Expression:
    feature, declared = field.get("feature", "predictedValue"), field.get("dataType")
    if (segment := field.get("segmentId")) is not None:
        if segment not in outcome.segments:
            raise fault(field, f'the model has no segment "{segment}"')
        outcome = outcome.segments[segment]
    if feature in ("transformedValue", "decision"):
        if segment is not None and not children(field, EXPRESSIONS) and field.get("value", "") in outcome.outputs:
            return outcome.outputs[attribute(field, "value")][1]
        return derive(field, scope)
    predicted = outcome.predicted[_place(field, "targetField", outcome, scope)]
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
