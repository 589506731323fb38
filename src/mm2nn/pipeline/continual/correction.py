"""How a new machine differs from a stored network: a Gaussian process whose prior mean is that network.

The machine may have another offset and gain, each input's effect may be stronger or weaker, the whole may bend
smoothly, and the network's weights may move. The rows settle how much of each there is.
It is worked out for each stored network, and for the metric, its root and its logarithm. All are averaged by evidence.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.special import boxcox, inv_boxcox

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import rbf_kernel, softmax
from mm2nn.learning.network.passes import Passes, with_ones
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.update import respell_levels

# The usual size of each way to differ, in the spread of the metric, and the prior spread of that size's logarithm.
PRIORS = {"offset": (1.0, 1.0), "gain": (0.1, 1.5), "effects": (0.2, 1.0), "bend": (0.1, 1.0), "weights": (0.15, 1.0)}
NOISIER, LEAST_NOISE, NOISE_SPREAD = 1.2, 0.01, 0.4  # the first: than the stored network's error on its own rows
FARTHEST, JITTER = 10.0, 1e-10  # the former in those spreads
USUAL_STRETCH = 1.5  # of the metric's spread, from one machine to the next
POWERS = (0.5, 0.0)  # of Box and Cox
TEMPERED = 10  # divides the evidence's logarithm, since only a blend evens out each network's own errors
MOST_STORED = 300  # rows
STAND_INS = 5  # values of an input, over which its effect is averaged
EVEN = 0.3  # the share of the bend that all inputs have alike; the rest follows their effects


def corrected_answers(
    memories: Sequence[Checkpoint], rows: Rows, asked: pd.DataFrame, random: np.random.Generator
) -> Numbers:
    """The new machine's metric at the `asked` settings, from its `rows` and the stored networks of like machines."""
    answers, evidence = zip(
        *(one for memory in memories for one in _corrections(memory, rows, asked, random)), strict=True
    )
    return np.asarray(softmax(np.array(evidence) / TEMPERED) @ np.array(answers))


def _corrections(
    memory: Checkpoint, rows: Rows, asked: pd.DataFrame, random: np.random.Generator
) -> Iterator[tuple[Numbers, float]]:
    """One network's answers, and the logarithm of their evidence, for each power of the metric that it allows."""
    stored, new = memory.kept_rows.sample(MOST_STORED, random), rows.targets[:, 0]
    parts = (respell_levels(memory, one[list(memory.preparation.inputs)]) for one in (rows.table, stored.table, asked))
    measured = np.append(new, stored.targets)
    survey = _Survey.of(memory, memory.rows(parts).table, measured, len(rows))
    answers, evidence = survey.corrected(lambda values: values)
    yield answers[len(measured) :], evidence
    for power in POWERS if min(measured.min(), survey.said[: len(measured)].min()) > 0 else ():
        view = partial(_box_cox, power=power, least=measured.min() / 2)
        answers, evidence = survey.corrected(view)
        answers = inv_boxcox(answers.clip(view(np.zeros(1))), power)
        answers *= np.mean(new / answers[: len(new)])  # Duan's smearing
        yield answers[len(measured) :], evidence + (power - 1) * np.log(new).sum()


def _box_cox(values: Numbers, power: float, least: float) -> Numbers:
    return np.asarray(boxcox(values.clip(least), power))


@dataclass(frozen=True, eq=False)
class _Survey:
    """What the stored network makes of some settings: first those of the new rows, then its own, then others."""

    measured: Numbers  # for the first two kinds
    count: int  # of new rows
    said: Numbers
    varied: Numbers  # inputs × stand-ins × settings: what it says when a known value stands in for the input's own
    points: Numbers  # settings × the plain features of the inputs
    owners: list[int]  # the input of each of those
    tangent: Numbers

    @classmethod
    def of(cls, memory: Checkpoint, table: pd.DataFrame, measured: Numbers, count: int) -> "_Survey":
        features, inputs = memory.members[0].structure.features, list(memory.preparation.inputs)
        x = memory.preparation.matrix(table, features)
        varied = np.array([list(_with_stand_ins(memory, table, x, name, len(measured))) for name in inputs])
        plain = [place for place, one in enumerate(features) if one.role != "band" and one.input in inputs]
        owners = [inputs.index(features[place].input) for place in plain]
        return cls(measured, count, _said(memory, x), varied, x[:, plain], owners, _tangent_kernel(memory, x, count))

    def corrected(self, view: Callable[[Numbers], Numbers]) -> tuple[Numbers, float]:
        """The posterior mean for each setting, and the logarithm of the evidence, both in that view of the metric."""
        prior, known, new = view(self.said), slice(len(self.measured)), slice(self.count)
        spread = max(float(prior[known].std()), LEAST_NOISE * float(view(self.measured).std())) or 1.0
        measured, effects = view(self.measured), (prior - view(self.varied).mean(axis=1)).T
        usual_noise = max(
            NOISIER * float(np.sqrt(np.mean((measured - prior[known])[self.count :] ** 2))) / spread, LEAST_NOISE
        )
        swing, effects, points = (
            one - one[known].mean(axis=0) for one in (prior[:, None] / spread, effects / spread, self.points)
        )
        relevance = effects[known].std(axis=0)[self.owners]
        points = points * (EVEN + (1 - EVEN) * relevance / (relevance.mean() or 1))
        points /= np.sqrt(2 * points[known].var(axis=0).sum()) or 1
        kernels = {
            "offset": np.broadcast_to(1.0, self.tangent.shape),
            "gain": swing @ swing[new].T,
            "effects": effects @ effects[new].T,
            "bend": rbf_kernel(points, points[new]),
            "weights": self.tangent,
        }
        prior, spread = _on_the_scale_of(measured[new], prior, spread)
        misses = (measured[new] - prior[new]) / spread
        priors = np.array([*(PRIORS[name] for name in kernels), (usual_noise, NOISE_SPREAD)])
        (*sizes, noise), evidence = _likeliest(np.array([one[new] for one in kernels.values()]), misses, priors)
        covariance = np.asarray(sum(size * one for size, one in zip(sizes, kernels.values(), strict=True)))
        weights = np.linalg.solve(_with_noise(covariance[new], noise), misses)
        return prior + spread * (covariance @ weights), evidence - self.count * np.log(spread)


def _on_the_scale_of(measured: Numbers, prior: Numbers, spread: float) -> tuple[Numbers, float]:
    """The priors suit machines of one size. On a far larger or smaller one, all differences are so too."""
    own = prior[: len(measured)]
    ratio = measured.std() / own.std() if measured.std() and own.std() > LEAST_NOISE * spread else 1.0
    stretch = float(ratio / np.clip(ratio, 1 / USUAL_STRETCH, USUAL_STRETCH))
    return measured.mean() + stretch * (prior - own.mean()), stretch * spread


def _said(memory: Checkpoint, x: Numbers) -> Numbers:
    return memory.scale.decode(np.mean([member.network(x) for member in memory.members], axis=0))[:, 0]


def _with_stand_ins(memory: Checkpoint, table: pd.DataFrame, x: Numbers, name: str, known: int) -> Iterator[Numbers]:
    """Only the features that this input may shape are worked out anew."""
    part = replace(memory.preparation, inputs={name: memory.preparation.inputs[name]})
    own = {place: one for place, one in enumerate(memory.members[0].structure.features) if one.input in part.sources}
    x, table, ranked = x.copy(), table.copy(deep=False), table[name].head(known).sort_values().array
    for place in ((np.arange(STAND_INS) + 0.5) * known / STAND_INS).astype(int):
        table[name] = ranked.take(np.full(len(table), place))
        x[:, list(own)] = part.matrix(table, list(own.values()))
        yield _said(memory, x)


def _with_noise(covariance: Numbers, noise: float) -> Numbers:
    return np.asarray(covariance + (noise + JITTER * covariance.max()) * np.eye(len(covariance)))


def _tangent_kernel(memory: Checkpoint, x: Numbers, count: int) -> Numbers:
    """How alike each row and the first `count` move when the weights do: fine-tuning, to the first order."""
    member = memory.members[0]
    passes = Passes(member.structure, member.weights.astype(np.float32), len(x))
    slopes = passes.backward(np.ones_like(passes.forward(with_ones(x).T)))
    layers = ((one.astype(np.float64) for one in pair) for pair in zip(passes.given, slopes, strict=True))
    kernel = np.asarray(sum((given.T @ given[:, :count]) * (own.T @ own[:, :count]) for given, own in layers))
    return np.asarray(kernel / max(kernel.diagonal().mean() - kernel[:count].mean(), 1e-6 * kernel.diagonal().mean()))


def _likeliest(kernels: Numbers, misses: Numbers, priors: Numbers) -> tuple[Numbers, float]:
    """The mode of the posterior of each kernel's variance, and last the noise's; and the evidence there."""
    from scipy.optimize import minimize

    (usual, spreads), kernels = priors.T, np.concatenate([kernels, np.eye(len(misses))[None]])

    def sizes_at(departures: Numbers) -> Numbers:
        return np.asarray((usual * np.exp(departures * spreads)) ** 2)

    def cost(departures: Numbers) -> tuple[float, Numbers]:
        sizes = sizes_at(departures)
        factor = cho_factor(_with_noise(np.tensordot(sizes[:-1], kernels[:-1], 1), sizes[-1]))
        inverse = cho_solve(factor, np.eye(len(misses)))
        weights = inverse @ misses
        surprise = misses @ weights / 2 + np.log(factor[0].diagonal()).sum()
        slopes = np.tensordot(kernels, inverse - np.outer(weights, weights)) * sizes * spreads
        return float(surprise + departures @ departures / 2), slopes + departures

    bounds = [(-FARTHEST, FARTHEST)] * len(usual)
    found = minimize(cost, np.zeros(len(usual)), jac=True, method="L-BFGS-B", bounds=bounds)
    return sizes_at(found.x), -float(found.fun)
