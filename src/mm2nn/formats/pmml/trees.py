"""TreeModel, alone or summed with others. A tree of numeric comparisons becomes the two-way `Tree`, which is quick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mm2nn.formats.pmml.dialect import PREDICATES
from mm2nn.formats.pmml.estimators import FORKING, NOWHERE, Branching, Predicate, PredicateNode, Shares, Shortcut, Walk
from mm2nn.formats.pmml.markup import Element, attribute, child, fault, number, tag
from mm2nn.formats.pmml.predicates import Features
from mm2nn.formats.pmml.scope import Outcome, Scope
from mm2nn.formats.pmml.values import level_names, likeliest
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Forest, Tree
from mm2nn.ir.expressions import Expression

_OPPOSITE = {
    "lessOrEqual": "greaterThan",
    "greaterThan": "lessOrEqual",
    "lessThan": "greaterOrEqual",
    "greaterOrEqual": "lessThan",
}
_PREDICATES = frozenset(PREDICATES.split())


@dataclass(frozen=True)
class Binary:
    splits: tuple[np.ndarray, ...]  # feature, threshold, left, and whether a gap goes left
    values: Numbers
    follows_gaps: bool  # whether it is exact for rows with gaps too

    def tree(self, column: int) -> Tree:
        feature, threshold, left, gap_left = self.splits
        return Tree(
            feature, threshold, left, left + 1, self.values[:, column].copy(), gap_left if gap_left.any() else None
        )


def as_binary(tree: Branching, values: Numbers) -> Binary | None:
    """Each child becomes a split between itself and its later siblings."""
    nodes, follows_gaps = tree.nodes, True
    if nodes[0].predicate.operator != "True":
        return None
    waiting, rows, ends = [(0, 0)], [], []  # a node, and how many of its children have been ruled out
    for at, passed in waiting:
        while passed < len(nodes[at].children) and nodes[nodes[at].children[passed]].predicate.operator == "True":
            at, passed = nodes[at].children[passed], 0
        node = nodes[at]
        if passed == len(node.children):
            rows.append((LEAF, 0.0, 0, False))
            ends.append(at if tree.keeps_last or not passed else NOWHERE)
            continue
        child, *later = node.children[passed : passed + 2]
        test = nodes[child].predicate
        if test.operator not in _OPPOSITE or isinstance(test.value, tuple):
            return None
        following = nodes[later[0]].predicate if later else None
        opposed = following == Predicate(_OPPOSITE[test.operator], test.feature, test.value)
        takes_rest = opposed or (following is not None and following.operator == "True")
        gap_passes = tree.on_unknown == "defaultChild" and node.default == child
        if tree.on_unknown == "defaultChild":
            follows_gaps &= gap_passes or (takes_rest and node.default == later[0])
        else:
            follows_gaps &= tree.on_unknown == "none" and not opposed
        passes_left = test.operator.startswith("less")
        at_most = test.operator in ("lessOrEqual", "greaterThan")
        threshold = test.value if at_most else math.nextafter(test.value, -math.inf)
        rows.append((test.feature, threshold, len(waiting), gap_passes == passes_left))
        ends.append(at)
        sides = [(child, 0), (later[0], 0) if takes_rest else (at, passed + 1)]
        waiting += sides if passes_left else sides[::-1]
    splits = tuple(np.array(column) for column in zip(*rows, strict=True))
    leaves = np.where(splits[0][:, None] == LEAF, values[ends], 0)
    return None if np.isnan(leaves).any() else Binary(splits, leaves, follows_gaps)


@dataclass(frozen=True)
class Parsed:
    tree: Branching
    elements: list[Element]
    distributions: list[list[Element]]

    def scores(self) -> Numbers:
        values = [number(node, "score", math.nan) for node in self.elements]
        return np.array([*values, math.nan])[:, None]

    def classes(self) -> list[str | None]:
        def commonest(shares: list[Element]) -> str | None:
            best = max(
                shares, key=lambda each: number(each, "probability", number(each, "recordCount", 0)), default=None
            )
            return None if best is None else attribute(best, "value")

        return [
            node.get("score") if "score" in node.attrib else commonest(shares)
            for node, shares in zip(self.elements, self.distributions, strict=True)
        ]

    def spellings(self) -> list[str]:
        shared = [attribute(each, "value") for shares in self.distributions for each in shares]
        return shared + [text for text in self.classes() if text is not None]

    def winners(self, places: dict[str, int]) -> Numbers:
        return np.array([math.nan if text is None else places[text] for text in (*self.classes(), None)])

    def table(self, key: str, places: dict[str, int]) -> Numbers:
        """For each node and class: its recordCount; or its probability or confidence, else its share of the records."""
        table = np.full((len(self.elements) + 1, max(places.values()) + 1), np.nan)
        for row, shares in zip(table, self.distributions, strict=False):
            total = sum(number(each, "recordCount", 0) for each in shares)
            row[:] = 0 if shares else np.nan
            for each in shares:
                share = number(each, "probability", number(each, "recordCount", 0) / total if total else math.nan)
                row[places[attribute(each, "value")]] = number(each, key, share)
        return table


def parse_tree(model: Element, features: Features, scope: Scope) -> Parsed:
    strategy = model.get("missingValueStrategy", "none")
    elements, nodes, distributions = [child(model, "Node")], [], []
    for element in elements:  # the list grows as children are met
        tests, below, shares = [], [], []
        for inner in element:
            if (kind := tag(inner)) == "Node":
                below.append(inner)
            elif kind in _PREDICATES:
                tests.append(inner)
            elif kind == "ScoreDistribution":
                shares.append(inner)
        if len(tests) != 1:
            raise fault(element, "<Node> needs one predicate")
        node = PredicateNode(
            features.predicate(tests[0], scope), list(range(len(elements), len(elements) + len(below)))
        )
        if below and strategy == "defaultChild" and (wanted := element.get("defaultChild")) is not None:
            ids = [each.get("id") for each in below]
            if wanted not in ids:
                raise fault(element, f'the default child "{wanted}" is not a child of this <Node>')
            node.default = node.children[ids.index(wanted)]
        if strategy in FORKING:
            node.records = number(element, "recordCount", sum(number(each, "recordCount", 0) for each in shares))
        elements += below
        nodes.append(node)
        distributions.append(shares)
    keeps_last = model.get("noTrueChildStrategy") == "returnLastPrediction"
    return Parsed(Branching(nodes, strategy, keeps_last), elements, distributions)


def class_places(model: Element, trees: Sequence[Parsed], scope: Scope) -> tuple[tuple[str, ...], dict[str, int]]:
    names = level_names((text for tree in trees for text in tree.spellings()), scope)
    if not names:
        raise fault(model, "the tree names no class")
    places = {level: place for place, level in enumerate(dict.fromkeys(names.values()))}
    scope.plan.spend(model, cells=len(places) * sum(len(tree.elements) for tree in trees))
    return tuple(places), {text: places[level] for text, level in names.items()}


def summed(
    model: Element, trees: Sequence[Parsed], values: Sequence[Numbers], features: Features, scope: Scope
) -> tuple[Expression, ...]:
    """The sum of each column of the trees' node values, by forests wherever that is exact."""
    needs, width = features.needs(model, scope), values[0].shape[1]
    walk = Walk(tuple(each.tree for each in trees), tuple(values))
    shapes = [shape for tree, table in zip(walk.trees, values, strict=True) if (shape := as_binary(tree, table))]
    if len(shapes) < len(trees):
        return scope.estimate(model, walk, needs, width + 1)[:-1]
    forests = tuple(Forest(tuple(shape.tree(column) for shape in shapes)) for column in range(width))
    if all(shape.follows_gaps for shape in shapes):
        return tuple(scope.estimate(model, forest, needs)[0] for forest in forests)
    return scope.estimate(model, Shortcut(forests, walk), needs, width)


def compile_tree(model: Element, scope: Scope) -> Outcome:
    features = Features()
    parsed = parse_tree(model, features, scope)
    strategy, needs = parsed.tree.on_unknown, features.needs(model, scope)

    def walked(values: Numbers) -> tuple[Expression, ...]:
        return scope.estimate(model, Walk((parsed.tree,), (values,)), needs, values.shape[1] + 1)

    ids = [node.get("id", str(place + 1)) for place, node in enumerate(parsed.elements)]
    node, detours = walked(np.array([*range(len(ids)), NOWHERE], float)[:, None])
    direct = scope.apply(model, "equal", detours, 0)
    entity = scope.apply(model, "pick", scope.apply(model, "if", direct, node) if strategy in FORKING else node, *ids)
    if attribute(model, "functionName") == "regression":
        if strategy == "aggregateNodes":
            raise fault(model, f'missingValueStrategy="{strategy}" is not supported for regression')
        return Outcome(summed(model, [parsed], [parsed.scores()], features, scope), entity=entity)
    levels, places = class_places(model, [parsed], scope)
    predicted = scope.apply(model, "pick", walked(parsed.winners(places)[:, None])[0], *levels)
    if not any(parsed.distributions):
        return Outcome(
            (scope.apply(model, "if", direct, predicted) if strategy in FORKING else predicted,), levels, entity=entity
        )
    probabilities, confidences = (walked(parsed.table(key, places))[:-1] for key in ("probability", "confidence"))
    if strategy == "aggregateNodes":
        shares = scope.estimate(model, Shares(False), walked(parsed.table("recordCount", places))[:-1], len(levels))
        probabilities, confidences = (
            tuple(scope.apply(model, "if", direct, one, many) for one, many in zip(each, shares, strict=True))
            for each in (probabilities, confidences)
        )
    if strategy in FORKING:
        best = likeliest(model, dict(zip(levels, confidences, strict=True)), scope)
        predicted = scope.apply(model, "if", direct, predicted, best)
    penalty = scope.apply(model, "pow", number(model, "missingValuePenalty", 1), detours)
    return Outcome(
        (predicted,),
        levels,
        dict(zip(levels, probabilities, strict=True)),
        {level: scope.apply(model, "*", each, penalty) for level, each in zip(levels, confidences, strict=True)},
        entity=entity,
    )
