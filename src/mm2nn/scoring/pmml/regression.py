"""RegressionModel."""

import numpy as np

from mm2nn.core.estimators import Linear
from mm2nn.core.expressions import Reference, call
from mm2nn.scoring.pmml.markup import Element, attribute, child, children, fault, number
from mm2nn.scoring.pmml.scope import Outcome, Scope


def compile_regression(model: Element, scope: Scope) -> Outcome:
    classifies = attribute(model, "functionName") == "classification"
    method = model.get("normalizationMethod", "none")
    if method != ("simplemax" if classifies else "none"):
        raise fault(model, f'normalizationMethod="{method}" is not supported for this kind of model')
    if not classifies:
        return Outcome((_table(child(model, "RegressionTable"), scope),))
    tables = children(model, "RegressionTable")
    scores = [Reference(_table(table, scope)) for table in tables]
    levels = [attribute(table, "targetCategory") for table in tables]
    return Outcome((scope.define(model, call("likeliest", *scores, *levels)),))


def _table(table: Element, scope: Scope) -> str:
    terms = children(table, "NumericPredictor")
    linear = Linear(np.array([number(term, "coefficient") for term in terms]), number(table, "intercept"))
    return scope.estimate(table, linear, [scope.find(term, attribute(term, "name")) for term in terms])[0]
