"""Makes room for new levels, classes and ranges, while the network says of earlier rows what it said before."""

from dataclasses import replace
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Numbers
from mm2nn.learning.domain import Domain
from mm2nn.learning.network.continual import Member
from mm2nn.learning.network.convolution import ConvolutionalStructure
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.preparation import CategoryInput, DerivedInput, NumberInput, Preparation
from mm2nn.learning.target import HEADROOM, TargetScale

MORE_NEURONS, WIDE_ENOUGH = 8, 32
UNLIKELY = -6.0  # the bias with which a new class starts, below the lowest of the others


def widen_inputs(preparation: Preparation, table: pd.DataFrame) -> Preparation:
    """Scales stay as they are, since the weights were learned on them."""
    derived = tuple(DerivedInput.of(one.name, one.expression, table) for one in preparation.derived)
    new = replace(Preparation.learn(table, preparation.inputs), derived=derived).sources

    def joined(old: Any) -> Any:
        seen = new[old.name]
        old = replace(old, gaps=old.gaps + seen.gaps)
        if isinstance(old, CategoryInput) and isinstance(seen, CategoryInput):
            return replace(old, levels=tuple(dict.fromkeys(old.levels + seen.levels)))
        if not isinstance(old, NumberInput) or not isinstance(seen, NumberInput) or seen.gaps == len(table):
            return old
        wide = replace(old, low=min(old.low, seen.low), high=max(old.high, seen.high))
        if old.origin is None or seen.low > (old.low + old.origin) / 2:
            return wide
        origin, centre, scale = _lowered(old.origin, old.centre, old.scale, wide.low - (old.low - old.origin))
        return replace(wide, origin=origin, centre=centre, scale=scale)

    return Preparation(
        {name: joined(old) for name, old in preparation.inputs.items()}, tuple(map(joined, preparation.derived))
    )


def widen_scale(old: TargetScale, values: Numbers, domain: Domain) -> TargetScale:
    """A target scale that also holds the new values."""
    low, high = old.censoring.low, old.censoring.high
    old = replace(old, censoring=Domain(low if low == domain.low else -inf, high if high == domain.high else inf))
    if old.origin is None:
        return old
    origin, centre, scale = old.origin, old.centre, old.scale
    if values.min() < origin + np.exp(centre - 5 * scale):
        origin, centre, scale = _lowered(origin, centre, scale, float(values.min() - np.exp(centre - 2 * scale)))
    highest = max(np.exp(old.ceiling - HEADROOM) + old.origin, values.max())
    return replace(old, centre=centre, scale=scale, origin=origin, ceiling=float(np.log(highest - origin)) + HEADROOM)


def grow_network(
    member: Member, preparation: Preparation, outputs: int, wider: bool, random: np.random.Generator
) -> Member:
    """New edges into old neurons start at zero, and no new edge has any importance yet."""
    old = member.structure
    grown = _widened(old, preparation, outputs, wider)

    def moved(values: Numbers, fresh: Numbers) -> Numbers:
        for before, after in zip(old.layers(values), grown.layers(fresh), strict=True):
            rows, columns = before.shape
            after[: rows - 1, :columns], after[-1, :columns] = before[:-1], before[-1]
        return fresh

    size = len(grown.present)
    grown = replace(grown, edges=tuple(grown.layers(moved(old.present.astype(np.float64), np.ones(size)) > 0)))
    if old.directions:
        grown = _directed_as(old, grown)
    fresh = grown.initial(random)
    for edges, layer in zip(old.edges, grown.layers(fresh), strict=True):
        layer[:, : edges.shape[1]] = 0
    last, old_last = grown.layers(fresh)[-1], old.layers(member.weights)[-1]
    last[:], last[-1] = 0, old_last[-1].min() + UNLIKELY
    last[: len(old_last) - 1] = old_last[:-1].mean(axis=1, keepdims=True)
    return Member(
        grown,
        moved(member.weights, fresh),
        moved(member.fisher, np.zeros(size)),
        moved(member.synaptic, np.zeros(size)),
    )


def _widened(old: Structure, preparation: Preparation, outputs: int, wider: bool) -> Structure:
    """With every edge. A convolutional network gains only outputs."""
    if isinstance(old, ConvolutionalStructure):
        return replace(old, edges=(*old.edges[:-1], np.ones((len(old.edges[-1]), outputs), bool)))
    read = {feature.input for feature in old.features if feature.role == "level"}
    added = (one for one in preparation.features() if one.role == "gap" or (one.role == "level" and one.input in read))
    features = tuple(dict.fromkeys((*old.features, *added)))
    hidden = [max(min(width + MORE_NEURONS * wider, WIDE_ENOUGH), width) for width in old.hidden]
    return replace(Structure.dense(features, hidden, "tanh", outputs), activations=old.activations)


def _directed_as(old: Structure, grown: Structure) -> Structure:
    """Old neurons keep their directions, so no new neuron that has one may lead to an old one that has none."""
    first = old.directions[0] + (0,) * (len(grown.features) - len(old.features))
    pairs = zip(old.directions, grown.directed(first).directions, strict=True)
    directions = tuple(own + more[len(own) :] for own, more in pairs)
    barred = (np.outer((*before, 0), np.logical_not(after)) != 0 for before, after in pairwise(directions))
    edges = tuple(own & ~lost for own, lost in zip(grown.edges, barred, strict=True))
    return replace(grown, edges=edges, directions=directions)


def _lowered(origin: float, centre: float, scale: float, lower: float) -> tuple[float, float, float]:
    """A logarithm from a lower origin, centred and scaled to agree with the old one as well as it can."""
    scaled = np.linspace(-2, 2, 21)
    slope, middle = np.polyfit(scaled, np.log(np.exp(centre + scale * scaled) + origin - lower), 1)
    return lower, float(middle), float(slope)
