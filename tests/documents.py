"""Small PMML documents in the manner of other tools, over the numbers x and y and the text c."""

import itertools

import pandas as pd

ROWS = pd.DataFrame(
    itertools.product([-1.5, 0.1, 1.0, 7.0, None], [0.5, 2.0, None], ["a", "b c", "A", None]), columns=["x", "y", "c"]
)
CLASSES = '<DataField name="t" optype="categorical" dataType="string"><Value value="p"/><Value value="q"/></DataField>'


def model(kind, body, attributes="", function="regression", x="", head=""):
    fields = f'<MiningField name="x" {x}/><MiningField name="y"/><MiningField name="c"/>'
    fields += '<MiningField name="t" usageType="target"/>' * (function != "clustering")
    return (
        f'<{kind} functionName="{function}" {attributes}>\n<MiningSchema>{fields}</MiningSchema>{head}{body}</{kind}>'
    )


def document(content, shared="", x="", x_type="double"):
    classifies = 'functionName="classification"' in content.partition(">")[0]
    return f"""<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/><DataDictionary>
<DataField name="x" optype="continuous" dataType="{x_type}">{x}</DataField>
<DataField name="y" optype="continuous" dataType="double"/><DataField name="c" optype="categorical" dataType="string"/>
{CLASSES if classifies else '<DataField name="t" optype="continuous" dataType="double"/>'}
</DataDictionary><TransformationDictionary>{shared}</TransformationDictionary>
{content}</PMML>""".encode()


def table(field="x", coefficient=1, attributes=""):
    term = f'<NumericPredictor name="{field}" coefficient="{coefficient}"/>'
    return f'<RegressionTable intercept="0" {attributes}>{term}</RegressionTable>'


def formula(expression, functions=""):
    derived = f'<DerivedField name="d" optype="continuous" dataType="double">{expression}</DerivedField>'
    return document(model("RegressionModel", table("d")), functions + derived)


def apply(function, *arguments, attributes=""):
    def markup(each):
        if each in ("x", "y", "c"):
            return f'<FieldRef field="{each}"/>'
        return each if str(each).startswith("<") else f"<Constant>{each}</Constant>"

    return f'<Apply function="{function}" {attributes}>{"".join(map(markup, arguments))}</Apply>'


def when(field, operator, value=None):
    return f'<SimplePredicate field="{field}" operator="{operator}"' + (
        "/>" if value is None else f' value="{value}"/>'
    )


def joined(operator, *parts):
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(parts)}</CompoundPredicate>'


def tree(attributes="", function="regression", tests=None, shift=0):
    def node(name, test, p, q, *children):
        score = p - q + shift if function == "regression" else "p" if p + shift > q else "q"
        shares = (
            f'<ScoreDistribution value="p" recordCount="{p + shift}"/><ScoreDistribution value="q" recordCount="{q}"/>'
        )
        default = f'defaultChild="{name}{len(name) - 1}"' * bool(children)
        inside = shares * (function != "regression") + "".join(children)
        return f'<Node id="{name}" score="{score}" recordCount="{p + shift + q}" {default}>{test}{inside}</Node>\n'

    first, second = tests or (when("x", "lessThan", 1), when("x", "greaterOrEqual", 1))
    leaves = node("n00", when("y", "greaterThan", 0.5), 9, 2), node("n01", when("y", "lessOrEqual", 0.5), 1, 6)
    root = node("n", "<True/>", 13, 28, node("n0", first, 10, 8, *leaves), node("n1", second, 3, 20))
    return model("TreeModel", root, attributes, function)


def ensemble(method, *members, function="regression", attributes="", tests=()):
    segments = (
        f'<Segment id="{place}" weight="{place + 1.5}">{test or "<True/>"}{member}</Segment>'
        for place, (member, test) in enumerate(itertools.zip_longest(members, tests))
    )
    body = f'<Segmentation multipleModelMethod="{method}" {attributes}>{"".join(segments)}</Segmentation>'
    return document(model("MiningModel", body, function=function))


def network(activation):
    inputs = "".join(
        f'<NeuralInput id="{name}"><DerivedField optype="continuous" dataType="double"><FieldRef field="{name}"/>'
        "</DerivedField></NeuralInput>"
        for name in "xy"
    )
    body = f"""<NeuralInputs>{inputs}</NeuralInputs>
<NeuralLayer><Neuron id="h" bias="0.3"><Con from="x" weight="0.4"/><Con from="y" weight="-0.7"/></Neuron></NeuralLayer>
<NeuralLayer activationFunction="identity"><Neuron id="o" bias="0"><Con from="h" weight="2"/><Con from="x" weight="1"/>
</Neuron></NeuralLayer><NeuralOutputs><NeuralOutput outputNeuron="o">
<DerivedField optype="continuous" dataType="double"><NormContinuous field="t">{LINE}</NormContinuous></DerivedField>
</NeuralOutput></NeuralOutputs>"""
    return document(model("NeuralNetwork", body, f'activationFunction="{activation}"'))


def clusters(measure):
    body = f"""<ComparisonMeasure kind="distance">{measure}</ComparisonMeasure>
<ClusteringField field="x"/><ClusteringField field="y" fieldWeight="3"/>
<Cluster id="7"><Array type="real">0 0.3</Array></Cluster><Cluster id="8"><Array type="real">2 2.1</Array></Cluster>"""
    return document(model("ClusteringModel", body, 'modelClass="centerBased" numberOfClusters="2"', "clustering"))


LINE = '<LinearNorm orig="0" norm="0"/><LinearNorm orig="0.5" norm="0.8"/><LinearNorm orig="2" norm="1"/>'
RANGE = '<Interval closure="closedOpen" leftMargin="0" rightMargin="7"/>'
IN_SET = (
    '<SimpleSetPredicate field="c" booleanOperator="isIn"><Array type="string">a "b c"</Array></SimpleSetPredicate>'
)
LAST = 'noTrueChildStrategy="returnLastPrediction"'
STRATEGIES = ["none", "lastPrediction", "nullPrediction", "defaultChild"]
TWO_TABLES = table("x", 0.1, 'targetCategory="q"') + table("y", 0, 'targetCategory="p"')
CHAINED = '<Output><OutputField name="o" feature="predictedValue" dataType="double" optype="continuous"/></Output>'
DOCUMENTS = {
    **{
        f"tree {function} {strategy} {last}": document(tree(f'missingValueStrategy="{strategy}" {last}', function))
        for function, strategy, last in itertools.product(["regression", "classification"], STRATEGIES, ["", LAST])
    },
    **{
        f"tree {operator}": document(tree(LAST, tests=(joined(operator, when("x", "lessThan", 1), IN_SET), "<True/>")))
        for operator in ["and", "or", "surrogate"]
    },
    "tree isMissing": document(tree(LAST, tests=(when("c", "isMissing"), when("c", "notEqual", "a")))),
    "tree float": document(tree(LAST, tests=(when("x", "lessOrEqual", 0.1), "<True/>")), x_type="float"),
    **{
        f"ensemble {method}": ensemble(method, *(tree(LAST, shift=shift) for shift in (0, 3, 30)))
        for method in ["sum", "average", "weightedAverage", "median"]
    },
    **{
        f"classes {method}": ensemble(
            method, *(tree(LAST, "classification", shift=shift) for shift in (0, 7, 30)), function="classification"
        )
        for method in ["average", "weightedAverage", "majorityVote", "weightedMajorityVote"]
    },
    **{
        f"some segments {method}": ensemble(method, tree(LAST), tree(LAST, shift=5), tests=[IN_SET])
        for method in ["selectFirst", "sum", "weightedAverage"]
    },
    "chain": ensemble(
        "modelChain",
        model("RegressionModel", table(), head=CHAINED),
        model("RegressionModel", table("o", 3)).replace('name="c"', 'name="o"'),
    ),
    **{
        f"link {method}": document(
            model("RegressionModel", TWO_TABLES, f'normalizationMethod="{method}"', "classification")
        )
        for method in ["softmax", "logit", "probit", "cloglog", "loglog", "cauchit"]
    },
    **{f"network {name}": network(name) for name in ["tanh", "Gauss", "Elliott", "arctan", "sine", "exponential"]},
    **{f"clusters {name}": clusters(f"<{name}/>") for name in ["euclidean", "cityBlock", "chebychev"]},
    **{
        f"input {treatment}": document(model("RegressionModel", table(), x=treatment), x=RANGE)
        for treatment in [
            "",
            'invalidValueTreatment="asMissing" missingValueReplacement="4"',
            'invalidValueTreatment="asIs" outliers="asExtremeValues" lowValue="0.5" highValue="2"',
            'invalidValueTreatment="asIs" outliers="asMissingValues" lowValue="0" highValue="2"',
        ]
    },
    "targets": document(
        model(
            "RegressionModel",
            table(),
            head='<Targets><Target field="t" min="0" max="5" rescaleFactor="2.2" rescaleConstant="1" '
            'castInteger="ceiling"/></Targets>',
        )
    ),
    **{
        f"norm {outliers}": formula(f'<NormContinuous field="x" outliers="{outliers}">{LINE}</NormContinuous>')
        for outliers in ["asIs", "asMissingValues", "asExtremeValues"]
    },
    "indicator": formula('<NormDiscrete field="c" value="a" mapMissingTo="5"/>'),
    "bins": formula(
        '<Discretize field="x" defaultValue="3" mapMissingTo="4" dataType="double">'
        f'<DiscretizeBin binValue="2">{RANGE}</DiscretizeBin></Discretize>'
    ),
    "map": formula(
        '<MapValues outputColumn="o" defaultValue="3" mapMissingTo="4" dataType="double">'
        '<FieldColumnPair field="c" column="c"/><FieldColumnPair field="y" column="y"/><InlineTable>'
        "<row><c>a</c><y>2.0</y><o>1</o></row><row><c>A</c><y>0.5</y><o>2</o></row></InlineTable></MapValues>"
    ),
    **{name: formula(apply(name, "x")) for name in ["round", "rint", "atan", "tanh", "expm1", "erf", "stdNormalCDF"]},
    **{name: formula(apply(name, "x", "y")) for name in ["sum", "avg", "min", "product", "modulo", "threshold"]},
    "texts": formula(
        apply("stringLength", apply("concat", apply("replace", "c", "[ab]", "zz"), apply("uppercase", "c")))
    ),
    "choice": formula(apply("if", apply("isNotIn", "c", "a", "A"), "x", 2)),
    "defined": formula(
        apply("twice", "y"),
        '<DefineFunction name="twice" optype="continuous" dataType="double"><ParameterField name="x"/>'
        f"{apply('*', 'x', 2)}</DefineFunction>",
    ),
}
