"""The part of PMML that is understood. Anything else is refused, since skipping it could change a result."""

from dataclasses import dataclass

from mm2nn.ir.functions import Type

NAMESPACE = "http://www.dmg.org/PMML-4_4"
EXTENDER = "mm2nn"
DATA_TYPES: dict[Type, str] = {"number": "double", "text": "string", "truth": "boolean"}
TYPES: dict[str, Type] = {
    "double": "number",
    "float": "number",
    "integer": "number",
    "string": "text",
    "boolean": "truth",
}
ROUNDINGS = ("floor", "ceil")  # mm2nn writes them by way of `rint`


@dataclass(frozen=True)
class ElementRule:
    """The attributes and children that an element may have."""

    attributes: dict[str, frozenset[str]]  # with the values allowed; none means any
    children: dict[str, bool]  # with whether each may repeat


def _rule(attributes: str = "", children: str = "") -> ElementRule:
    """Attributes are `name` or `name=one|other`; a child that may repeat is `Name*`."""
    pairs = (word.partition("=") for word in attributes.split())
    return ElementRule(
        {name: frozenset(values.split("|") if values else ()) for name, _, values in pairs},
        {word.rstrip("*"): word.endswith("*") for word in children.split()},
    )


MODELS = "ClusteringModel MiningModel NeuralNetwork RegressionModel SupportVectorMachineModel TreeModel"
EXPRESSIONS = "Apply Constant Discretize FieldRef MapValues NormContinuous NormDiscrete"
PREDICATES = "CompoundPredicate False SimplePredicate SimpleSetPredicate True"
MEASURES = "chebychev cityBlock euclidean minkowski squaredEuclidean"
_TYPED = "name displayName optype=continuous|categorical|ordinal dataType"
_MODEL = (
    "modelName algorithmName isScorable=true x-mathContext=float|double "
    "functionName=regression|classification|clustering"
)
_HEAD = "MiningSchema Output ModelStats ModelExplanation Targets LocalTransformations ModelVerification"
_LAYER = (
    "activationFunction=identity|tanh|logistic|rectifier|threshold|exponential|reciprocal|square|Gauss|sine|cosine"
    "|Elliott|arctan normalizationMethod=none|simplemax|softmax threshold width altitude"
)
_OUTLIERS = "outliers=asIs|asMissingValues|asExtremeValues"
_COMPARE = "compareFunction=absDiff|gaussSim|delta|equal"
_ON_MISSING = "missingPredictionTreatment=returnMissing|skipSegment|continue"


def _many(names: str) -> str:
    return " ".join(f"{name}*" for name in names.split())


# Their content cannot change a result.
FREE_FORM = {
    *("Extension", "Header", "row", "MiningBuildTask", "ModelStats", "ModelExplanation"),
    *("Partition", "Covariances", "KohonenMap", "Decisions", "Taxonomy"),
}
RULES = {
    "PMML": _rule("version x-baseVersion", f"Header MiningBuildTask DataDictionary TransformationDictionary {MODELS}"),
    "DataDictionary": _rule("numberOfFields", "DataField* Taxonomy*"),
    "DataField": _rule(f"{_TYPED} isCyclic=0 taxonomy", "Value* Interval*"),
    "Value": _rule("value displayValue property=valid|missing|invalid"),
    "Interval": _rule("closure=openOpen|openClosed|closedOpen|closedClosed leftMargin rightMargin"),
    "MiningSchema": _rule("", "MiningField*"),
    "MiningField": _rule(
        f"name optype importance {_OUTLIERS} lowValue highValue missingValueReplacement missingValueTreatment "
        "usageType=active|target|predicted|supplementary|frequencyWeight|analysisWeight "
        "invalidValueTreatment=returnInvalid|asIs|asMissing|asValue invalidValueReplacement x-invalidValueReplacement"
    ),
    "TransformationDictionary": _rule("", "DefineFunction* DerivedField*"),
    "DefineFunction": _rule(_TYPED, f"ParameterField* {EXPRESSIONS}"),
    "ParameterField": _rule(_TYPED),
    "LocalTransformations": _rule("", "DerivedField*"),
    "DerivedField": _rule(_TYPED, f"{EXPRESSIONS} Value* Interval*"),
    "Apply": _rule(
        "function mapMissingTo defaultValue invalidValueTreatment=returnInvalid|asIs|asMissing", _many(EXPRESSIONS)
    ),
    "Constant": _rule("dataType missing=true|false"),
    "FieldRef": _rule("field mapMissingTo"),
    "NormContinuous": _rule(f"field mapMissingTo {_OUTLIERS}", "LinearNorm*"),
    "LinearNorm": _rule("orig norm"),
    "NormDiscrete": _rule("field value mapMissingTo method=indicator"),
    "Discretize": _rule("field mapMissingTo defaultValue dataType", "DiscretizeBin*"),
    "DiscretizeBin": _rule("binValue", "Interval"),
    "MapValues": _rule("outputColumn mapMissingTo defaultValue dataType", "FieldColumnPair* InlineTable"),
    "FieldColumnPair": _rule("field column"),
    "Targets": _rule("", "Target*"),
    "Target": _rule(
        "field optype castInteger=round|ceiling|floor min max rescaleConstant rescaleFactor", "TargetValue*"
    ),
    "TargetValue": _rule("value displayValue priorProbability defaultValue", "Partition"),
    "Output": _rule("", "OutputField*"),
    "OutputField": _rule(
        f"{_TYPED} targetField value segmentId isFinalResult=true|false rank=1 rankOrder=descending isMultiValued=0 "
        "rankBasis algorithm ruleFeature feature=predictedValue|predictedDisplayValue|transformedValue|decision"
        "|probability|confidence|entityId|clusterId|affinity|clusterAffinity|entityAffinity",
        f"{EXPRESSIONS} Decisions Value*",
    ),
    "True": _rule(),
    "False": _rule(),
    "SimplePredicate": _rule(
        "field value operator=equal|notEqual|lessThan|lessOrEqual|greaterThan|greaterOrEqual|isMissing|isNotMissing"
    ),
    "SimpleSetPredicate": _rule("field booleanOperator=isIn|isNotIn", "Array"),
    "CompoundPredicate": _rule("booleanOperator=and|or|xor|surrogate", _many(PREDICATES)),
    "MiningModel": _rule(_MODEL, f"{_HEAD} Segmentation"),
    "Segmentation": _rule(
        f"{_ON_MISSING} x-{_ON_MISSING} missingThreshold multipleModelMethod=modelChain|selectFirst|sum|weightedSum"
        "|x-weightedSum|average|weightedAverage|median|weightedMedian|x-weightedMedian|max"
        "|majorityVote|weightedMajorityVote",
        "Segment*",
    ),
    "Segment": _rule("id weight", f"{PREDICATES} {MODELS}"),
    "RegressionModel": _rule(
        f"{_MODEL} modelType targetFieldName "
        "normalizationMethod=none|simplemax|softmax|logit|probit|cloglog|loglog|cauchit|exp",
        f"{_HEAD} RegressionTable*",
    ),
    "RegressionTable": _rule("intercept targetCategory", "NumericPredictor* CategoricalPredictor* PredictorTerm*"),
    "NumericPredictor": _rule("name coefficient exponent"),
    "CategoricalPredictor": _rule("name value coefficient"),
    "PredictorTerm": _rule("name coefficient", "FieldRef*"),
    "NeuralNetwork": _rule(f"{_MODEL} {_LAYER} numberOfLayers", f"{_HEAD} NeuralInputs NeuralLayer* NeuralOutputs"),
    "NeuralInputs": _rule("numberOfInputs", "NeuralInput*"),
    "NeuralInput": _rule("id", "DerivedField"),
    "NeuralLayer": _rule(f"numberOfNeurons {_LAYER}", "Neuron*"),
    "Neuron": _rule("id bias width altitude", "Con*"),
    "Con": _rule("from weight"),
    "NeuralOutputs": _rule("numberOfOutputs", "NeuralOutput*"),
    "NeuralOutput": _rule("outputNeuron", "DerivedField"),
    "TreeModel": _rule(
        f"{_MODEL} splitCharacteristic missingValuePenalty "
        "noTrueChildStrategy=returnNullPrediction|returnLastPrediction "
        "missingValueStrategy=none|lastPrediction|nullPrediction|defaultChild|weightedConfidence|aggregateNodes",
        f"{_HEAD} Node",
    ),
    "Node": _rule("id score recordCount defaultChild", f"{PREDICATES} Partition ScoreDistribution* Node*"),
    "ScoreDistribution": _rule("value recordCount confidence probability"),
    "ClusteringModel": _rule(
        f"{_MODEL} modelClass=centerBased numberOfClusters",
        f"{_HEAD} ComparisonMeasure ClusteringField* MissingValueWeights Cluster*",
    ),
    "ComparisonMeasure": _rule(f"kind=distance|similarity {_COMPARE} minimum maximum", MEASURES),
    **dict.fromkeys(MEASURES.split(), _rule()),
    "minkowski": _rule("p-parameter"),
    "ClusteringField": _rule(f"field isCenterField=true|false fieldWeight similarityScale {_COMPARE}"),
    "MissingValueWeights": _rule("", "Array"),
    "Cluster": _rule("id name size", "KohonenMap Array Partition Covariances"),
    "SupportVectorMachineModel": _rule(
        f"{_MODEL} functionName=regression svmRepresentation=SupportVectors",
        f"{_HEAD} RadialBasisKernelType VectorDictionary SupportVectorMachine",
    ),
    "RadialBasisKernelType": _rule("gamma=1 description"),
    "VectorDictionary": _rule("numberOfVectors", "VectorFields VectorInstance*"),
    "VectorFields": _rule("numberOfFields", "FieldRef*"),
    "VectorInstance": _rule("id", "Array"),
    "Array": _rule("n type=real|int|string"),
    "SupportVectorMachine": _rule("", "SupportVectors Coefficients"),
    "SupportVectors": _rule("numberOfSupportVectors numberOfAttributes", "SupportVector*"),
    "SupportVector": _rule("vectorId"),
    "Coefficients": _rule("numberOfCoefficients absoluteValue=0", "Coefficient*"),
    "Coefficient": _rule("value"),
    "ModelVerification": _rule("recordCount fieldCount", "VerificationFields InlineTable"),
    "VerificationFields": _rule("", "VerificationField*"),
    "VerificationField": _rule("field column precision zeroThreshold"),
    "InlineTable": _rule("", "row*"),
}
