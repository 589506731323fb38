"""SupportVectorMachineModel, for regression with a radial basis."""

import numpy as np

from mm2nn.core.estimators import Kernel
from mm2nn.scoring.pmml.markup import Element, attribute, child, children, fault, number, reals, within
from mm2nn.scoring.pmml.scope import Outcome, Scope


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
