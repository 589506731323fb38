"""What to expect in production at some settings, by Monte Carlo over the tolerances."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from mm2nn.analyses.optimize.plant import Goal, Outlook, Plant
from mm2nn.analyses.optimize.summary import Capability, Production, Tightening
from mm2nn.ir.columns import Column, Numbers
from mm2nn.ir.expressions import Reference

PARTS = 20_000


def simulate_production(plant: Plant, settings: Mapping[str, Column], goal: Goal) -> Production | None:
    """For one row of settings. With no spec, a tolerance is judged by the spread of the goal."""
    if not (plant.specs or plant.tolerances):
        return None
    parts = replace(plant, draws=PARTS).expect(settings, 1)
    tightened = []
    for name, deviation in plant.tolerances.items():
        halved = replace(plant, draws=PARTS, tolerances={**plant.tolerances, name: deviation / 2}).expect(settings, 1)
        tightened.append(Tightening(parameter=name, scrap=_scrap(halved), spread=_spread(halved, goal)))
    return Production(
        scrap=_scrap(parts),
        spread=_spread(parts, goal),
        metrics=[_capability(parts, name) for name in plant.specs],
        halved=sorted(tightened, key=lambda one: (one.scrap or 0, one.spread)),
    )


def _spread(parts: Outlook, goal: Goal) -> float:
    return float(np.sqrt(parts.transmitted(goal.quantity)[0]))


def _scrap(parts: Outlook) -> float | None:
    chances = [_chance_in_spec(parts.scattered or parts, name) for name in parts.plant.specs]
    return float(1 - np.prod(chances, axis=0).mean()) if chances else None


def _chance_in_spec(parts: Outlook, name: str) -> Numbers:
    return np.asarray(1 - ndtr(-parts.margins(name)).sum(axis=0))


def _capability(parts: Outlook, name: str) -> Capability:
    low, high = parts.plant.specs[name]
    deviation = float(parts.deviation(Reference(name))[0])
    return Capability(
        metric=name,
        low=low,
        high=high,
        mean=float(parts.mean(Reference(name))[0]),
        deviation=deviation,
        cpk=float(parts.margins(name).min() / 3) if deviation else None,
        scrap=float(1 - _chance_in_spec(parts.scattered or parts, name).mean()),
    )
