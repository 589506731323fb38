"""Sets a batch beside its group's usual course, whose stages it may go through faster or slower."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mm2nn.ir.columns import Array, Indices, Numbers

FINE = 4  # places on the usual course to each of its points
STRIDES = np.arange(3 * FINE, 0, -1)  # the places that a batch may move on, from one of its points to the next
STIFFNESS = 2.0  # the cost of another pace than the usual one, against that of a misfit
HINDSIGHT = 4  # points that it takes to tell the next stage from a departure
STRIDE_COSTS = (STIFFNESS * np.log(STRIDES / FINE) ** 2).astype(np.float32)


def path_costs(series: Array, reference: Array, weights: Numbers | float) -> Array:
    """Dynamic time warping with a limited slope: after each point, the least cost of standing at each place.

    Any other pace than the usual one has a cost, and a far reading costs little more than a near one. So a departure
    is left standing, and is not bent onto some other part of the course that has its level.

    The series are phases × batches × points × sensors, and the reference is phases × points × sensors. The costs are
    points × phases × batches × places, of which the first `STRIDES[0]` lie before the start and can't be reached.
    """
    points, centre = reference.shape[1], np.nan_to_num(reference[:, :1])
    places = np.arange((points - 1) * FINE + 1) / FINE
    usual = np.nan_to_num(read_at((reference - centre) * weights, places[None])).swapaxes(1, 2)
    own = (series - centre[:, None]) * weights
    is_read, own = ~np.isnan(own), np.nan_to_num(own)
    # The product of these two is the squared distance, over the sensors that were read.
    ours = np.concatenate([own, is_read, (own**2).sum(axis=3, keepdims=True)], axis=3, dtype=np.float32)
    theirs = np.concatenate([-2 * usual, usual**2, np.ones_like(usual[:, :1])], axis=1, dtype=np.float32)
    costs = np.full((series.shape[2], *series.shape[:2], STRIDES[0] + len(places)), np.inf, np.float32)
    earlier = np.moveaxis(sliding_window_view(costs, len(places), axis=3), 3, 1)[:, :-1]
    reachable, strides = costs[..., STRIDES[0] :], STRIDE_COSTS[:, None, None, None]
    reachable[:] = np.log1p(np.abs(np.moveaxis(ours, 2, 0) @ theirs))
    reachable[0] += np.where(places <= 1, STIFFNESS * places, np.inf)
    for before, now in zip(earlier, reachable[1:], strict=False):
        now += (before + strides).min(axis=0)
    return costs


def warp(series: Array, reference: Array, weights: Numbers | float) -> Numbers:
    """Of whole phases: the place on the reference of each of their points."""
    costs = path_costs(series, reference, weights)
    ends = np.arange(-FINE, 1)
    last = costs.shape[3] - 1 + ends[(costs[-1][..., ends - 1] - STIFFNESS * ends / FINE).argmin(axis=2)]
    firsts = np.arange(0, costs[0].size, costs.shape[3])
    path = [last.ravel() + firsts]
    for options in _options(costs.reshape(len(costs), -1))[-2::-1]:
        path.append(_place_before(options, path[-1]))
    return np.asarray((np.stack(path[::-1], axis=1) - firsts[:, None] - STRIDES[0]).reshape(series.shape[:3]) / FINE)


def track(series: Array, reference: Array, weights: Numbers | float) -> Numbers:
    """Of running phases: the place of each point, as it looks a few points later. Until then it is missing."""
    is_over = np.flip(np.flip(~np.isnan(series).all(axis=3), 2).cumsum(axis=2), 2) > 0
    places, count = np.full(is_over.shape, np.nan), is_over.sum(axis=2).max()
    if count > HINDSIGHT:
        costs = path_costs(series[:, :, :count], reference, weights)
        path = costs[HINDSIGHT:].argmin(axis=3)
        firsts = np.arange(0, path.size * costs.shape[3], costs.shape[3]).reshape(path.shape)
        for back in reversed(range(HINDSIGHT)):
            path = _place_before(_options(costs[back:].ravel()), path + firsts) - firsts
        places[..., : len(path)] = np.moveaxis(path - STRIDES[0], 0, 2) / FINE
        places[..., :-HINDSIGHT][~is_over[..., HINDSIGHT:]] = np.nan
    return places


def _options(costs: Array) -> Array:
    """Along the last axis, the costs of the places from which a stride leads to one."""
    return sliding_window_view(costs, len(STRIDES), axis=-1)


def _place_before(options: Array, places: Indices) -> Indices:
    farthest = places - len(STRIDES)
    return np.asarray(farthest + (options[farthest] + STRIDE_COSTS).argmin(axis=-1))


def read_at(series: Array, places: Numbers) -> Array:
    """The values of … × points × sensors at these places, which may lie between two points, or be missing."""
    points, known = series.shape[-2], np.nan_to_num(places)
    firsts = points * np.arange(series[..., 0, 0].size).reshape(*series.shape[:-2], 1)
    rows = series.reshape(-1, series.shape[-1])
    before, after = (rows.take(firsts + end(known).astype(np.intp), axis=0) for end in (np.floor, np.ceil))
    return np.asarray(before + (places % 1)[..., None] * (after - before))


class Aligned(NamedTuple):
    """Batches × points, and all but the places × sensors."""

    judged: Array  # what the band is made of. One more column than there are sensors holds how slow the batch is.
    values: Array
    places: Numbers  # in the batch's own series
    usual: Array | None = None  # unless it is the centre of the band


@dataclass(frozen=True, eq=False)
class Alignment:
    """Each phase is stretched to one length already. With references, a batch is also warped onto its group's."""

    references: Array | None = None  # groups × phases × points × sensors
    weights: Numbers | float = 1  # of the sensors
    widths: Array | None = None  # of the band about the references; only for running batches, which keep their clock

    @property
    def delay(self) -> int:
        """The points that must follow one before it is judged."""
        return 0 if self.widths is None else HINDSIGHT

    def __call__(self, series: Array, groups: Indices) -> Aligned:
        steps = np.broadcast_to(np.arange(1.0 * series.shape[1]), series.shape[:2])
        if self.references is None:
            return Aligned(series, series, steps)
        phases = series.reshape(len(series), *self.references.shape[1:])
        paths, points = np.empty(phases.shape[:3]), np.arange(phases.shape[2])
        for group in np.unique(groups):
            own, match = phases[groups == group].swapaxes(0, 1), track if self.delay else warp
            paths[groups == group] = match(own, self.references[group], self.weights).swapaxes(0, 1)
        if self.widths is not None:
            usual, widths = (
                read_at(one[groups], paths).reshape(series.shape) for one in (self.references, self.widths)
            )
            return Aligned((series - usual) / widths, series, steps, usual)
        places = np.apply_along_axis(lambda path: np.interp(points, path, points), 2, paths)
        values = read_at(phases, places).reshape(series.shape)
        slowness = np.where(np.isnan(phases).all(axis=3), np.nan, np.gradient(places, axis=2)).reshape(steps.shape)
        return Aligned(np.dstack([values, slowness]), values, places.reshape(steps.shape) + steps - steps % len(points))
