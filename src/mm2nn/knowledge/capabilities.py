"""The rule that infers a combined capability from its parts."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import Any

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, parse
from pyoxigraph import Store as Graph

from mm2nn.knowledge.vocabulary import PREFIXES, describe_node, term, thing_iri

_PREMISES = ("mm:hasCapability", "mm:needsPart", "mm:gives")
_NEW = """
SELECT DISTINCT ?machine ?whole WHERE {
    { SELECT ?machine ?rule (COUNT(DISTINCT ?part) AS ?held)
      WHERE { ?rule mm:needsPart ?part . ?machine mm:hasCapability ?part } GROUP BY ?machine ?rule }
    { SELECT ?rule (COUNT(DISTINCT ?part) AS ?needed) WHERE { ?rule mm:needsPart ?part } GROUP BY ?rule }
    FILTER (?held = ?needed)
    ?rule mm:gives ?whole
    FILTER NOT EXISTS { ?machine mm:hasCapability ?whole }
}"""


def load_ontology() -> Iterator[Quad]:
    """The statements of ontology.ttl."""
    return parse((files("mm2nn.metamodels") / "ontology.ttl").read_bytes(), RdfFormat.TURTLE)


def infer(graph: Graph) -> None:
    """Applies the rules until they give nothing new."""
    while new := [tuple(row) for row in select(graph, _NEW)]:
        links = term("mm:hasCapability"), term("mm:hasInferredCapability")
        graph.extend([Quad(machine, link, whole) for machine, whole in new for link in links])


def infer_new(graph: Graph, news: Iterable[Quad]) -> list[Quad]:
    """What the rules would add to the graph, if it had the news. It is left as it is."""
    premises, work = set(map(term, _PREMISES)), Graph()
    work.extend(quad for link in premises for quad in graph.quads_for_pattern(None, link, None))
    work.extend(quad for quad in news if quad.predicate in premises)
    given = set(work)
    infer(work)
    return [quad for quad in work if quad not in given]


def select(graph: Graph, sparql: str) -> list[Any]:
    """The rows of one of our own SPARQL queries, which may use the usual prefixes."""
    found: Any = graph.query(sparql, prefixes=PREFIXES)
    return list(found)


def capability_node(name: str) -> NamedNode:
    """The node of a capability, by its name."""
    return NamedNode(thing_iri("capability", name))


def declare_capabilities(names: Iterable[str]) -> Iterator[Quad]:
    """The statements that these names are capabilities."""
    for name in names:
        yield from describe_node(capability_node(name), "mm:Capability", {"rdfs:label": Literal(name)})


def declare_rules(combinations: Iterable[Sequence[Any]]) -> Iterator[Quad]:
    """The statements of rules, each of which gives a capability from its parts."""
    for whole, parts in combinations:
        yield from declare_capabilities([whole, *parts])
        facts = {"mm:gives": capability_node(whole), "mm:needsPart": list(map(capability_node, parts))}
        yield from describe_node(NamedNode(thing_iri("rule", whole, *parts)), "mm:CapabilityRule", facts)


def close_capabilities(names: Sequence[str], combinations: Iterable[Sequence[Any]] = ()) -> set[str]:
    """These capabilities, and all that follow from them by the ontology's rules and the given ones."""
    graph, machine = Graph(), NamedNode(thing_iri("machine", "any"))
    held = describe_node(machine, "mm:Machine", {"mm:hasCapability": list(map(capability_node, names))})
    graph.extend([*load_ontology(), *declare_rules(combinations), *declare_capabilities(names), *held])
    infer(graph)
    return {row[0].value for row in select(graph, "SELECT ?name { ?machine mm:hasCapability/rdfs:label ?name }")}
