"""Chooses the metric's parents and their bands, a cut at a time, within the size that a table may have."""

from dataclasses import replace
from math import log2, prod

import numpy as np

from mm2nn.ir.bayes_net import BayesNode
from mm2nn.learning.bayes.states import node_of, states_of
from mm2nn.learning.rows import Rows

CANDIDATE_CUTS, FINEST, COARSEST = 800, 32, 4
SEARCH_ROWS = 5_000
BEYOND_LUCK = 16  # squared standard errors, for a further parent: its edge will be read as a cause
FEWEST_ROWS = 3  # on each side of a cut


def grow_parents(
    rows: Rows, inputs: tuple[str, ...], steps: int, most_cells: int, random: np.random.Generator
) -> list[tuple[BayesNode, ...]]:
    """The parents before the first step and after each one.

    A step splits all rows, or a side of an earlier split, where that explains most of what is left unexplained,
    for what it adds to the table.
    """
    bands = min(max(CANDIDATE_CUTS // len(inputs), COARSEST), FINEST)
    fine = [node_of(rows.table[name], bands) for name in inputs]
    rows = rows.sample(SEARCH_ROWS, random)
    tests = [(node, state) for node in fine for state in range(len(node))]
    states = {node.name: states_of(node, rows.table) for node in fine}
    passes = np.array(
        [states[node.name] <= at if _is_cut(node, at) else states[node.name] == at for node, at in tests], np.float32
    )
    useful = np.array([bool(node.levels) or at != len(node.cuts) for node, at in tests])

    residuals = rows.targets - rows.targets.mean(axis=0)
    residuals /= residuals.std() or 1
    regions = np.ones((len(rows), 1), np.float32)
    inside, basis = passes @ regions, regions / np.sqrt(np.float64(len(rows)))
    sums = (passes @ residuals.astype(np.float32))[:, None, :]
    parents: dict[str, BayesNode] = {}
    history: list[tuple[BayesNode, ...]] = [()]
    for _ in range(steps):
        sizes, totals = regions.sum(axis=0), regions.T @ residuals
        spread = inside * (sizes - inside) / sizes
        by_output = (sums - (inside / sizes)[..., None] * totals) ** 2 / np.maximum(spread, 0.5)[..., None]
        gains = by_output.sum(axis=2) * (np.minimum(inside, sizes - inside) >= FEWEST_ROWS)
        noise = np.maximum(regions.T @ residuals**2 / sizes[:, None], (residuals**2).mean(axis=0))
        newcomers = np.array([bool(parents) and node.name not in parents for node, _ in tests])
        gains[newcomers] *= (by_output[newcomers] > BEYOND_LUCK * noise).any(axis=2)
        room = most_cells / prod(map(len, parents.values()))
        growths = [_growth(parents.get(node.name), node, at) for node, at in tests]
        gains *= (useful * [(growth <= room) / (0.5 + log2(growth)) for growth in growths])[:, None]
        test, region = np.unravel_index(gains.argmax(), gains.shape)
        if gains[test, region] < 1e-6:
            break
        node, at = tests[test]
        cuts = {*(parents[node.name].cuts if node.name in parents else ()), *node.cuts[at : at + 1]}
        parents[node.name] = replace(node, cuts=tuple(sorted(cuts)))
        history.append(tuple(parents.values()))

        sides = regions[:, [region]] * np.column_stack([passes[test], 1 - passes[test]])
        fresh = sides[:, 0] - basis @ (basis.T @ sides[:, 0])
        fresh /= max(float(np.linalg.norm(fresh)), 1e-9)
        explained = fresh @ residuals
        residuals -= np.outer(fresh, explained)
        sums -= (passes @ (regions * fresh[:, None]).astype(np.float32))[..., None] * explained
        added = np.stack([passes @ (side[:, None] * residuals).astype(np.float32) for side in sides.T], axis=1)
        sums, inside = np.hstack([sums, added]), np.hstack([inside, passes @ sides])
        regions, basis = np.hstack([regions, sides]), np.column_stack([basis, fresh])
    return history


def _is_cut(node: BayesNode, state: int) -> bool:
    return state < len(node.cuts)


def _growth(parent: BayesNode | None, fine: BayesNode, state: int) -> float:
    """The factor by which this test would make the table larger."""
    if parent is None:
        return len(fine) if fine.levels else 1 + _is_cut(fine, state) + fine.gaps
    return 1 + (_is_cut(fine, state) and fine.cuts[state] not in parent.cuts) / len(parent)
