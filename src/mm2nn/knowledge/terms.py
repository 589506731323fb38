"""Python values as RDF terms."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from pyoxigraph import Literal, NamedNode, Quad

from mm2nn.knowledge.vocabulary import PREFIXES


@cache
def term(short: str) -> NamedNode:
    prefix, name = short.split(":")
    return NamedNode(PREFIXES[prefix] + name)


def about(subject: NamedNode, kind: str, facts: Mapping[str, Any]) -> Iterator[Quad]:
    """A list gives a statement for each member, and None gives none."""
    yield Quad(subject, term("rdf:type"), term(kind))
    for link, values in facts.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                yield Quad(subject, term(link), value if isinstance(value, NamedNode | Literal) else Literal(value))
