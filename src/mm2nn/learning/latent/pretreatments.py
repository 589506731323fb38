"""The usual ways to treat a spectrum before PLS, and the weighted mean of the models that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mm2nn.data.splits import Split
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.learning.latent.pls import Paths, fit_pls
from mm2nn.learning.latent.spectrum import Spectra, Spectrum

MOST_COMPONENTS, MOST_POINTS = 30, 128  # the latter of a smoothed curve
BESIDE = 0.3  # the spread of each other feature, where the whole spectrum has 1
EMPHASES, DOUBT = 3, 0.4  # how often columns are scaled by their weights; the prior share that each time leaves
OF_COMPONENTS, OF_PRETREATMENTS = 4.0, 0.7  # how sharply a share falls with the held-out error
LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Pretreatment:
    """All but the normalising are linear, so they end up in the weights."""

    is_normalised: bool = False
    derivative: int | None = None  # of the smoothed curve
    is_scaled: bool = False
    emphases: tuple[int, ...] = ()  # each time, columns are scaled by their weights in a fit of so many components

    @property
    def label(self) -> str:
        smoothing = {0: "smoothed", 1: "first derivative", 2: "second derivative"}
        words = [
            *["standard normal variate"] * self.is_normalised,
            *([] if self.derivative is None else [smoothing[self.derivative]]),
            *["scaled"] * self.is_scaled,
            *[f"emphasised {len(self.emphases)}×"] * bool(self.emphases),
        ]
        return ", ".join(words) or "centred"


PLAIN = (Pretreatment(), Pretreatment(is_scaled=True))
OF_CURVES = (
    *(Pretreatment(derivative=order) for order in (0, 1, 2)),
    *(Pretreatment(is_normalised=True, derivative=order) for order in (None, 1)),
)


@dataclass(frozen=True, eq=False)
class Tried:
    """A pretreatment's held-out estimates, and its share in the mean, for each number of components."""

    pretreatment: Pretreatment
    held_out: Numbers  # components × rows × targets
    errors: Numbers  # mean squares
    shares: Numbers


class _Block:
    """One pretreated spectrum, whose points have a total variance of 1."""

    def __init__(self, how: Pretreatment, spectrum: Spectrum, z: Numbers) -> None:
        self._before = 1.0 if spectrum.is_curve or how.is_normalised else spectrum.scales
        x = spectrum.normalised(z) if how.is_normalised else z * self._before
        self._filter = _filter(z.shape[1], how.derivative) if spectrum.is_curve and how.derivative is not None else None
        self.x = x if self._filter is None else x @ self._filter
        spreads = self.x.std(axis=0)
        spreads = np.where(spreads > 0, spreads, np.inf) if how.is_scaled else np.sqrt(np.mean(spreads**2) or 1)
        self.scales = np.broadcast_to(spreads * np.sqrt(self.x.shape[1]), self.x.shape[1])

    def weights(self, of_points: Numbers) -> Numbers:
        return np.asarray((of_points if self._filter is None else of_points @ self._filter.T) * self._before)


class Design:
    """The pretreated spectra with the other features beside them, and the way back to the columns."""

    def __init__(self, how: Pretreatment, spectra: Spectra, z: Numbers, others: Numbers) -> None:
        self._blocks = [_Block(how, part, own) for part, own in spectra.split(z)]
        self._scales = np.concatenate([*(one.scales for one in self._blocks), np.full(others.shape[1], 1 / BESIDE)])
        x = np.hstack([*(one.x for one in self._blocks), others])
        self.x = (x - x.mean(axis=0)) / self._scales

    def fit(self, y: Numbers, known: Mask, components: int, emphases: Sequence[int] = ()) -> Paths:
        emphasis: Numbers | float = 1.0
        for count in emphases:
            emphasis = self.emphasis(fit_pls(self.x, y, known, count, emphasis), count)
        return fit_pls(self.x, y, known, components, emphasis)

    def emphasis(self, paths: Paths, count: int) -> Numbers:
        sizes = np.abs(paths.weights[:, count - 1])
        return np.asarray(sizes / (sizes.mean(axis=1, keepdims=True) + 1e-300))

    def weights(self, found: Numbers) -> tuple[Numbers, Numbers]:
        """Targets × centred or normalised columns, and targets × other features."""
        *owns, others = np.split(found / self._scales, np.cumsum([len(one.scales) for one in self._blocks]), axis=1)
        return np.hstack([block.weights(own) for block, own in zip(self._blocks, owns, strict=True)]), others


def _filter(columns: int, derivative: int) -> Numbers:
    """Columns × points: a Gaussian window at each point, and the differences of neighbouring ones."""
    points = np.linspace(0, columns - 1, min(MOST_POINTS, columns // 2))
    apart = (np.arange(columns)[:, None] - points) / (0.7 * points[1])
    windows = np.exp(-np.minimum(apart**2 / 2, 80))
    return np.asarray(np.diff(windows / windows.sum(axis=0), derivative, axis=1))


def try_pretreatments(
    spectra: Spectra, z: Numbers, others: Numbers, y: Numbers, splits: Sequence[Split]
) -> list[Tried]:
    """Each gets a share that falls with its held-out error, and does so faster the more rows show that."""
    known = np.zeros((len(splits), len(z)), bool)
    for own, split in zip(known, splits, strict=True):
        own[split.train] = True
    components = int(np.clip(min(known.sum(axis=1).min() - 2, z.shape[1] + others.shape[1]), 1, MOST_COMPONENTS))
    targets, known = np.tile(y.T, (len(splits), 1)), known.repeat(y.shape[1], axis=0)
    measured = np.concatenate([y[split.test] for split in splits])

    def mean_square(estimates: Numbers) -> Numbers:
        return np.asarray(np.maximum(((estimates - measured) ** 2).mean(axis=(-2, -1)), 1e-24 * (y.var() or 1)))

    def judged(how: Pretreatment, paths: Paths) -> Tried:
        folds = zip(np.split(paths.estimates, len(splits)), splits, strict=True)
        held_out = np.concatenate([own[..., split.test] for own, split in folds], axis=-1).transpose(1, 2, 0)
        errors = mean_square(held_out)
        return Tried(
            how, held_out, errors, _shares(errors, OF_COMPONENTS, len(measured), 1 / np.arange(1, components + 1))
        )

    tried = list[Tried]()
    for how in PLAIN + OF_CURVES * spectra.has_curve:
        own_design = Design(how, spectra, z, others)
        tried.append(judged(how, own_paths := own_design.fit(targets, known, components)))
        if tried[-1] is min(tried, key=lambda one: one.errors.min()):
            best, design, paths = tried[-1], own_design, own_paths
    for _ in range(EMPHASES):
        count = int(best.errors.argmin()) + 1
        paths = fit_pls(design.x, targets, known, components, design.emphasis(paths, count))
        tried.append(best := judged(replace(best.pretreatment, emphases=(*best.pretreatment.emphases, count)), paths))
    errors = np.array([mean_square(np.tensordot(one.shares, one.held_out, 1)) for one in tried])
    shares = _shares(
        errors, OF_PRETREATMENTS, len(measured), [DOUBT ** len(one.pretreatment.emphases) for one in tried]
    )
    shares[shares < LEAST_SHARE] = 0
    return [replace(one, shares=one.shares * own / shares.sum()) for one, own in zip(tried, shares, strict=True)]


def _shares(errors: Numbers, sharpness: float, rows: int, priors: ArrayLike) -> Numbers:
    shares = np.multiply(priors, (errors / errors.min()) ** -(sharpness * np.sqrt(rows)))
    return np.asarray(shares / shares.sum())
