"""The Bayesian Interchange Format. Its names are plain words, so a comment gives each one's true spelling."""

import json
import re
from collections.abc import Iterable
from itertools import product
from unicodedata import normalize

from mm2nn.ir.bayes_net import BayesNet
from mm2nn.ir.expressions import claim_name

KEYWORDS = ("network", "variable", "probability", "property", "type", "discrete", "default", "table")
_SIGNS = {"≤ ": "up to ", "> ": "over ", r"(?<!\w)-(?=\d)": "minus ", r"(?<=\d)\.(?=\d)": "p"}


def render(net: BayesNet) -> bytes:
    """The network as a .bif file."""
    names = dict(zip(net.nodes, _words(net.nodes), strict=True))
    states = {name: _words(node.states) for name, node in net.nodes.items()}
    lines = [f"network {names[net.metric.name]} {{", "}"]
    for name, node in net.nodes.items():
        lines += [
            f"// {_comment({'name': name, 'unit': node.unit, 'states': node.states})}",
            f"variable {names[name]} {{",
            f"  type discrete [ {len(node)} ] {{ {', '.join(states[name])} }};",
            "}",
        ]
    for name, parents in net.parents.items():
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        lines.append(f"probability ( {names[name]}{given} ) {{")
        rows = net.tables[name].reshape(-1, len(states[name])).tolist()
        for cell, row in zip(product(*(states[parent] for parent in parents)), rows, strict=True):
            lines.append(f"  {'(' + ', '.join(cell) + ')' if cell else 'table'} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join([*lines, ""]).encode()


def _words(texts: Iterable[str]) -> list[str]:
    taken, words = set(KEYWORDS), []
    for text in texts:
        for sign, spoken in _SIGNS.items():
            text = re.sub(sign, spoken, text)
        word = "_".join(re.findall(r"\w+", normalize("NFKD", text).encode("ascii", "ignore").decode()))
        words.append(claim_name(word if word[:1].isalpha() else f"is_{word}", taken))
    return words


def _comment(facts: object) -> str:
    """Readers strip /* … */ before they look at lines."""
    return json.dumps(facts).replace("*", "\\u002a")
