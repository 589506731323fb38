"""Questions about a manufacturing model."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias, TypeVar

from pyecore.ecore import EObject

from mm2nn.ir.program import Kind
from mm2nn.metamodels import contents, package

MFG = package("manufacturing")

ColumnKey: TypeAlias = str | int  # a heading, or a position from 1
Node = TypeVar("Node")


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text))


def variables_of(process: EObject) -> list[EObject]:
    """Those of its equipment, of its resources, then its own."""
    return [variable for holder in (*process.equipment, *process.resources, process) for variable in holder.variables]


def declared_variables(root: EObject) -> list[EObject]:
    return [variable for process in root.processes for variable in variables_of(process)]


def process_of(variable: EObject) -> EObject:
    holder: EObject = variable.eContainer()
    return holder if isinstance(holder, MFG.ManufacturingProcess) else process_of(holder)


def kind_of(variable: EObject) -> Kind:
    return "category" if variable.category else "number"


def column_of(element: EObject) -> ColumnKey:
    """What a `column()`, or a variable with no formula, reads."""
    if element.position is not None:
        return int(element.position)
    return str(element.column if element.column is not None else getattr(element, "name", "")).strip()


def sample_names(variable: EObject) -> tuple[str, ...]:
    """A signal that spans columns has a name for each."""
    last = getattr(variable, "lastPosition", None)
    return (variable.name, *(f"{variable.name}.{k}" for k in range(2, last - variable.position + 2 if last else 0)))


def column_in_words(column: ColumnKey) -> str:
    return f"column {column}" if isinstance(column, int) else f'column "{column}"'


def readers(root: EObject) -> dict[ColumnKey, EObject]:
    """The variable that reads each column."""
    return {column_of(one): one for one in reversed(declared_variables(root)) if not one.formula}


def uses(expression: EObject | None, reader_of: Mapping[ColumnKey, EObject]) -> list[EObject | ColumnKey]:
    """The variables that an expression names, and the columns in it that no variable reads."""
    used: list[EObject | ColumnKey] = []
    for part in contents(expression) if expression else ():
        if isinstance(part, MFG.ColumnReference):
            used.append(reader_of.get(column_of(part), column_of(part)))
        elif isinstance(part, MFG.VariableReference) and part.variable:
            used.append(part.variable)
    return used


def derivations(root: EObject) -> dict[EObject | ColumnKey, list[EObject | ColumnKey]]:
    """What each variable is directly derived from."""
    reader_of = readers(root)
    return {variable: uses(variable.formula, reader_of) for variable in declared_variables(root)}


def suppliers(root: EObject) -> dict[EObject, list[EObject]]:
    """The processes that flow straight into each process."""
    graph: dict[EObject, list[EObject]] = {process: [] for process in root.processes}
    for flow in root.flows:
        graph[flow.target].append(flow.source)
    return graph


def analyses_of(root: EObject, kind: str) -> list[EObject]:
    return [analysis for analysis in root.analyses if analysis.eClass.name == kind]


def processes_used(analysis: EObject) -> list[EObject]:
    """The metric's process and all upstream of it, as declared."""
    root = analysis.eRoot()
    used = reachable([process_of(analysis.metric)], suppliers(root).get)
    return [process for process in root.processes if process in used]


def possible_inputs(analysis: EObject) -> list[EObject]:
    own = process_of(analysis.metric)
    return [
        variable
        for process in processes_used(analysis)
        for variable in variables_of(process)
        if isinstance(variable, MFG.Parameter) or (process is not own and isinstance(variable, MFG.Metric))
    ]


def candidate_inputs(analysis: EObject) -> list[EObject]:
    return [variable for variable in possible_inputs(analysis) if not analysis.inputs or variable in analysis.inputs]


def folder(analysis: EObject) -> str:
    """Empty for a statement whose metric is unknown."""
    metric = getattr(analysis, "metric", None)
    return str(analysis.alias or (metric.name if metric else ""))


def data_block(analysis: EObject) -> EObject | None:
    """The block that it names, else the unnamed one, else the only one."""
    blocks = analysis.eRoot().dataBlocks
    default = next((block for block in blocks if not block.name or len(blocks) == 1), None)
    chosen: EObject | None = analysis.data or default
    return chosen


def repeats(elements: Iterable[EObject], key: Callable[[EObject], object]) -> Iterator[tuple[EObject, EObject]]:
    """Each element whose key an earlier one has, with that one."""
    first: dict[object, EObject] = {}
    for element in elements:
        if (earlier := first.setdefault(key(element), element)) is not element:
            yield element, earlier


def reachable(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node] | None]) -> set[Node]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = set(neighbours(waiting.pop()) or ()) - found
        found |= new
        waiting += new
    return found


def ordered(graph: Mapping[Node, list[Node]]) -> tuple[list[Node], list[list[Node]]]:
    """The nodes, each after those that it lists, and the cycles that had to be cut. A cycle ends where it starts."""
    try:
        return list(TopologicalSorter(graph).static_order()), []
    except CycleError:
        import networkx as nx

    links = nx.DiGraph([(needed, node) for node in graph for needed in graph[node]])
    knot_of = {node: at for at, knot in enumerate(nx.strongly_connected_components(links)) for node in knot}
    cycles: dict[int, list[Node]] = {}
    for node in graph:
        if node in knot_of and knot_of[node] not in cycles:
            for last in [needed for needed in graph[node] if knot_of[needed] == knot_of[node]][:1]:
                cycles[knot_of[node]] = [*nx.shortest_path(links, node, last), node]
    cut = {node: [] if knot_of.get(node) in cycles else graph[node] for node in graph}
    return ordered(cut)[0], list(cycles.values())
