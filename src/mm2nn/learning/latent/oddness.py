"""Whether a spectrum is like those of training, by its principal components and by what they leave of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mm2nn.data.splits import Split
from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import Expression, Reference, call, sum_terms
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.alarm_limits import robust_limit
from mm2nn.learning.latent.pls import principal_axes
from mm2nn.learning.latent.spectrum import Spectra, Spectrum

MOST_AXES, ROWS_TO_AN_AXIS = 16, 5
FALSE_ALARMS = 0.005  # of each of the two checks
ROUNDING = 1e-10  # of the sum of squares, from which the residual is found by subtraction
COMPLETE, NOTE, ODDNESS = "complete", "note", "oddness"  # steps of each spectrum


@dataclass(frozen=True, eq=False)
class Components:
    """The principal components of the centred columns."""

    centre: Numbers
    axes: Numbers  # columns × components
    spreads: Numbers

    @classmethod
    def learn(cls, z: Numbers, count: int, random: np.random.Generator) -> "Components":
        axes = principal_axes(z - z.mean(axis=0), count, random)
        spreads = (z @ axes).std(axis=0)
        return cls(z.mean(axis=0), axes, np.maximum(spreads, 1e-5 * spreads[0] or 1))

    @staticmethod
    def count_for(z: Numbers) -> int:
        return int(np.clip(min(len(z) // ROWS_TO_AN_AXIS, z.shape[1] // 2), 1, MOST_AXES))

    def scores(self, z: Numbers) -> Numbers:
        return np.asarray((z - self.centre) @ self.axes / self.spreads)

    def distances(self, z: Numbers) -> Numbers:
        """Rows × 2: Hotelling's T², and the squared residual Q."""
        scores = self.scores(z)
        residuals = ((z - self.centre) ** 2).sum(axis=1) - ((scores * self.spreads) ** 2).sum(axis=1)
        return np.column_stack([(scores**2).sum(axis=1), residuals])

    def steps(self, spectra: Spectrum | Spectra, stem: str) -> list[Estimate]:
        """One for each score."""
        weights = (self.axes / self.spreads).T
        return [spectra.weighted(f"{stem}.{k}", own, -float(own @ self.centre)) for k, own in enumerate(weights)]


def status_steps(spectrum: Spectrum, z: Numbers, splits: Sequence[Split], random: np.random.Generator) -> list[Step]:
    """Whether a row gets a prediction, its note, and Q in times its limit. Held-out spectra give the limits."""
    components = Components.learn(z, count := Components.count_for(z), random)
    scores = components.steps(spectrum, spectrum.named("score"))
    held_out = np.vstack([Components.learn(z[one.train], count, random).distances(z[one.test]) for one in splits])
    held_out = np.maximum(held_out, [1e-6, ROUNDING * z.shape[1]])
    # A few odd spectra in training must not raise a limit far, but a long tail of ordinary ones should.
    far, unlike = (
        float(np.clip(np.quantile(own, 1 - FALSE_ALARMS), limit := 1.01 * robust_limit(own, FALSE_ALARMS), 2 * limit))
        for own in held_out.T
    )
    squares: list[Expression] = [call("*", *[Reference(one.gives[0])] * 2) for one in scores]
    explained = sum_terms([call("*", one, spread**2) for one, spread in zip(squares, components.spreads, strict=True)])
    shift = spectrum.weighted(
        spectrum.named("shift"), -2 * components.centre, float(components.centre @ components.centre)
    )
    residual = call("-", call("+", Reference(spectrum.named("squares")), Reference(shift.gives[0])), explained)
    name, gaps = spectrum.name, Reference(spectrum.named("gaps"))
    complete = Define(spectrum.named(COMPLETE), call("lessOrEqual", gaps, spectrum.most_gaps))
    oddness = Define(spectrum.named(ODDNESS), call("/", residual, unlike))
    note: Expression | str = ""
    for test, text in (
        (call("greaterThan", gaps, 0), f"{name} has empty columns, which were filled in. "),
        (call("greaterThan", sum_terms(squares), far), f"{name} lies beyond the range of training. "),
        (call("greaterThan", Reference(oddness.name), 1), f"{name} has a pattern that training did not see. "),
        (call("not", Reference(complete.name)), f"{name} has empty columns. "),
    ):
        note = call("if", test, text, note)
    assert not isinstance(note, str)
    return [*scores, shift, complete, oddness, Define(spectrum.named(NOTE), note)]


def held_in_bounds(name: str, estimate: str, spectra: Spectra, measured: Numbers) -> list[Step]:
    """Large weights cancel only in spectra like those of training, so an odd one may not leave the metric's range far.

    At the limit of Q it may go one span of that range beyond it, and at ten times the limit's amplitude a tenth.
    """
    oddness = sum_terms([call("max", Reference(part.named(ODDNESS)), ROUNDING) for part in spectra.parts])
    low, high = float(measured.min()), float(measured.max())
    leeway = Define(f"{name}.leeway", call("/", high - low, call("sqrt", oddness)))
    least, most = call("-", low, Reference(leeway.name)), call("+", high, Reference(leeway.name))
    return [leeway, Define(name, call("min", call("max", Reference(estimate), least), most))]
