"""The names that the knowledge base gives to things, and Python values as RDF terms."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode, Quad

from mm2nn.results.summary import Summary

ONTOLOGY = "urn:mm2nn:ontology#"
PREFIXES = {
    "mm": ONTOLOGY,
    "model": "urn:mm2nn:model:",
    "machine": "urn:mm2nn:machine:",
    "capability": "urn:mm2nn:capability:",
    "sosa": "http://www.w3.org/ns/sosa/",
    "prov": "http://www.w3.org/ns/prov#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}


def concept_iri(name: str) -> str:
    """The IRI of a class or property of the ontology."""
    return ONTOLOGY + quote(name, safe="")


def model_iri(id: str) -> str:
    """The IRI of a stored model."""
    return thing_iri("model", id)


def thing_iri(kind: str, *names: str) -> str:
    """The IRI of an individual, from its kind and names."""
    return f"urn:mm2nn:{kind}:" + "/".join(quote(name, safe="") for name in names)


def id_of(summary: Summary) -> str:
    """A result's id: the same for every copy, and for a kept version as for the folder in which it is current."""
    context = summary.context and summary.context.to_json()
    return sha256(json.dumps([summary.files, context], sort_keys=True).encode()).hexdigest()[:16]


@cache
def term(short: str) -> NamedNode:
    """The node of a prefixed name, such as mm:Machine."""
    prefix, name = short.split(":")
    return NamedNode(PREFIXES[prefix] + name)


def describe_node(subject: NamedNode, kind: str, facts: Mapping[str, Any]) -> Iterator[Quad]:
    """A node's class and properties as statements. A list gives one for each member, and None gives none."""
    yield Quad(subject, term("rdf:type"), term(kind))
    for link, values in facts.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                yield Quad(subject, term(link), value if isinstance(value, NamedNode | Literal) else Literal(value))
