"""A call into PFA's model library for each estimator, with its weights in cells."""

from collections.abc import Sequence

from mm2nn.formats.pfa.dialect import Json, cell_type
from mm2nn.ir.estimators import LEAF, Estimator, Forest, Kernel, Layer, Linear, Network, Tree


class Models:
    def __init__(self) -> None:
        self.cells: dict[str, Json] = {}
        self.kinds: set[str] = set()

    def call(self, estimator: Estimator, features: str) -> Json:
        """A network gives an array, and the others a number."""
        match estimator:
            case Network(layers):
                return self.network(layers, features)
            case Linear(weights, intercept):
                regression = self.cell("Regression", {"coeff": weights.tolist(), "const": float(intercept)})
                return {"model.reg.linear": [features, regression]}
            case Forest(trees):
                return {"u.forest": [features, self.cell("Node", list(map(_tree, trees)), "trees")]}
            case Kernel(centres, weights):
                pairs = zip(centres.tolist(), weights.tolist(), strict=True)
                vectors = [{"supVec": centre, "coeff": weight} for centre, weight in pairs]
                machine = self.cell("Machine", {"const": 0.0, "posClass": vectors, "negClass": []})
                return {"model.svm.score": [features, machine, {"fcn": "u.bell"}]}

    def network(self, layers: Sequence[Layer], values: Json) -> Json:
        """`simpleLayers` has one activation and leaves its last layer linear, so mixed layers take several calls."""
        while layers:
            first = layers[0].activation
            ends = (at for at, layer in enumerate(layers, 1) if layer.activation != first or first == "softmax")
            count = next(ends, len(layers))
            run, layers = layers[:count], layers[count:]
            content = [{"weights": layer.weights.T.tolist(), "bias": layer.biases.tolist()} for layer in run]
            between = {"fcn": f"u.{first if count > 1 else 'identity'}"}
            values = {"model.neural.simpleLayers": [values, self.cell("Layer", content, "layers"), between]}
            if run[-1].activation == "softmax":
                values = {"u.softmax": [values]}
            elif run[-1].activation != "identity":
                values = {"a.map": [values, {"fcn": f"u.{run[-1].activation}"}]}
        return values

    def cell(self, kind: str, content: Json, word: str = "") -> Json:
        name = f"{word or kind.lower()}_{len(self.cells) + 1}"
        self.cells[name] = {"type": cell_type(kind, first=kind not in self.kinds), "init": content}
        self.kinds.add(kind)
        return {"cell": name}


def _tree(tree: Tree) -> Json:
    feature, threshold, value = tree.feature.tolist(), tree.threshold.tolist(), tree.value.tolist()
    left, right = tree.left.tolist(), tree.right.tolist()

    def branch(at: int) -> Json:
        return {"double": value[at]} if feature[at] == LEAF else {"Node": node(at)}

    def node(at: int) -> Json:
        return {"feature": feature[at], "threshold": threshold[at], "pass": branch(left[at]), "fail": branch(right[at])}

    if feature[0] == LEAF:  # a walk must start at a split
        return {"feature": 0, "threshold": 0.0, "pass": branch(0), "fail": branch(0)}
    return node(0)
