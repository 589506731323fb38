"""Which runs to make: a first design when there is no data, and else the runs that would teach the most."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import norm, qmc

from mm2nn.analyses.optimize.plant import Limit, Plant
from mm2nn.analyses.optimize.space import Space
from mm2nn.analyses.optimize.train.search import Search
from mm2nn.common.errors import InputError
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.expressions import references
from mm2nn.ir.program import Program

CANDIDATES = 4_096
INTERVAL_DEVIATIONS = 3.29  # the width of a 90% interval
UNSURE_EVERY = 3


def first_design(
    space: Space, formulas: Program, limits: Sequence[Limit], runs: int, random: np.random.Generator
) -> Numbers:
    """A Latin hypercube out to the ends of each range. A run that breaks a limit gives way to a far one."""
    cube = qmc.LatinHypercube(len(space.axes), scramble=False, optimization="random-cd", rng=random).random(runs)
    design = np.where(
        [bool(axis.levels or axis.whole) for axis in space.axes], cube, (cube * runs - 0.5) / max(runs - 1, 1)
    )
    design, spare = design[_allowed(space, formulas, limits, design)], space.scattered(CANDIDATES, random)
    spare = spare[_allowed(space, formulas, limits, spare)]
    if not len(spare):
        raise InputError(f"no settings within the declared ranges meet {' and '.join(limit.text for limit in limits)}")
    while len(design) < runs:
        distances = np.min([np.full(len(spare), np.inf), *(((spare - run) ** 2).sum(axis=1) for run in design)], axis=0)
        design = np.vstack([design, spare[distances.argmax()]])
    return random.permutation(design)


def next_runs(
    search: Search, declared: Space, certain: Sequence[Limit], tried: Numbers, runs: int, random: np.random.Generator
) -> tuple[Numbers, list[str]]:
    """With the reason for each. `certain` are the limits that need no prediction; no run breaks those."""
    points = declared.scattered(CANDIDATES, random)
    points = points[_allowed(declared, search.plant.formulas, certain, points)]
    if not len(points):
        return points, []
    settings, neighbours = declared.settings(points), search.neighbours
    outlook, places = search.plant.expect(settings, len(points)), neighbours.places(settings, len(points))
    judged, known = (
        replace(search, space=space, nominal=True).judge(at)
        for space, at in ((declared, points), (search.space, tried))
    )
    promising, known_good = (replace(one, shortfalls=one.shortfalls[:, :-1]).feasible for one in (judged, known))
    distances, chosen, reasons = neighbours.distance(places), list[int](), list[str]()
    while len(chosen) < runs and distances.max() > 1e-9:
        k = (len(chosen) - len(chosen) // UNSURE_EVERY) % len(search.goals)
        gains = np.zeros(len(points))
        if (len(chosen) + 1) % UNSURE_EVERY and promising.any():
            costs, (low, high) = judged.costs[:, k], outlook.span(search.goals[k].quantity)
            best = np.min([*known.costs[known_good, k], *costs[chosen][promising[chosen]]] or costs[promising].max())
            usual = np.maximum((high - low) / INTERVAL_DEVIATIONS, np.nanstd(costs) / 50)
            unsure = np.minimum(usual * distances / neighbours.spacing, np.nanstd(costs)) + 1e-300
            lead = np.clip((best - costs) / unsure, -30, 30)
            gains = np.where(
                promising & (distances > 1e-9), (best - costs) * norm.cdf(lead) + unsure * norm.pdf(lead), 0
            )
        is_hopeful = gains.max() > 0
        chosen.append(int((gains if is_hopeful else distances).argmax()))
        reasons.append(f"a better {search.goals[k].text} is likely" if is_hopeful else "the model is unsure here")
        distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return points[chosen], reasons


def _allowed(space: Space, formulas: Program, limits: Sequence[Limit], points: Numbers) -> Mask:
    plant = Plant(formulas.reduced_to(name for limit in limits for name in references(limit.condition)))
    outlook = plant.expect(space.settings(points), len(points))
    return np.asarray(
        sum((outlook.shortfall(one.condition, nominal=True) for one in limits), np.zeros(len(points))) == 0
    )
