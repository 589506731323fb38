"""RegressionModel, and SupportVectorMachineModel for regression with a radial basis."""

import math
from itertools import pairwise

import numpy as np

from mm2nn.formats.pmml.estimators import Shares
from mm2nn.formats.pmml.functions import call
from mm2nn.formats.pmml.markup import Element, attribute, child, children, fault, number, reals, tag, within
from mm2nn.formats.pmml.scope import Outcome, Scope
from mm2nn.formats.pmml.values import by_level, cast, indicator, likeliest, or_else
from mm2nn.ir.estimators import Kernel, Linear
from mm2nn.ir.expressions import Constant, Expression


def compile_regression(model: Element, scope: Scope) -> Outcome:
    method = model.get("normalizationMethod", "none")
    if attribute(model, "functionName") == "regression":
        return Outcome((_linked(model, method, _table(child(model, "RegressionTable"), scope), scope),))
    tables = children(model, "RegressionTable")
    if not tables:
        raise fault(model, "<RegressionModel> needs a <RegressionTable>")
    texts, scores = [attribute(table, "targetCategory") for table in tables], [_table(each, scope) for each in tables]
    if scope.plan.own:
        return Outcome((scope.apply(model, "likeliest", *scores, *texts),), tuple(texts))
    probabilities = by_level(model, list(zip(texts, _probabilities(model, method, scores, scope), strict=True)), scope)
    return Outcome((likeliest(model, probabilities, scope),), tuple(probabilities), probabilities)


def _probabilities(model: Element, method: str, scores: list[Expression], scope: Scope) -> list[Expression]:
    target = scope.plan.dictionary.get(scope.targets[0]) if scope.targets else None
    if method in ("softmax", "simplemax"):
        return list(scope.estimate(model, Shares(method == "softmax"), scores, len(scores)))
    linked = [_linked(model, method, score, scope) for score in scores]
    if len(scores) == 2:
        first = scope.apply(model, "min", scope.apply(model, "max", linked[0], 0), 1)
        first = scope.apply(model, "if", call("not", call("isMissing", scores[1])), first)
        return [first, scope.apply(model, "-", 1, first)]
    if target is not None and target.get("optype") == "ordinal":
        return [
            scope.apply(model, "-", high, low) for low, high in pairwise([Constant(0.0), *linked[:-1], Constant(1.0)])
        ]
    if method == "none":
        return [*linked[:-1], *scope.estimate(model, Linear(-np.ones(len(scores) - 1), 1.0), linked[:-1])]
    return list(scope.estimate(model, Shares(False), linked, len(scores)))


def _linked(model: Element, method: str, score: Expression, scope: Scope) -> Expression:
    def fading(exponent: Expression) -> Expression:
        return call("exp", call("*", -1, call("exp", call("min", exponent, 700))))

    links = {
        "none": score,
        "logit": call("logistic", score),
        "softmax": call("logistic", score),
        "exp": call("exp", score),
        "probit": call("stdNormalCDF", score),
        "cloglog": call("-", 1, fading(score)),
        "loglog": fading(call("*", -1, score)),
        "cauchit": call("+", 0.5, call("/", call("atan", score), math.pi)),
    }
    if method not in links:
        raise fault(model, f'normalizationMethod="{method}" is not supported for this kind of model')
    return scope.define(model, links[method])


def _table(table: Element, scope: Scope) -> Expression:
    terms = children(table, "NumericPredictor CategoricalPredictor PredictorTerm")
    linear = Linear(np.array([number(term, "coefficient") for term in terms]), number(table, "intercept"))
    return scope.estimate(table, linear, [_term(term, scope) for term in terms])[0]


def _term(term: Element, scope: Scope) -> Expression:
    if tag(term) == "PredictorTerm":
        product: Expression = Constant(1.0)
        for each in children(term, "FieldRef"):
            factor = or_else(each, scope.find(each, attribute(each, "field")), "mapMissingTo", scope)
            product = scope.apply(each, "*", product, cast(each, factor, "double", scope))
        return product
    value = scope.find(term, attribute(term, "name"))
    if tag(term) == "CategoricalPredictor":
        return scope.apply(term, "firstPresent", indicator(term, value, scope), 0)
    value = value if scope.type(value) == "number" else cast(term, value, "double", scope)
    exponent = number(term, "exponent", 1)
    return value if exponent == 1 else scope.apply(term, "pow", value, exponent)


def compile_kernel(model: Element, scope: Scope) -> Outcome:
    child(model, "RadialBasisKernelType")
    dictionary, machine = child(model, "VectorDictionary"), child(model, "SupportVectorMachine")
    needs = [scope.find(each, attribute(each, "field")) for each in within(dictionary, "VectorFields", "FieldRef")]
    vectors = {
        attribute(each, "id"): reals(child(each, "Array"), len(needs))
        for each in children(dictionary, "VectorInstance")
    }
    chosen = [attribute(each, "vectorId") for each in within(machine, "SupportVectors", "SupportVector")]
    weights = [number(each, "value", 0) for each in within(machine, "Coefficients", "Coefficient")]
    if not len(weights) == len(chosen) == len(vectors.keys() & chosen):
        raise fault(machine, "each support vector needs its own <VectorInstance> and <Coefficient>")
    centres = np.array([vectors[each] for each in chosen]).reshape(len(chosen), len(needs))
    return Outcome(scope.estimate(model, Kernel(centres, np.array(weights)), needs))
