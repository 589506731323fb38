"""The document is a model chain: a segment for each estimate, then one that gives the target.

Steps that need only the data are transformations of the chain. A step that needs an estimate is
local to each segment that uses it. The outputs stand on the last segment, because pypmml gives
wrong values for a chain's own outputs when they use its transformations.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version

import pandas as pd

from mm2nn.generators.pmml.lowering import guard_gaps, lower_program
from mm2nn.generators.pmml.markup import (
    Symbols,
    data_field,
    derived_field,
    document,
    element,
    extensions,
    mining_schema,
    segmentation,
    type_attributes,
)
from mm2nn.generators.pmml.models import print_model, regression_table
from mm2nn.generators.pmml.verification import stable_rows, verification
from mm2nn.ir.expressions import Reference, call
from mm2nn.ir.history import dump_history
from mm2nn.ir.predictor import Metric, Predictor
from mm2nn.ir.program import Define, Estimate, Step


def render(predictor: Predictor, examples: pd.DataFrame) -> bytes:
    """The predictor as a PMML file. The stable rows of `examples`, a typed table, become its verification rows.

    Of a soft sensor it holds the core. The history is an extension, which only mm2nn reads.
    """
    history = predictor.parts and dump_history(predictor.parts[1])
    predictor = replace(predictor.core, reading=predictor.reading)
    examples = stable_rows(predictor, examples)
    expected = predictor.evaluate(examples)
    program, examples = lower_program(predictor.program.then(*_ballots(predictor.metric)), examples)
    chain = _Chain(replace(predictor, program=guard_gaps(program)))
    symbols, metric = chain.symbols, predictor.metric
    inputs = examples[[field.name for field in program.fields]].rename(columns=symbols.names)
    target = element(
        "DataField",
        extensions(
            {"name": metric.name, "unit": metric.unit, "column": symbols.target != metric.column and metric.column}
        ),
        *(element("Value", value=level) for level in metric.levels),
        name=symbols.target,
        **type_attributes("text" if metric.levels else "number"),
    )
    return document(
        element(
            "Header",
            extensions({"reading": dict(sorted(predictor.reading.items())), "history": history}),
            element("Application", name="mm2nn", version=version("mm2nn")),
        ),
        element(
            "DataDictionary",
            *map(data_field, program.fields),
            target,
            *(element("DataField", name=name, **type_attributes("number")) for name in chain.inner_targets),
        ),
        element(
            "MiningModel",
            mining_schema((field.column for field in program.fields), [symbols.target]),
            chain.transformations(chain.preparation),
            segmentation("modelChain", [*map(chain.segment, chain.estimates), chain.last_segment()]),
            verification(inputs, expected.rename(columns=symbols.outputs)),
            modelName=metric.name,
            functionName=chain.function,
        ),
    )


def _ballots(metric: Metric) -> list[Define]:
    """1 for the predicted level, which need not be the likeliest; an engine takes the target from these."""
    chosen = Reference(metric.predicted)
    return [
        Define(f"{metric.predicted}.is.{place}", call("if", call("equal", chosen, level), 1, 0))
        for place, level in enumerate(metric.levels)
    ]


class _Chain:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.symbols = predictor, Symbols(predictor)
        self.function = "classification" if predictor.metric.levels else "regression"
        self.estimates = [step for step in predictor.program.steps if isinstance(step, Estimate)]
        self.preparation, self.later = _split(predictor.program.steps)
        width = max((len(step.gives) for step in self.estimates), default=0)
        # A network must name a target for each output neuron, and an estimate is not yet in the metric's unit.
        self.inner_targets = [self.symbols.claim(f"estimate.{place}") for place in range(1, width + 1)]

    def segment(self, step: Estimate) -> str:
        names, targets = self.symbols.names, self.inner_targets[: len(step.gives)]
        outputs = [
            element(
                "OutputField",
                name=names[name],
                **type_attributes("number"),
                feature="predictedValue",
                targetField=target,
                isFinalResult="false",
            )
            for name, target in zip(step.gives, targets, strict=True)
        ]
        return print_model(
            step.estimator, self.head(step.needs, targets, outputs), [names[name] for name in step.needs], targets
        )

    def last_segment(self) -> str:
        metric, names = self.predictor.metric, self.symbols.names
        sources = [step.name for step in _ballots(metric)] or [metric.predicted]
        tables = [
            regression_table([names[source]], [1.0], 0, level)
            for source, level in zip(sources, metric.levels or [None], strict=True)
        ]
        outputs = [self.output(name) for name in self.predictor.outputs]
        # pypmml works out a text that is a gap once more inside the segment, from the fields that it sees there.
        fields = [field.name for field in self.predictor.program.fields]
        return element(
            "RegressionModel",
            self.head([*fields, *sources, *self.predictor.outputs], [self.symbols.target], outputs),
            *tables,
            functionName=self.function,
            normalizationMethod="simplemax" if metric.levels else None,
        )

    def output(self, name: str) -> str:
        """JPMML raises where a segment's `predictedValue` or `probability` output is a gap, so none is used."""
        symbols = self.symbols
        return element(
            "OutputField",
            extensions({"name": symbols.outputs[name] != name and name}),
            element("FieldRef", field=symbols.names[name]),
            name=symbols.outputs[name],
            **type_attributes(symbols.types[name]),
            feature="transformedValue",
        )

    def head(self, needs: Iterable[str], targets: Sequence[str], outputs: Sequence[str]) -> str:
        needed = dict.fromkeys(needs)
        local: list[Define] = []
        for step in reversed(self.later):
            if step.name in needed:
                del needed[step.name]
                needed.update(dict.fromkeys(step.needs))
                local.append(step)
        schema = mining_schema((self.symbols.names[name] for name in needed), targets)
        return "\n".join([schema, element("Output", *outputs), self.transformations(local[::-1])]).rstrip()

    def transformations(self, steps: Sequence[Define]) -> str:
        fields = [derived_field(step, self.symbols) for step in steps]
        return element("LocalTransformations", *fields) if fields else ""


def _split(steps: Iterable[Step]) -> tuple[list[Define], list[Define]]:
    """The definitions that need no estimate, and those that do."""
    estimated: set[str] = set()
    before: list[Define] = []
    after: list[Define] = []
    for step in steps:
        is_late = isinstance(step, Estimate) or not estimated.isdisjoint(step.needs)
        if is_late:
            estimated.update(step.gives)
        if isinstance(step, Define):
            (after if is_late else before).append(step)
    return before, after
