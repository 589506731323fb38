"""Questions about a manufacturing model."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias, TypeVar

from mm2nn.ir.program import Kind
from mm2nn.language.settings import detail
from mm2nn.metamodels import contents
from mm2nn.metamodels import manufacturing as mfg

ColumnKey: TypeAlias = str | int  # a heading, or a position from 1
Origin: TypeAlias = mfg.Variable | ColumnKey  # of a value: a variable, or a column that no variable reads
Node = TypeVar("Node")
V = TypeVar("V", bound=mfg.Variable)
A = TypeVar("A", bound=mfg.Analysis)


def is_number(text: str) -> bool:
    """Whether the language would read this text as a number."""
    return bool(re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text))


def variables_of(process: mfg.ManufacturingProcess) -> list[mfg.Variable]:
    """Those of its equipment, of its resources, then its own."""
    return [variable for holder in (*process.equipment, *process.resources, process) for variable in holder.variables]


def declared_variables(root: mfg.ManufacturingModel) -> list[mfg.Variable]:
    """Those of all processes."""
    return [variable for process in root.processes for variable in variables_of(process)]


def declared(root: mfg.ManufacturingModel, kind: type[V]) -> list[V]:
    """The variables of one kind, such as the signals."""
    return [variable for variable in declared_variables(root) if isinstance(variable, kind)]


def column_groups(root: mfg.ManufacturingModel) -> list[mfg.Variable]:
    """The lines with `from each`. A model whose data has been read has none left."""
    return [variable for variable in declared_variables(root) if variable.spans]


def process_of(variable: mfg.Variable) -> mfg.ManufacturingProcess:
    """The process that holds a variable, itself or through its equipment or a resource."""
    holder = variable.eContainer()
    process: mfg.ManufacturingProcess = holder if isinstance(holder, mfg.ManufacturingProcess) else holder.eContainer()
    return process


def machines_running(process: mfg.ManufacturingProcess) -> list[mfg.Machine]:
    """A machine that lists no process runs them all. In a checked model there is at most one."""
    return [machine for machine in process.eRoot().machines if not machine.processes or process in machine.processes]


def machine_of(process: mfg.ManufacturingProcess) -> mfg.Machine | None:
    """The machine that runs a process, if the model names one."""
    return next(iter(machines_running(process)), None)


def kind_of(variable: mfg.Variable) -> Kind:
    """Whether a variable holds numbers or labels."""
    return "category" if variable.category else "number"


def column_of(element: mfg.Variable | mfg.ColumnReference) -> ColumnKey:
    """What a `column()`, or a variable with no formula, reads."""
    if element.position is not None:
        return element.position
    return str(element.column if element.column is not None else getattr(element, "name", "")).strip()


def sample_names(variable: mfg.Variable) -> tuple[str, ...]:
    """A signal that spans columns has a name for each."""
    last = variable.lastPosition if isinstance(variable, mfg.Signal) else None
    count = last - variable.position + 1 if last and variable.position else 1
    return (variable.name, *(f"{variable.name}.{k}" for k in range(2, count + 1)))


def column_in_words(column: ColumnKey) -> str:
    """As a message names it."""
    return f"column {column}" if isinstance(column, int) else f'column "{column}"'


def readers(root: mfg.ManufacturingModel) -> dict[ColumnKey, mfg.Variable]:
    """The variable that reads each column."""
    return {column_of(one): one for one in reversed(declared_variables(root)) if not one.formula and not one.spans}


def uses(expression: mfg.Expression | None, reader_of: Mapping[ColumnKey, mfg.Variable]) -> list[Origin]:
    """The variables that an expression names, and the columns in it that no variable reads."""
    used: list[Origin] = []
    for part in contents(expression) if expression else ():
        if isinstance(part, mfg.ColumnReference):
            used.append(reader_of.get(column_of(part), column_of(part)))
        elif isinstance(part, mfg.VariableReference) and part.variable:
            used.append(part.variable)
    return used


def derivations(root: mfg.ManufacturingModel) -> dict[Origin, list[Origin]]:
    """What each variable is directly derived from."""
    reader_of = readers(root)
    return {variable: uses(variable.formula, reader_of) for variable in declared_variables(root)}


def suppliers(root: mfg.ManufacturingModel) -> dict[mfg.ManufacturingProcess, list[mfg.ManufacturingProcess]]:
    """The processes that flow straight into each process."""
    graph: dict[mfg.ManufacturingProcess, list[mfg.ManufacturingProcess]] = {process: [] for process in root.processes}
    for flow in root.flows:
        graph[flow.target].append(flow.source)
    return graph


def analyses_of(root: mfg.ManufacturingModel, kind: type[A]) -> list[A]:
    """The model's statements of one kind."""
    return [analysis for analysis in root.analyses if isinstance(analysis, kind)]


def processes_used(analysis: mfg.Predict) -> list[mfg.ManufacturingProcess]:
    """The metric's process and all upstream of it, as declared."""
    root = analysis.eRoot()
    used = reachable([process_of(analysis.metric)], suppliers(root).get)
    return [process for process in root.processes if process in used]


def has_times(analysis: mfg.Analysis) -> bool:
    """Whether its rows have times."""
    block = data_block(analysis)
    return bool(block and (block.time or block.rateHertz))


def possible_inputs(analysis: mfg.Predict) -> list[mfg.Variable]:
    """The parameters of the metric's process, and the parameters and metrics upstream. Under `time`, signals too."""
    own, timed = process_of(analysis.metric), has_times(analysis)

    def is_input(variable: mfg.Variable) -> bool:
        if isinstance(variable, mfg.Signal):
            return timed and variable.lastPosition is None and (not variable.counter or variable in analysis.inputs)
        return (isinstance(variable, mfg.Parameter) and not variable.block) or (
            isinstance(variable, mfg.Metric) and process_of(variable) is not own
        )

    return [
        variable for process in processes_used(analysis) for variable in variables_of(process) if is_input(variable)
    ]


def is_block(variable: object) -> bool:
    """Whether it names the blocks of an experiment."""
    return isinstance(variable, mfg.Parameter) and bool(variable.block)


def with_blocks(variables: Iterable[mfg.Variable]) -> list[mfg.Variable]:
    """The variables, and the blocks that their processes declare."""
    variables = list(variables)
    beside = (one for process in dict.fromkeys(map(process_of, variables)) for one in variables_of(process))
    return list(dict.fromkeys([*variables, *filter(is_block, beside)]))


def spec_of(variable: mfg.Variable) -> tuple[float | None, float | None] | None:
    """Its lower and upper limit, if it has either."""
    ends = (variable.specLow, variable.specHigh) if isinstance(variable, mfg.Metric) else (None, None)
    return None if ends == (None, None) else ends


def directions_of(variable: mfg.Variable) -> dict[mfg.Variable, int]:
    """1 for each variable that it rises with, and -1 for each that it falls with."""
    if not isinstance(variable, mfg.Metric):
        return {}
    return dict.fromkeys(variable.rises, 1) | dict.fromkeys(variable.falls, -1)


def candidate_inputs(analysis: mfg.Predict) -> list[mfg.Variable]:
    """The possible inputs, narrowed to those that the statement lists."""
    return [variable for variable in possible_inputs(analysis) if not analysis.inputs or variable in analysis.inputs]


def folder(analysis: mfg.Analysis) -> str:
    """The name of its result folder. Empty for a statement whose metric is unknown."""
    metric = getattr(analysis, "metric", None)
    return str(analysis.alias or (metric.name if metric else detail(analysis.eClass, "folder")))


def data_block(analysis: mfg.Analysis) -> mfg.DataBlock | None:
    """The block that it names, else the unnamed one, else the only one."""
    blocks = analysis.eRoot().dataBlocks
    default = next((block for block in blocks if not block.name or len(blocks) == 1), None)
    return analysis.data or default


def repeats(elements: Iterable[Node], key: Callable[[Node], object]) -> Iterator[tuple[Node, Node]]:
    """Each element whose key an earlier one has, with that one."""
    first: dict[object, Node] = {}
    for element in elements:
        if (earlier := first.setdefault(key(element), element)) is not element:
            yield element, earlier


def reachable(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node] | None]) -> set[Node]:
    """The starts, and every node of a graph that can be reached from them."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = set(neighbours(waiting.pop()) or ()) - found
        found |= new
        waiting += new
    return found


def sort_topologically(graph: Mapping[Node, list[Node]]) -> tuple[list[Node], list[list[Node]]]:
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
    return sort_topologically(cut)[0], list(cycles.values())
