"""Draws the metric and all that leads to it: a line for each variable, and an arc for each edge."""

import networkx as nx
from markupsafe import Markup

from mm2nn.core.bayes import BayesNet
from mm2nn.generators import pages

ROW, PADDING, LETTER = 34, 40, 7.6
LEAST_BULGE, BULGE_PER_ROW, MOST_BULGE = 24, 18, 240


def render(net: BayesNet) -> Markup:
    metric = net.metric.name
    graph = nx.DiGraph([(parent, name) for name, parents in net.parents.items() for parent in parents])
    graph.add_node(metric)
    shown = {metric, *nx.ancestors(graph, metric)}
    nodes = [node for name, node in net.nodes.items() if name in shown]
    y = {node.name: ROW * (row + 0.5) for row, node in enumerate(nodes)}
    per_row = min(BULGE_PER_ROW, MOST_BULGE / len(nodes))
    arcs = [
        (y[source], y[target], LEAST_BULGE + per_row * (y[target] - y[source]) / ROW, target == metric)
        for source, target in graph.edges
        if target in shown
    ]
    left, right = (
        max((bulge for *_, bulge, direct in arcs if direct == side), default=0) + 2 for side in (False, True)
    )
    width = LETTER * max(len(node.name + node.process) for node in nodes) + PADDING
    view = -left, left + width + right, ROW * len(nodes)
    return Markup(pages.render("bayes.svg", nodes=nodes, y=y, arcs=arcs, width=width, view=view))
