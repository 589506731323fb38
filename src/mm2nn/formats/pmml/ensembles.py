"""Combines the results of a MiningModel's segments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mm2nn.formats.pmml.estimators import Normalization
from mm2nn.formats.pmml.functions import call
from mm2nn.formats.pmml.markup import Element, attribute, fault, number
from mm2nn.formats.pmml.scope import ModelResults, Scope
from mm2nn.formats.pmml.trees import PredicateFeatures, class_places, parse_tree, sum_trees
from mm2nn.formats.pmml.values import level_names, likeliest
from mm2nn.ir.estimators import Linear
from mm2nn.ir.expressions import Constant, Expression

SUMS = ("sum", "weightedSum")
MEANS = ("average", "weightedAverage")
VOTES = ("majorityVote", "weightedMajorityVote")


@dataclass(frozen=True)
class Segment:
    """One compiled model of an ensemble."""

    outcome: ModelResults
    active: Expression | None  # None if it always is
    weight: float


@dataclass(frozen=True)
class Ensemble:
    """A `Segmentation`: how its models' results are summed, averaged, voted on or chosen among."""

    element: Element  # the segmentation
    scope: Scope
    classifies: bool

    @property
    def method(self) -> str:
        return attribute(self.element, "multipleModelMethod").removeprefix("x-")

    @property
    def on_missing(self) -> str:
        get = self.element.get
        return get("missingPredictionTreatment") or get("x-missingPredictionTreatment") or "continue"

    def weight(self, segment: Element) -> float:
        return number(segment, "weight", 1) if self.method.startswith("weighted") else 1.0

    def apply(self, function: str, *arguments: Expression | float | str) -> Expression:
        return self.scope.apply(self.element, function, *arguments)

    def adds_up(self) -> bool:
        methods = MEANS + VOTES if self.classifies else MEANS + SUMS
        return self.method in methods and self.on_missing != "skipSegment"

    def combine_trees(self, members: Sequence[tuple[Element, Scope, float]]) -> ModelResults:
        """Trees that all count for every row, and whose results add up."""
        features, weights = PredicateFeatures(), [weight for _, _, weight in members]
        trees, total = [parse_tree(model, features, scope) for model, scope, _ in members], sum(weights)
        levels: tuple[str, ...] = ()
        if not self.classifies:
            tables = [tree.scores() for tree in trees]
        else:
            levels, places = class_places(self.element, trees, self.scope)
            if self.method in VOTES:
                ballots = (np.nan_to_num(tree.winners(places), nan=len(levels)) for tree in trees)
                tables = [(each[:, None] == np.arange(len(levels) + 1)).astype(float) for each in ballots]
            else:
                tables = [tree.table("probability", places) for tree in trees]
        weighted = [table * weight for table, weight in zip(tables, weights, strict=True)]
        sums = sum_trees(self.element, trees, weighted, features, self.scope)
        if self.method in VOTES:
            return self._count_votes(dict(zip(levels, sums, strict=False)), sums[-1], Constant(total))
        results = sums if self.method in SUMS else tuple(self.apply("/", each, total) for each in sums)
        return self._classify(dict(zip(levels, results, strict=True))) if levels else ModelResults(results)

    def combine(self, members: Sequence[Segment]) -> ModelResults:
        if self.method in ("selectFirst", "modelChain"):
            return self._select_segment(members)
        for member in members:
            if len(member.outcome.predicted) > 1 or bool(member.outcome.levels) != self.classifies:
                raise fault(self.element, "the segments must each give one result of the model's own kind")
        if self.method in ((*SUMS, "weightedMedian") if self.classifies else VOTES):
            raise fault(self.element, f'multipleModelMethod="{self.method}" is not supported for this kind of model')
        lost = [
            self._where(each, self.apply("truthToNumber", self.apply("isMissing", each.outcome.predicted[0])))
            for each in members
        ]
        missing, total = (
            self._sum(members, lost),
            self._sum(members, [self._where(each, Constant(1.0)) for each in members]),
        )
        levels = tuple(level_names((level for each in members for level in each.outcome.levels), self.scope))
        if self.method in VOTES:
            votes = {
                level: self._sum(
                    members,
                    [
                        self._where(
                            each, self.apply("truthToNumber", self.apply("equal", each.outcome.predicted[0], level))
                        )
                        for each in members
                    ],
                )
                for level in levels
            }
            return self._count_votes(votes, missing, total)
        counted = self.apply("-", total, missing)
        allowed = self.apply(
            "*", total, number(self.element, "missingThreshold", 1) * (self.on_missing == "skipSegment")
        )
        stands = self.apply("and", self.apply("lessOrEqual", missing, allowed), self.apply("notEqual", counted, 0))

        def merge(values: list[Expression]) -> Expression:
            values = [self._where(each, value) for each, value in zip(members, values, strict=True)]
            if self.method in SUMS + MEANS:
                result = self._sum(members, values)
                return self.apply("if", stands, result if self.method in SUMS else self.apply("/", result, counted))
            if self.method == "weightedMedian":
                return self.apply("if", stands, self.apply(self.method, *values, *(each.weight for each in members)))
            return self.apply("if", stands, self.apply("median" if self.method == "median" else "greatest", *values))

        if not self.classifies:
            return ModelResults((merge([each.outcome.predicted[0] for each in members]),))
        if not all(each.outcome.probabilities for each in members):
            raise fault(self.element, f'multipleModelMethod="{self.method}" needs probabilities from each segment')
        shares = {level: [self._share(each.outcome, level) for each in members] for level in levels}
        outcome = self._classify({level: merge(values) for level, values in shares.items()})
        if self.method != "max":
            return outcome
        # The probabilities are the mean of those of the segments that gave the highest one.
        top = self.apply("greatest", *outcome.probabilities.values())
        tops = [self._where(each, self.apply("greatest", *each.outcome.probabilities.values())) for each in members]
        won = [self.apply("equal", each, top) for each in tops]
        means = {
            level: self.apply("avg", *(self.apply("if", *pair) for pair in zip(won, values, strict=True)))
            for level, values in shares.items()
        }
        return replace(outcome, probabilities=means)

    def _share(self, outcome: ModelResults, level: str) -> Expression:
        given = outcome.probabilities
        return given.get(level) or self.apply("*", next(iter(given.values())), 0)

    def _where(self, member: Segment, value: Expression) -> Expression:
        return value if member.active is None else self.apply("if", member.active, value)

    def _sum(self, members: Sequence[Segment], values: Sequence[Expression]) -> Expression:
        """Weighted, with gaps left out."""
        linear = Linear(np.array([member.weight for member in members]), 0.0)
        return self.scope.estimate(self.element, linear, [self.apply("firstPresent", each, 0) for each in values])[0]

    def _classify(self, probabilities: dict[str, Expression]) -> ModelResults:
        return ModelResults((likeliest(self.element, probabilities, self.scope),), tuple(probabilities), probabilities)

    def _count_votes(self, votes: dict[str, Expression], missing: Expression, total: Expression) -> ModelResults:
        share = 0 if self.on_missing == "returnMissing" else number(self.element, "missingThreshold", 1)
        stands = self.apply("lessOrEqual", missing, self.apply("*", total, share))
        if self.on_missing == "continue":
            stands = self.apply("and", stands, call("lessOrEqual", missing, call("max", *votes.values())))
        counts = [self.apply("if", stands, each) for each in votes.values()]
        shares = self.scope.estimate(self.element, Normalization(False), counts, len(counts))
        return self._classify(dict(zip(votes, shares, strict=True)))

    def _select_segment(self, members: Sequence[Segment]) -> ModelResults:
        """The first segment that counts or, of a chain, the last."""
        ranked = list(members)[:: -1 if self.method == "modelChain" else 1]
        ranked = ranked[: next((at + 1 for at, each in enumerate(ranked) if each.active is None), None)]
        outcome = ranked[0].outcome
        if ranked[0].active is not None:
            kind = self.scope.type(outcome.predicted[0])
            outcome = self._choose(
                [
                    each
                    for each in ranked
                    if self.method != "modelChain" or self.scope.type(each.outcome.predicted[0]) == kind
                ]
            )
        if self.method == "modelChain" and self.on_missing == "returnMissing":
            lost = [
                self.apply("and", self.apply("isMissing", each.outcome.predicted[0]), *filter(None, [each.active]))
                for each in members
            ]
            whole = self.apply("not", self.apply("or", *lost))
            outcome = replace(outcome, predicted=tuple(self.apply("if", whole, each) for each in outcome.predicted))
        return outcome

    def _choose(self, ranked: Sequence[Segment]) -> ModelResults:
        def first(values: Sequence[Expression | None]) -> Expression:
            result = self.scope.gap(self.element, self.scope.type(next(filter(None, values))))
            nothing = result
            for member, value in zip(ranked[::-1], values[::-1], strict=True):
                result = (
                    self.apply("if", member.active, value or nothing, result) if member.active else value or nothing
                )
            return result

        outcomes = [member.outcome for member in ranked]
        if any(len(each.predicted) > 1 for each in outcomes):
            raise fault(self.element, "a choice among segments with several targets is not supported")
        levels = tuple(level_names((level for each in outcomes for level in each.levels), self.scope))
        shared = levels if any(each.probabilities for each in outcomes) else ()
        fields = {name: field for each in outcomes for name, (field, _) in each.outputs.items()}
        return ModelResults(
            (first([each.predicted[0] for each in outcomes]),),
            levels,
            {
                level: first([self._share(each, level) if each.probabilities else None for each in outcomes])
                for level in shared
            },
            entity=first([each.entity for each in outcomes]) if any(each.entity for each in outcomes) else None,
            outputs={
                name: (field, first([each.outputs[name][1] if name in each.outputs else None for each in outcomes]))
                for name, field in fields.items()
            },
        )
