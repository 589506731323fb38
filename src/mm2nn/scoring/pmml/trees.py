"""TreeModel, where each split is a test of `at most` followed by a node that takes the other rows."""

from collections.abc import Sequence

import numpy as np

from mm2nn.core.estimators import LEAF, Forest, Tree
from mm2nn.scoring.pmml.markup import PREFIX, Element, attribute, child, fault, number
from mm2nn.scoring.pmml.scope import Outcome, Scope

_NODE, _TRUE, _TEST = (PREFIX + name for name in ("Node", "True", "SimplePredicate"))


def compile_tree(model: Element, scope: Scope) -> Outcome:
    return compile_forest(model, [(model, scope)], scope)


def compile_forest(model: Element, members: Sequence[tuple[Element, Scope]], scope: Scope) -> Outcome:
    """The sum of trees, each in its own scope."""
    places: dict[str, int] = {}
    trees = tuple(_tree(child(member, "Node"), inner, places) for member, inner in members)
    return Outcome(scope.estimate(model, Forest(trees), list(places)))


def _tree(root: Element, scope: Scope, places: dict[str, int]) -> Tree:
    child(root, "True")
    nodes = [root[:]]  # the content of each node; the list grows as splits are met
    rows = []
    for content in nodes:
        node = content[0].getparent()
        assert node is not None
        if len(content) == 1:
            rows.append((LEAF, 0.0, 0, number(node, "score")))
            continue
        branches = [branch[:] for branch in content[1:] if branch.tag == _NODE]
        if len(content) != 3 or [branch[0].tag for branch in branches if branch] != [_TEST, _TRUE]:
            raise fault(node, "only a <Node> that splits in two, by <SimplePredicate> and then <True>, is supported")
        test = branches[0][0]
        attribute(test, "operator")
        place = places.setdefault(scope.find(test, attribute(test, "field")), len(places))
        rows.append((place, number(test, "value"), len(nodes), 0.0))
        nodes += branches
    feature, threshold, left, value = (np.array(column) for column in zip(*rows, strict=True))
    return Tree(feature, threshold, left, left + 1, value)
