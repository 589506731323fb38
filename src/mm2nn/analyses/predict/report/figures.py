"""The drawings of a prediction: predicted against measured, the network, and the process."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import groupby

import numpy as np
from markupsafe import Markup

from mm2nn.common.text import titled
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.estimators import Network
from mm2nn.ir.predictor import Metric
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import Feature
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.reporting.drawing import BLUE, HALF, ORANGE, draw_chart, plot_parity
from mm2nn.reporting.rendering import render

MOST_INPUTS, MOST_HIDDEN, MOST_LINES = 24, 12, 30
ROW, COLUMN, LETTER = 30, 170, 7.4
LINE, HEADING, PADDING, GAP, BOX_LETTER = 21, 34, 14, 56, 7.6


def draw_parity_plot(title: str, measured: Numbers, predicted: Numbers, suspect: Mask) -> Markup:
    """Predicted against measured, with the suspect rows marked."""
    series = ((measured[rows], predicted[rows], tint) for rows, tint in ((~suspect, BLUE), (suspect, ORANGE)))
    return draw_chart(lambda axes: plot_parity(axes, title, *series), HALF, 3.3)


@dataclass(frozen=True)
class DrawnNeuron:
    """A neuron's place and label in the diagram."""

    x: float
    y: float
    kind: str
    label: str
    place: int = -1  # in its layer's weights; a bias has the last row


def draw_network(structure: Structure, network: Network, target: Metric) -> Markup:
    """A network's neurons and weights, as SVG."""
    inputs = [(k, _label(feature)) for k, feature in enumerate(structure.features) if feature.role != "band"]
    outputs = list(enumerate(target.levels or [target.name]))
    shown = [inputs[:MOST_INPUTS], *([(k, "") for k in range(min(size, MOST_HIDDEN))] for size in structure.hidden)]
    height = ROW * (max(map(len, (*shown, outputs))) + 2)
    left, right = (LETTER * max((len(label) for _, label in side), default=0) + 40 for side in (shown[0], outputs))

    columns = []
    for depth, neurons in enumerate((*shown, outputs)):
        kind = "input" if depth == 0 else "hidden" if depth < len(shown) else "output"
        x, top = left + COLUMN * depth, (height - ROW * (len(neurons) + (kind != "output"))) / 2
        column = [DrawnNeuron(x, top + ROW * row, kind, label, place) for row, (place, label) in enumerate(neurons)]
        columns.append(column if kind == "output" else [*column, DrawnNeuron(x, top + ROW * len(neurons), "bias", "")])

    edges = []
    for layer, sources, targets in zip(network.layers, columns, columns[1:], strict=False):
        weights = np.vstack([layer.weights, layer.biases])
        weights /= np.abs(weights).max() or 1
        edges += [(a, b, weights[a.place, b.place]) for a in sources for b in targets if b.kind != "bias"]
    sizes = (len(structure.features), *structure.hidden)
    unseen = [(column[0].x, size - len(column) + 1) for column, size in zip(columns, sizes, strict=False)]
    nodes, size = [node for column in columns for node in column], (left + COLUMN * len(shown) + right, height)
    return Markup(render("network.svg", nodes=nodes, edges=edges, unseen=unseen, size=size))


def _label(feature: Feature) -> str:
    return feature.input + {"level": f" = {feature.level}", "gap": " is empty"}.get(feature.role, "")


@dataclass(frozen=True)
class ProcessBox:
    """A process's place and variables in the diagram."""

    name: str
    lines: list[tuple[str, str]]  # text and style
    x: float
    y: float
    width: float

    @property
    def height(self) -> float:
        return HEADING + LINE * len(self.lines) + PADDING


def draw_process(
    model: mfg.ManufacturingModel, target: str, candidates: Collection[str], kept: Collection[str]
) -> Markup:
    """The processes and their flows, with the inputs that were kept and removed, as SVG."""
    styles = {**dict.fromkeys(candidates, "removed"), **dict.fromkeys(kept, "kept"), target: "metric"}
    lines = {process.name: list(_lines(process, styles)) for process in model.processes}
    flows = dict.fromkeys((flow.source.name, flow.target.name) for flow in model.flows)
    order = TopologicalSorter({name: [source for source, sink in flows if sink == name] for name in lines})
    order.prepare()

    boxes, x = dict[str, ProcessBox](), 1.0
    while generation := order.get_ready():
        order.done(*generation)
        texts = [*generation, *(text for name in generation for text, _ in lines[name])]
        width, y = BOX_LETTER * max(map(len, texts)) + 4 * PADDING, 1.0
        for name in generation:
            boxes[name] = ProcessBox(name, lines[name], x, y, width)
            y += boxes[name].height + PADDING
        x += width + GAP

    arrows = [(boxes[source], boxes[sink]) for source, sink in flows]
    size = x - GAP + 1, max(box.y + box.height for box in boxes.values()) + 1
    return Markup(render("process.svg", boxes=boxes.values(), arrows=arrows, size=size, line=LINE, heading=HEADING))


def _lines(process: mfg.ManufacturingProcess, styles: dict[str, str]) -> Iterator[tuple[str, str]]:
    for holder in (process, *process.equipment, *process.resources):
        if holder is not process:
            yield f"{holder.eClass.name.lower()} {holder.name}", "holder"
        for (style, group), alike in groupby(holder.variables, lambda one: (styles.get(one.name, "unused"), one.group)):
            run = list(alike)
            if len(holder.variables) > MOST_LINES and len(run) > 3:
                yield f"{f'{group}: ' if group else ''}{run[0].name} … {run[-1].name} ({len(run):,})", style
            else:
                yield from ((titled(one.name, one.unit), style) for one in run)
