"""The part of PMML that is understood. Anything else is refused, since skipping it could change a result."""

from dataclasses import dataclass

from mm2nn.core.functions import Type

NAMESPACE = "http://www.dmg.org/PMML-4_4"
EXTENDER = "mm2nn"
DATA_TYPES: dict[Type, str] = {"number": "double", "text": "string", "truth": "boolean"}

_SPACES = r"[\s\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+"
OUTER_SPACES = f"^{_SPACES}|{_SPACES}$"  # what `str.strip` takes off, as a Java pattern


@dataclass(frozen=True)
class Rule:
    attributes: dict[str, frozenset[str]]  # with the values allowed; none means any
    children: dict[str, bool]  # with whether each may repeat


def _rule(attributes: str = "", children: str = "") -> Rule:
    """Attributes are `name` or `name=one|other`; a child that may repeat is `Name*`."""
    pairs = (word.partition("=") for word in attributes.split())
    return Rule(
        {name: frozenset(values.split("|") if values else ()) for name, _, values in pairs},
        {word.rstrip("*"): word.endswith("*") for word in children.split()},
    )


MODELS = "MiningModel NeuralNetwork RegressionModel SupportVectorMachineModel TreeModel"
EXPRESSIONS = "Apply Constant FieldRef"
_TYPED = "name displayName optype=continuous|categorical dataType=double|string|boolean"
_MODEL = "modelName algorithmName functionName=regression"
_HEAD = "MiningSchema Output LocalTransformations ModelVerification"
_ACTIVATION = "activationFunction=identity|tanh|logistic|rectifier"

FREE_FORM = {"Extension", "Header", "row"}  # their content cannot change a result
RULES = {
    "PMML": _rule("version=4.4", f"Header DataDictionary {MODELS}"),
    "DataDictionary": _rule("numberOfFields", "DataField*"),
    "DataField": _rule(f"{_TYPED} dataType=double|string", "Value*"),
    "Value": _rule("value property=valid|missing"),
    "MiningSchema": _rule("", "MiningField*"),
    "MiningField": _rule("name usageType=active|target"),
    "LocalTransformations": _rule("", "DerivedField*"),
    "DerivedField": _rule(_TYPED, EXPRESSIONS),
    "Apply": _rule("function invalidValueTreatment=asMissing", "Apply* Constant* FieldRef*"),
    "Constant": _rule("dataType=double|string"),
    "FieldRef": _rule("field"),
    "Output": _rule("", "OutputField*"),
    "OutputField": _rule(
        f"{_TYPED} targetField isFinalResult=true|false feature=predictedValue|transformedValue", EXPRESSIONS
    ),
    "MiningModel": _rule(f"{_MODEL}|classification", f"{_HEAD} Segmentation"),
    "Segmentation": _rule("multipleModelMethod=modelChain|sum", "Segment*"),
    "Segment": _rule("id", f"True {MODELS}"),
    "True": _rule(),
    "RegressionModel": _rule(
        f"{_MODEL}|classification normalizationMethod=none|simplemax", f"{_HEAD} RegressionTable*"
    ),
    "RegressionTable": _rule("intercept targetCategory", "NumericPredictor*"),
    "NumericPredictor": _rule("name coefficient"),
    "NeuralNetwork": _rule(f"{_MODEL} {_ACTIVATION}", f"{_HEAD} NeuralInputs NeuralLayer* NeuralOutputs"),
    "NeuralInputs": _rule("numberOfInputs", "NeuralInput*"),
    "NeuralInput": _rule("id", "DerivedField"),
    "NeuralLayer": _rule(f"numberOfNeurons {_ACTIVATION}", "Neuron*"),
    "Neuron": _rule("id bias", "Con*"),
    "Con": _rule("from weight"),
    "NeuralOutputs": _rule("numberOfOutputs", "NeuralOutput*"),
    "NeuralOutput": _rule("outputNeuron", "DerivedField"),
    "TreeModel": _rule(_MODEL, f"{_HEAD} Node"),
    "Node": _rule("id score", "True SimplePredicate Node*"),
    "SimplePredicate": _rule("field operator=lessOrEqual value"),
    "SupportVectorMachineModel": _rule(_MODEL, f"{_HEAD} RadialBasisKernelType VectorDictionary SupportVectorMachine"),
    "RadialBasisKernelType": _rule("gamma=1"),
    "VectorDictionary": _rule("numberOfVectors", "VectorFields VectorInstance*"),
    "VectorFields": _rule("numberOfFields", "FieldRef*"),
    "VectorInstance": _rule("id", "Array"),
    "Array": _rule("n type=real"),
    "SupportVectorMachine": _rule("", "SupportVectors Coefficients"),
    "SupportVectors": _rule("", "SupportVector*"),
    "SupportVector": _rule("vectorId"),
    "Coefficients": _rule("", "Coefficient*"),
    "Coefficient": _rule("value"),
    "ModelVerification": _rule("recordCount fieldCount", "VerificationFields InlineTable"),
    "VerificationFields": _rule("", "VerificationField*"),
    "VerificationField": _rule("field column precision zeroThreshold"),
    "InlineTable": _rule("", "row*"),
}
