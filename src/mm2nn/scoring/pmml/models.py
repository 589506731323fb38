"""What all models share (schema, transformations, outputs), and MiningModel, which holds other models."""

from collections.abc import Callable

from mm2nn.scoring.pmml.dialect import MODELS
from mm2nn.scoring.pmml.kernel import compile_kernel
from mm2nn.scoring.pmml.markup import Element, attribute, child, children, fault, tag, within
from mm2nn.scoring.pmml.network import compile_network
from mm2nn.scoring.pmml.regression import compile_regression
from mm2nn.scoring.pmml.scope import Outcome, Scope
from mm2nn.scoring.pmml.transformations import as_declared, derive
from mm2nn.scoring.pmml.trees import compile_forest, compile_tree


def compile_model(model: Element, outer: Scope) -> Outcome:
    scope = _enter(model, outer)
    outcome = COMPILERS[tag(model)](model, scope)
    outputs = {}
    for field in within(model, "Output", "OutputField"):
        outputs[field] = _output(field, outcome, scope)
        scope.show(field, outputs[field])
    return Outcome(outcome.predicted, outputs or outcome.outputs)


def _enter(model: Element, outer: Scope) -> Scope:
    scope = outer.inside(model)
    for field in within(model, "LocalTransformations", "DerivedField"):
        scope.show(field, derive(field, scope))
    return scope


def _output(field: Element, outcome: Outcome, scope: Scope) -> str:
    if field.get("feature") == "transformedValue":
        return derive(field, scope)
    by_target = dict(zip(scope.targets, outcome.predicted, strict=False))
    target = field.get("targetField")
    if target is not None and target not in by_target:
        raise fault(field, f'the model does not predict "{target}"')
    return as_declared(field, outcome.predicted[0] if target is None else by_target[target], scope)


def _compile_mining(model: Element, scope: Scope) -> Outcome:
    segmentation = child(model, "Segmentation")
    members = []
    for segment in children(segmentation, "Segment"):
        child(segment, "True")
        members.append(child(segment, MODELS))
    if not members:
        raise fault(segmentation, "<Segmentation> needs a <Segment>")
    if attribute(segmentation, "multipleModelMethod") == "sum":
        for member in members:
            if tag(member) != "TreeModel":
                raise fault(member, f"a sum of <{tag(member)}> is not supported")
        return compile_forest(model, [(member, _enter(member, scope)) for member in members], scope)
    for member in members:
        outcome = compile_model(member, scope)
        for field, step in outcome.outputs.items():
            scope.show(field, step)
    return outcome


COMPILERS: dict[str, Callable[[Element, Scope], Outcome]] = {
    "MiningModel": _compile_mining,
    "NeuralNetwork": compile_network,
    "RegressionModel": compile_regression,
    "SupportVectorMachineModel": compile_kernel,
    "TreeModel": compile_tree,
}
