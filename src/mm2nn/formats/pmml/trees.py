"""Predicates and TreeModel, alone or summed. A tree of numeric comparisons becomes the quicker two-way `Tree`."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mm2nn.formats.pmml.dialect import PREDICATES
from mm2nn.formats.pmml.estimators import (
    FORKING,
    NOWHERE,
    ForestWithFallback,
    Normalization,
    Predicate,
    PredicateNode,
    PredicateTree,
    TreeWalk,
)
from mm2nn.formats.pmml.markup import Element, attribute, child, children, fault, number, tag, words
from mm2nn.formats.pmml.scope import ModelResults, Scope
from mm2nn.formats.pmml.values import data_type, field_values, level_names, likeliest, parse_number
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import LEAF, Forest, Tree
from mm2nn.ir.expressions import Expression

ALWAYS = Predicate("True")
_OPPOSITE = {
    "lessOrEqual": "greaterThan",
    "greaterThan": "lessOrEqual",
    "lessThan": "greaterOrEqual",
    "greaterOrEqual": "lessThan",
}
_PREDICATES = frozenset(PREDICATES.split())


@dataclass
class PredicateFeatures:
    """The matrix that predicates test: a column for each field, in which texts are numbered."""

    places: dict[Expression, tuple[int, str]] = field(default_factory=dict)  # with the data type
    codes: dict[Expression, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))

    def predicate(self, element: Element, scope: Scope) -> Predicate:
        kind = tag(element)
        if kind in ("True", "False"):
            return ALWAYS if kind == "True" else Predicate(kind)
        if kind == "CompoundPredicate":
            parts = tuple(self.predicate(part, scope) for part in children(element, PREDICATES))
            if not parts:
                raise fault(element, "<CompoundPredicate> needs predicates")
            return Predicate(attribute(element, "booleanOperator"), parts=parts)
        value = scope.find(element, attribute(element, "field"))
        place, of_type = self.places.get(value) or self.places.setdefault(
            value, (len(self.places), data_type(value, scope))
        )

        def encode(text: str) -> float:
            if of_type != "string":
                return parse_number(element, text, of_type)
            return self.codes[value].setdefault(text, len(self.codes[value]))

        if kind == "SimpleSetPredicate":
            return Predicate(
                attribute(element, "booleanOperator"), place, tuple(map(encode, words(child(element, "Array"))))
            )
        operator = attribute(element, "operator")
        if operator in ("isMissing", "isNotMissing"):
            return Predicate(operator, place)
        if of_type == "string" and operator not in ("equal", "notEqual"):
            return Predicate("isIn", place, tuple(map(encode, _in_order(element, operator, scope))))
        return Predicate(operator, place, encode(attribute(element, "value")))

    def needs(self, model: Element, scope: Scope) -> list[Expression]:
        return [
            scope.apply(model, "place", value, *self.codes[value]) if of_type == "string" else value
            for value, (_, of_type) in self.places.items()
        ]


def _in_order(element: Element, operator: str, scope: Scope) -> tuple[str, ...]:
    """The levels of an ordinal field that pass a comparison."""
    name, level = attribute(element, "field"), attribute(element, "value")
    source = scope.derived.get(name, scope.builder.dictionary.get(name))
    levels = field_values(source, "valid") if source is not None else ()
    if level not in levels:
        raise fault(element, f'{operator} on the text "{name}" needs a list of values that holds "{level}"')
    scope.builder.spend(element, cells=len(levels))
    cut = levels.index(level) + (operator in ("lessOrEqual", "greaterThan"))
    return levels[:cut] if operator.startswith("less") else levels[cut:]


def compile_predicate(segment: Element, scope: Scope) -> Expression | None:
    """Whether a segment's predicate is true, with no gaps; None if it always is."""
    features = PredicateFeatures()
    predicate = features.predicate(child(segment, PREDICATES), scope)
    if predicate is ALWAYS:
        return None
    (truth,) = scope.estimate(segment, predicate, features.needs(segment, scope))
    return scope.apply(segment, "numberToTruth", scope.apply(segment, "firstPresent", truth, 0))


@dataclass(frozen=True)
class BinaryTree:
    """A PMML tree as two-way splits, with a column of leaf values for each result."""

    splits: tuple[np.ndarray, ...]  # feature, threshold, left, and whether a gap goes left
    values: Numbers
    follows_gaps: bool  # whether it is exact for rows with gaps too

    def tree(self, column: int) -> Tree:
        feature, threshold, left, gap_left = self.splits
        return Tree(
            feature, threshold, left, left + 1, self.values[:, column].copy(), gap_left if gap_left.any() else None
        )


def as_binary(tree: PredicateTree, values: Numbers) -> BinaryTree | None:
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
    return None if np.isnan(leaves).any() else BinaryTree(splits, leaves, follows_gaps)


@dataclass(frozen=True)
class ParsedTree:
    """A tree with its nodes' elements, from which scores and class distributions are read."""

    tree: PredicateTree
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


def parse_tree(model: Element, features: PredicateFeatures, scope: Scope) -> ParsedTree:
    """The nodes of a `TreeModel`, breadth first."""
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
    return ParsedTree(PredicateTree(nodes, strategy, keeps_last), elements, distributions)


def class_places(model: Element, trees: Sequence[ParsedTree], scope: Scope) -> tuple[tuple[str, ...], dict[str, int]]:
    """The classes that these trees name, and each spelling's place among them."""
    names = level_names((text for tree in trees for text in tree.spellings()), scope)
    if not names:
        raise fault(model, "the tree names no class")
    places = {level: place for place, level in enumerate(dict.fromkeys(names.values()))}
    scope.builder.spend(model, cells=len(places) * sum(len(tree.elements) for tree in trees))
    return tuple(places), {text: places[level] for text, level in names.items()}


def sum_trees(
    model: Element, trees: Sequence[ParsedTree], values: Sequence[Numbers], features: PredicateFeatures, scope: Scope
) -> tuple[Expression, ...]:
    """The sum of each column of the trees' node values, by forests wherever that is exact."""
    needs, width = features.needs(model, scope), values[0].shape[1]
    walk = TreeWalk(tuple(each.tree for each in trees), tuple(values))
    shapes = [shape for tree, table in zip(walk.trees, values, strict=True) if (shape := as_binary(tree, table))]
    if len(shapes) < len(trees):
        return scope.estimate(model, walk, needs, width + 1)[:-1]
    forests = tuple(Forest(tuple(shape.tree(column) for shape in shapes)) for column in range(width))
    if all(shape.follows_gaps for shape in shapes):
        return tuple(scope.estimate(model, forest, needs)[0] for forest in forests)
    return scope.estimate(model, ForestWithFallback(forests, walk), needs, width)


def compile_tree(model: Element, scope: Scope) -> ModelResults:
    """A `TreeModel` on its own, with its probabilities, confidences and winning node."""
    features = PredicateFeatures()
    parsed = parse_tree(model, features, scope)
    strategy, needs = parsed.tree.on_unknown, features.needs(model, scope)

    def walk_with(values: Numbers) -> tuple[Expression, ...]:
        return scope.estimate(model, TreeWalk((parsed.tree,), (values,)), needs, values.shape[1] + 1)

    ids = [node.get("id", str(place + 1)) for place, node in enumerate(parsed.elements)]
    node, detours = walk_with(np.array([*range(len(ids)), NOWHERE], float)[:, None])
    direct = scope.apply(model, "equal", detours, 0)
    entity = scope.apply(model, "pick", scope.apply(model, "if", direct, node) if strategy in FORKING else node, *ids)
    if attribute(model, "functionName") == "regression":
        if strategy == "aggregateNodes":
            raise fault(model, f'missingValueStrategy="{strategy}" is not supported for regression')
        return ModelResults(sum_trees(model, [parsed], [parsed.scores()], features, scope), entity=entity)
    levels, places = class_places(model, [parsed], scope)
    predicted = scope.apply(model, "pick", walk_with(parsed.winners(places)[:, None])[0], *levels)
    if not any(parsed.distributions):
        return ModelResults(
            (scope.apply(model, "if", direct, predicted) if strategy in FORKING else predicted,), levels, entity=entity
        )
    probabilities, confidences = (walk_with(parsed.table(key, places))[:-1] for key in ("probability", "confidence"))
    if strategy == "aggregateNodes":
        shares = scope.estimate(
            model, Normalization(False), walk_with(parsed.table("recordCount", places))[:-1], len(levels)
        )
        probabilities, confidences = (
            tuple(scope.apply(model, "if", direct, one, many) for one, many in zip(each, shares, strict=True))
            for each in (probabilities, confidences)
        )
    if strategy in FORKING:
        best = likeliest(model, dict(zip(levels, confidences, strict=True)), scope)
        predicted = scope.apply(model, "if", direct, predicted, best)
    penalty = scope.apply(model, "pow", number(model, "missingValuePenalty", 1), detours)
    return ModelResults(
        (predicted,),
        levels,
        dict(zip(levels, probabilities, strict=True)),
        {level: scope.apply(model, "*", each, penalty) for level, each in zip(levels, confidences, strict=True)},
        entity=entity,
    )
