"""SupportVectorMachineModel, for regression with a radial basis."""

import numpy as np

from mm2nn.core.estimators import Kernel
from mm2nn.scoring.pmml.markup import Element, as_number, attribute, child, children, fault, number, within
from mm2nn.scoring.pmml.scope import Outcome, Scope


def compile_kernel(model: Element, scope: Scope) -> Outcome:
    child(model, "RadialBasisKernelType")
    dictionary, machine = child(model, "VectorDictionary"), child(model, "SupportVectorMachine")
    needs = [scope.find(each, attribute(each, "field")) for each in within(dictionary, "VectorFields", "FieldRef")]
    vectors = {attribute(each, "id"): _vector(each, len(needs)) for each in children(dictionary, "VectorInstance")}
    chosen = [attribute(each, "vectorId") for each in within(machine, "SupportVectors", "SupportVector")]
    weights = [number(each, "value", 0) for each in within(machine, "Coefficients", "Coefficient")]
    if not len(weights) == len(chosen) == len(vectors.keys() & chosen):
        raise fault(machine, "each support vector needs its own <VectorInstance> and <Coefficient>")
    centres = np.array([vectors[each] for each in chosen]).reshape(len(chosen), len(needs))
    return Outcome(scope.estimate(model, Kernel(centres, np.array(weights)), needs))


def _vector(instance: Element, width: int) -> list[float]:
    array = child(instance, "Array")
    words = (array.text or "").split()
    if len(words) != width:
        raise fault(array, f"this <Array> has {len(words)} numbers, for {width} fields")
    return [as_number(array, word) for word in words]
