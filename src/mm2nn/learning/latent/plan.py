"""The `latent` family: a mean of PLS models, and a small network for what that leaves, where held-out rows gain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.estimators import Layer, Linear, Network
from mm2nn.ir.program import Estimate, Step
from mm2nn.learning.latent.oddness import Components, held_in_bounds, status_steps
from mm2nn.learning.latent.pretreatments import Design, Tried, try_pretreatments
from mm2nn.learning.latent.spectrum import Spectra
from mm2nn.learning.linear import fit_linear
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import train
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.rows import InnerFolds, Rows

TRIED_CELLS, TRIED_ROWS, MOST_CELLS = 4_000_000, 3_000, 40_000_000
FOLDS, FOLDS_OF_FEW_ROWS, FEW_ROWS = 5, 10, 150
COMMITTEE, WORTH_A_NETWORK = 4, 0.95
CALIBRATION = 0.1  # the penalty of the logistic regression that turns a category's estimates into probabilities


@dataclass(frozen=True)
class Bend:
    """The network's settings. It reads the linear estimates, so many principal components, and the other inputs."""

    components: int
    penalty: float

    def train(
        self, x: Numbers, y: Numbers, subsets: list[Indices], random: np.random.Generator, *, thorough: bool
    ) -> list[Network]:
        hidden = (6,) if y.shape[1] == 1 else (24,)
        structure = Structure.dense((Feature(""),) * x.shape[1], hidden, "tanh", y.shape[1])
        return train(structure, x.astype(np.float32), y, subsets, self.penalty, random, thorough=thorough)


@dataclass(frozen=True, eq=False)
class TrainedLatent(Trained):
    """A trained latent-variable model, with what the report draws of it."""

    spectra: Spectra
    weights: Numbers  # targets × columns: the linear part near the mean spectrum, for one unit of each column


@dataclass(frozen=True, eq=False)
class LatentCandidate:
    """The shares of the PLS models, and the network's settings, with the result of their trial."""

    spectra: Spectra
    others: tuple[Feature, ...]
    trial: InnerFolds  # its own, with more folds than other learners can afford
    tried: list[Tried]
    bend: Bend | None
    held_out: Numbers
    name: str = "latent"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedLatent:
        spectra = self.spectra
        rows = _usable(rows, spectra).sample(MOST_CELLS // len(spectra.columns), random)
        z, others = spectra.centred(rows.table), preparation.matrix(rows.table, self.others)
        steps, linear, weights = self._linear_steps(z, others, _targets(rows))
        components = Components.learn(z, Components.count_for(z), random)
        tested = self.trial.rows.take(self.trial.held_out)
        # The last stage learns from held-out estimates, which err as those of new rows will.
        beside = [components.scores(spectra.centred(tested.table)), preparation.matrix(tested.table, self.others)]
        last = _LastStage(tested, _mean_estimates(self.tried), *beside)
        scores = components.steps(spectra, "latent.score")
        final = last.steps(
            self.bend, linear, [one.gives[0] for one in scores], [one.name for one in self.others], random
        )
        estimates = tuple(name for step in final[-rows.targets.shape[1] :] for name in step.gives)
        if not rows.metric.levels:
            final += held_in_bounds("latent.held", estimates[0], spectra, rows.targets)
            estimates = final[-1].gives
        folds = rows.folds(FOLDS, random)
        checks = (
            step for part, own in spectra.split(z) for step in (*part.steps(), *status_steps(part, own, folds, random))
        )
        everything = (*checks, *scores, *steps, *final)
        return TrainedLatent(self.others, everything, estimates, spectra, weights)

    def _linear_steps(self, z: Numbers, others: Numbers, y: Numbers) -> tuple[list[Step], list[str], Numbers]:
        """However many models are averaged, they come to one weight for a column, and one for it as normalised."""
        spectra, every_row = self.spectra, np.ones(y.T.shape, bool)
        weights, beside = np.zeros((2, y.shape[1], z.shape[1])), np.zeros((y.shape[1], others.shape[1]))
        for one in (one for one in self.tried if one.shares.any()):
            how = one.pretreatment
            design = Design(how, spectra, z, others)
            own, other = design.weights(one.shares @ design.fit(y.T, every_row, len(one.shares), how.emphases).weights)
            weights[int(how.is_normalised)] += own
            beside += other
        sums = z @ weights[0].T + spectra.normalised(z) @ weights[1].T + others @ beside.T
        steps, names = list[Step](), [f"latent.linear.{k}" for k in range(y.shape[1])]
        for k, (name, intercept) in enumerate(zip(names, (y - sums).mean(axis=0).tolist(), strict=True)):
            parts: list[list[Step]] = [[spectra.weighted(f"{name}.centred", weights[0, k])]] if weights[0].any() else []
            parts += [
                part.weighted_normalised(part.named(f"normalised.{k}"), own)
                for part, own in spectra.split(weights[1, k])
                if own.any()
            ]
            needs = (*(part[-1].gives[0] for part in parts), *(one.name for one in self.others))
            total = Estimate((name,), Linear(np.append(np.ones(len(parts)), beside[k]), intercept), needs)
            steps += [*(step for part in parts for step in part), total]
        slopes = [
            (centred + normalised / ((part.is_curve and np.std(part.means / part.scales)) or 1)) / part.scales
            for part, (centred, normalised) in spectra.split(weights)
        ]
        return steps, names, np.hstack(slopes)


def tune_latent(
    spectra: Spectra,
    others: tuple[Feature, ...],
    trial: InnerFolds,
    preparation: Preparation,
    random: np.random.Generator,
) -> LatentCandidate:
    """`trial` is from `latent_trial`."""
    rows = trial.rows
    z, beside = spectra.centred(rows.table), preparation.matrix(rows.table, others)
    tried = try_pretreatments(spectra, z, beside, _targets(rows), trial.splits)
    scores, order = Components.learn(z, Components.count_for(z), random).scores(z), trial.held_out
    last = _LastStage(rows.take(order), _mean_estimates(tried), scores[order], beside[order])
    ends = np.cumsum([len(split.test) for split in trial.splits])
    folds = np.split(np.arange(len(order)), ends[:-1])
    found = {bend: last.held_out(bend, folds, random) for bend in (None, *last.bends())}
    bend = min(found, key=lambda one: trial.error(found[one]) * (1 if one else WORTH_A_NETWORK))
    return LatentCandidate(spectra, others, trial, tried, bend, found[bend])


def latent_trial(rows: Rows, spectra: Spectra, random: np.random.Generator) -> InnerFolds:
    """PLS is quick, and the fewer rows a fold lacks, the better it tells the number of components."""
    rows = _usable(rows, spectra).sample(min(max(TRIED_CELLS // len(spectra.columns), 1_000), TRIED_ROWS), random)
    return InnerFolds(rows, rows.folds(FOLDS_OF_FEW_ROWS if len(rows) < FEW_ROWS else FOLDS, random))


def _usable(rows: Rows, spectra: Spectra) -> Rows:
    return rows.take(np.flatnonzero(spectra.is_usable(rows.table)))


def _targets(rows: Rows) -> Numbers:
    """Of two levels, one says it all."""
    return rows.targets[:, rows.targets.shape[1] == 2 :]


def _mean_estimates(tried: list[Tried]) -> Numbers:
    return np.asarray(sum(np.tensordot(one.shares, one.held_out, 1) for one in tried))


@dataclass(frozen=True, eq=False)
class _LastStage:
    """From the linear estimates to the metric. The network gives what they miss of a number, or else probabilities."""

    rows: Rows
    linear: Numbers
    scores: Numbers
    others: Numbers

    def bends(self) -> Iterator[Bend]:
        count = self.scores.shape[1]
        penalties = (0.3,) if self.rows.metric.levels else (0.3, 3.0)
        for components in dict.fromkeys(
            (min(3, count), min(10, count)) if len(penalties) > 1 else (min(4, count), count)
        ):
            yield from (Bend(components, penalty) for penalty in penalties if len(self.rows) >= 30)

    def held_out(self, bend: Bend | None, folds: list[Indices], random: np.random.Generator) -> Numbers:
        subsets = [np.setdiff1d(np.arange(len(self.rows)), fold) for fold in folds]
        y, is_number = self.rows.targets, not self.rows.metric.levels
        if bend is None:
            if is_number:
                return self.linear
            fits = (fit_linear(self.linear[own], y[own], penalty=CALIBRATION) for own in subsets)
            return np.concatenate([fit(self.linear[fold]) for fit, fold in zip(fits, folds, strict=True)])
        x, missed, spread = self._lesson(bend)
        networks = bend.train(x, missed, subsets, random, thorough=False)
        found = np.concatenate([network(x[fold]) for network, fold in zip(networks, folds, strict=True)])
        return self.linear + spread * found if is_number else found

    def steps(
        self, bend: Bend | None, linear: list[str], scores: list[str], others: list[str], random: np.random.Generator
    ) -> list[Step]:
        """The last of them give the estimates, one each."""
        width, is_number = self.rows.targets.shape[1], not self.rows.metric.levels
        needs, networks, spread = linear, list[Network](), 1.0
        if bend:
            x, missed, spread = self._lesson(bend)
            needs = [*linear, *scores[: bend.components], *others]
            found = bend.train(x, missed, [np.arange(len(x))] * COMMITTEE, random, thorough=True)
            networks = [_unscaled(one, self.linear.mean(axis=0), self._spreads) for one in found]
        elif not is_number:
            fit = fit_linear(self.linear, self.rows.targets, penalty=CALIBRATION)
            networks = [Network((Layer(fit.weights, fit.surface.intercepts - fit.centres @ fit.weights, "softmax"),))]
        members = [
            Estimate(tuple(f"latent.network.{number}.{k}" for k in range(width)), network, tuple(needs))
            for number, network in enumerate(networks)
        ]
        weights = Linear(np.array([spread / len(members) for _ in members] + [1.0] * is_number), 0.0)
        means = (
            Estimate((f"latent.estimate.{k}",), weights, (*(one.gives[k] for one in members), *linear[:is_number]))
            for k in range(width)
        )
        return [*members, *means]

    @property
    def _spreads(self) -> Numbers:
        return np.asarray(self.linear.std(axis=0) + 1e-300)

    def _lesson(self, bend: Bend) -> tuple[Numbers, Numbers, float]:
        """The network's features and targets, and the unit of those."""
        linear = (self.linear - self.linear.mean(axis=0)) / self._spreads
        x = np.hstack([linear, self.scores[:, : bend.components], self.others])
        if self.rows.metric.levels:
            return x, self.rows.targets, 1.0
        missed = self.rows.targets - self.linear
        return x, missed / (spread := float(missed.std()) or 1.0), spread


def _unscaled(network: Network, centres: Numbers, scales: Numbers) -> Network:
    """For its first features as they stand."""
    first, *rest = network.layers
    weights = first.weights.copy()
    weights[: len(scales)] /= scales[:, None]
    return Network((replace(first, weights=weights, biases=first.biases - centres @ weights[: len(scales)]), *rest))
