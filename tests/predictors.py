"""Predictors of the shape that training builds, with made-up weights, and rows that try their rules."""

import numpy as np
import pandas as pd

from mm2nn.ir.columns import level_key
from mm2nn.ir.estimators import LEAF, Forest, Kernel, Layer, Linear, Network, Tree
from mm2nn.ir.expressions import Constant, as_level, call
from mm2nn.ir.expressions import Reference as R
from mm2nn.ir.predictor import Metric, Predictor
from mm2nn.ir.program import Define, Estimate, Field, Program

FIELDS = (
    Field("temp", "Temp (°C)", unit="°C", missing=("-9999", "n/a")),
    Field("größe", "temp.feature", position=2),
    Field("tool", 'Tool "A&B" <5>', "category", missing=("?", "Not set")),
)
LEVELS = ("a&b <5>", "=1+1", "01", "1", "1.0", "na")
FEATURES = ("temp.feature", "ratio.feature", *(f"tool={level}" for level in LEVELS))
GRADES = ("good", "A&B <5>", "01", "1", "re work")
RAW = pd.DataFrame(
    [
        (20.0, 2.0, "A&B <5>"),
        (35.5, 3.0, " =1+1 "),
        (50.0, 1.0, "01"),
        (50.0, 1.0, "1"),
        (50.0, 1.0, "1.0\xa0"),
        (500.0, 7.0, "NA"),
        (None, 2.0, "1"),
        (-9999.0, 2.0, "1"),
        (20.0, 0.0, "1"),
        (20.0, None, "1"),
        (20.0, 2.0, "C"),
        (20.0, 2.0, None),
        (20.0, 2.0, "?"),
        (20.0, 2.0, " not SET "),
        (20.0, 2.0, "  "),
        (None, None, None),
    ],
    columns=[field.column for field in FIELDS],
)


def typed(raw, fields):
    """The table that the data reader would make."""
    columns = {}
    for field in fields:
        values = raw[field.column]
        if field.kind == "number":
            columns[field.name] = values.mask(values.isin(pd.to_numeric(list(field.missing), errors="coerce")))
        else:
            marked = values.astype(object).map(level_key, na_action="ignore").isin(["", *map(level_key, field.missing)])
            columns[field.name] = values.mask(marked).astype("category")
    return pd.DataFrame(columns, index=raw.index)


def assert_same(found, expected):
    assert list(found.columns) == list(expected.columns)
    for name, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, rtol=1e-9, atol=1e-15, err_msg=name)
        else:
            assert found[name].fillna("<gap>").tolist() == values.fillna("<gap>").tolist(), name


def network(sizes, activations, seed=0, scale=1.0):
    random = np.random.default_rng(seed)
    layers = []
    for inputs, outputs, activation in zip(sizes, sizes[1:], activations, strict=False):
        weights = scale * random.normal(size=(inputs, outputs)) * (random.random((inputs, outputs)) > 0.2)
        layers.append(Layer(weights, random.normal(size=outputs), activation))
    return Network(tuple(layers))


def forest(trees, depth, width):
    random = np.random.default_rng(0)

    def tree(depth):
        nodes = np.arange(2 ** (depth + 1) - 1)
        feature = np.where(nodes < 2**depth - 1, random.integers(width, size=len(nodes)), LEAF)
        threshold = random.choice([0.0, 0.5, *random.normal(size=4)], len(nodes))
        return Tree(feature, threshold, 2 * nodes + 1, 2 * nodes + 2, random.normal(size=len(nodes)))

    return Forest((tree(0), *(tree(depth) for _ in range(trees))))


def _preparation():
    temp, ratio, level = R("temp"), R("ratio"), R("tool.level")
    outside = call("or", call("lessThan", temp, 10), call("greaterThan", temp, 60))
    known = call("isIn", level, *LEVELS)
    clipped = call("min", call("max", temp, -40), 110)
    return (
        Define("ratio", call("/", call("sqrt", R("größe")), R("größe"))),
        Define("tool.level", as_level(R("tool"))),
        Define("ratio.usable", call("not", call("isMissing", ratio))),
        Define("tool.usable", call("if", call("isMissing", level), call("equal", 0, 1), known)),
        Define("accepted", call("and", R("ratio.usable"), R("tool.usable"))),
        Define(
            "temp.note",
            call(
                "if",
                call("isMissing", temp),
                "temp was filled. ",
                call("if", outside, "temp is outside 10 – 60 °C. ", ""),
            ),
        ),
        Define("ratio.note", call("if", R("ratio.usable"), "", "ratio is empty. ")),
        Define(
            "tool.note",
            call("if", call("isMissing", level), "tool is empty. ", call("if", known, "", "tool is unknown. ")),
        ),
        Define("notes", call("concat", R("temp.note"), R("ratio.note"), R("tool.note"))),
        Define("status", call("if", call("equal", R("notes"), ""), "ok", call("trimBlanks", R("notes")))),
        Define("temp.feature", call("if", call("isMissing", temp), 0.1, call("/", call("-", clipped, 35), 15))),
        Define("ratio.feature", call("if", call("isMissing", ratio), 0, call("ln", call("max", ratio, 0.01)))),
        *(
            Define(
                f"tool={each}", call("if", call("isMissing", level), 0, call("if", call("equal", level, each), 1, 0))
            )
            for each in LEVELS
        ),
    )


def regressor(*steps):
    """The steps end with one called `e`."""
    predicted = R("predicted_energy")
    outputs = (
        Define(predicted.name, call("if", R("accepted"), call("-", call("exp", call("*", R("e"), 0.3)), 2))),
        Define("lower_energy", call("-", predicted, 1.5)),
        Define("upper_energy", call("max", call("*", predicted, 1.1), 0)),
    )
    program = Program(FIELDS, (*_preparation(), *steps, *outputs))
    names = (*(step.name for step in outputs), "status")
    return Predictor(Metric("energy", "Energy (J)", "J"), program, names, {"decimal": ",", "separator": "\t"})


def classifier(estimator):
    metric = Metric("grade", "Grade", levels=GRADES)
    shares = tuple(f"share.{level}" for level in GRADES)
    steps = (
        Estimate(shares, estimator, FEATURES),
        *(
            Define(name, call("if", R("accepted"), R(share)))
            for name, share in zip(metric.probabilities, shares, strict=True)
        ),
        Define(metric.predicted, call("likeliest", *map(R, metric.probabilities), *GRADES)),
    )
    return Predictor(
        metric, Program(FIELDS, _preparation() + steps), (metric.predicted, *metric.probabilities, "status")
    )


def of_expressions(fields, expressions):
    """A predictor with an output for each expression."""
    steps = [Define(f"out{place}", expression) for place, expression in enumerate(expressions)]
    steps = [Define("predicted_y", Constant(1.0)), *steps, Define("status", Constant("ok"))]
    return Predictor(Metric("y", "Y"), Program(tuple(fields), tuple(steps)), tuple(step.name for step in steps))


def _one(estimator):
    return regressor(Estimate(("e",), estimator, FEATURES))


def _mean():
    steps = (
        Estimate(("e",), Linear(np.zeros(0), 4.25), ()),
        Define("predicted_y", R("e")),
        Define("status", Constant("ok")),
    )
    return Predictor(Metric("y", "Y"), Program((), steps), ("predicted_y", "status"))


WIDTH = len(FEATURES)
_random = np.random.default_rng(1)
PREDICTORS = {
    "network": _one(network([WIDTH, 4, 3, 3, 1], ["tanh", "rectifier", "logistic", "identity"])),
    "no hidden layer": _one(network([WIDTH, 1], ["identity"])),
    "saturated": _one(
        Network((*network([WIDTH, 3], ["logistic"], scale=1e4).layers, *network([3, 1], ["identity"]).layers))
    ),
    "linear": _one(Linear(_random.normal(size=WIDTH), 0.5)),
    "mean": _mean(),
    "forest": _one(forest(3, 4, WIDTH)),
    "kernel": _one(Kernel(_random.normal(size=(20, WIDTH)) / 2, _random.normal(size=20))),
    "committee": regressor(
        *(Estimate((f"m{seed}",), network([WIDTH, 2, 1], ["tanh", "identity"], seed), FEATURES) for seed in range(3)),
        Define("bent", call("sin", R("m2"))),
        Estimate(("blend",), Linear(np.full(4, 0.25), 0.0), ("m0", "m1", "bent", "temp.feature")),
        Define("e", call("+", R("blend"), R("bent"))),
    ),
    "classifier": classifier(network([WIDTH, 4, len(GRADES)], ["tanh", "softmax"])),
    "huge logits": classifier(network([WIDTH, len(GRADES)], ["softmax"], scale=1e4)),
    "tie": classifier(Network((Layer(np.zeros((WIDTH, 5)), np.array([0.0, 1, 1, 1, 1]), "softmax"),))),
}
