"""What a Bayesian network adds to a result: its files, its graph, and what goes with each outcome."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.summary import BayesFindings, BayesOutcome, BayesSign, PredictSummary
from mm2nn.common.text import spell_number
from mm2nn.generators.bayes import bif, pmml
from mm2nn.ir.bayes_net import BayesNet, BayesNode
from mm2nn.ir.columns import Mask
from mm2nn.learning.bayes.plan import TrainedBayes
from mm2nn.learning.bayes.states import states_of
from mm2nn.pipeline.fit import Fit
from mm2nn.reporting import rendering
from mm2nn.results.result import ResultParts
from mm2nn.scoring.diagnosis import FILE, Posterior, compare_posteriors

ROW, PADDING, LETTER = 34, 40, 7.6
LEAST_BULGE, BULGE_PER_ROW, MOST_BULGE = 24, 18, 240
MOST_SIGNS, TELLING = 5, 0.1
PredictParts = ResultParts[PredictSummary]


def draw_bayes_net(net: BayesNet) -> Markup:
    """The graph of the target and its ancestors, as SVG."""
    import networkx as nx

    target = net.metric.name
    graph = nx.DiGraph(_edges(net))
    graph.add_node(target)
    shown = {target, *nx.ancestors(graph, target)}
    nodes = [node for name, node in net.nodes.items() if name in shown]
    y = {node.name: ROW * (row + 0.5) for row, node in enumerate(nodes)}
    per_row = min(BULGE_PER_ROW, MOST_BULGE / len(nodes))
    arcs = [
        (y[source], y[head], LEAST_BULGE + per_row * (y[head] - y[source]) / ROW, head == target)
        for source, head in graph.edges
        if head in shown
    ]
    left, right = (
        max((bulge for *_, bulge, direct in arcs if direct == side), default=0) + 2 for side in (False, True)
    )
    width = LETTER * max(len(node.name + node.process) for node in nodes) + PADDING
    view = -left, left + width + right, ROW * len(nodes)
    return Markup(rendering.render("bayes.svg", nodes=nodes, y=y, arcs=arcs, width=width, view=view))


def add_bayes(job: PredictJob, fitted: Fit, trained: TrainedBayes, parts: PredictParts) -> None:
    """Adds a Bayesian network's files, its graph, and the posteriors given each outcome."""
    net, outcomes = trained.net, []
    states = states_of(net.metric, job.rows.table)
    for outcome, among in _outcomes(net.metric):
        findings = compare_posteriors(net, {net.metric.name: among.astype(np.float64)}, [outcome]).findings
        signs = [_strongest_sign(finding) for finding in findings if finding.shift >= TELLING]
        shown = [*signs[:MOST_SIGNS], *[sign for sign in signs[MOST_SIGNS:] if sign.setting][:2]]
        outcomes.append(BayesOutcome(outcome=outcome, rows=int(among[states].sum()), signs=shown))
    parts.summary.bayes = BayesFindings(edges=_edges(net), outcomes=outcomes)
    parts.files.update({"bayes.pmml": pmml.render(net), "model.bif": bif.render(net), FILE: net.to_json()})
    parts.figures["bayes"] = draw_bayes_net(net)


def _edges(net: BayesNet) -> list[tuple[str, str]]:
    return [(parent, name) for name, parents in net.parents.items() for parent in parents]


def _outcomes(target: BayesNode) -> Iterator[tuple[str, Mask]]:
    """Each level or, for a number, about the lowest and the highest fifth."""
    states = np.arange(len(target))
    for state, level in enumerate(target.levels):
        yield f"{target.name} = {level}", (states == state)
    if target.cuts:
        bands = max(round(len(target) / 5), 1)
        yield f"{target.name} ≤ {spell_number(target.cuts[bands - 1])} {target.unit}".strip(), (states < bands)
        yield f"{target.name} > {spell_number(target.cuts[-bands])} {target.unit}".strip(), (states[::-1] < bands)


def _strongest_sign(finding: Posterior) -> BayesSign:
    """The level, or the run of bands, whose chance rises most."""
    node, rise = finding.node, np.subtract(finding.given, finding.overall)
    bands = 0 if node.levels else len(node.cuts) + 1
    runs = [(state, state + 1) for state in range(len(node))]
    runs += [(first, end) for first in range(bands) for end in range(first + 2, bands + 1) if end - first < bands]
    first, end = max(runs, key=lambda run: rise[run[0] : run[1]].sum())
    label = node.label(first)
    if end - first > 1:
        cuts = (*node.cuts[max(first - 1, 0) : first], *node.cuts[end - 1 : end])
        label = BayesNode(node.name, node.unit, cuts=cuts).label(min(first, 1))
    given, overall = sum(finding.given[first:end]), sum(finding.overall[first:end])
    return BayesSign(
        variable=node.name, process=node.process, setting=node.setting, state=label, given=given, overall=overall
    )
