"""What `score` and `monitor` need of an `anomalies` result, and the reasons that it gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mm2nn.analyses.anomalies.runtime.mode import Check, Mode
from mm2nn.analyses.anomalies.runtime.shift import MARKS
from mm2nn.common.text import amount, duration
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.scoring.input_spec import InputSpec, load_stored

FILE = "anomalies.json"
MOST_NAMED, WORTH_NAMING = 3, 0.5  # signals; of the first one's score
PLAINLY_OUT = 3.0  # times the score of a signal
ENVELOPE, LEAVING = 5.0, 2.5  # standard deviations in a mode
NEAR = 0.5  # standard deviations of the whole log
SETTLING = 50  # samples, for the averages
PLAINEST = Check.RANGE, Check.FROZEN, Check.LEVEL, Check.RELATION, Check.SHIFT  # the first that fails says most


class Reason(NamedTuple):
    """Why a sample is anomalous."""

    clauses: tuple[str, ...] = ()  # one for each signal
    signals: tuple[str, ...] = ()  # the oddest first

    def __str__(self) -> str:
        return "; ".join(self.clauses)


def nearest_mode(values: Numbers, centres: Numbers, scale: Numbers) -> Indices:
    """For each sample, by a distance in which one faulty sensor can't outvote the others.

    It grows only linearly (pseudo-Huber), and the farther a reading lies beyond all centres, the less say it has.
    """
    if len(centres) == 1:
        return np.zeros(len(values), np.intp)
    within = values.clip(centres.min(axis=0), centres.max(axis=0))
    say = 1 / (1 + np.abs(values - within) / scale)
    distances = [(say * np.sqrt(((within - centre) / scale) ** 2 + NEAR**2)).sum(axis=1) for centre in centres]
    return np.asarray(np.argmin(distances, axis=0), np.intp)


@dataclass(frozen=True, eq=False)
class Baseline:
    """The modes of a log, each with its limits."""

    recipe: InputSpec
    units: dict[str, str]  # by signal
    counters: tuple[int, ...]  # places of the signals whose rise is judged
    gap: float  # seconds; after a longer one, the history starts again
    centres: Numbers  # that tell the modes apart
    scale: Numbers  # likewise
    modes: tuple[Mode, ...]
    limits: Numbers  # modes × checks
    changeover: int  # the samples that a change of mode may take
    jolts: Numbers  # from one sample to the next; no change of mode moves a signal so far
    head_starts: Numbers  # how far a signal may go towards another mode before a second one follows

    @property
    def lead(self) -> int:
        """The samples before one that bear on its score."""
        return max(SETTLING, *(MARKS * mode.stride for mode in self.modes))

    def may_be_changing(self, mode: int, values: Numbers, is_arriving: Mask) -> Mask:
        """Whether a sample lies among the modes, and is on its way to another or still arriving from one."""
        ends = np.array([one.centre + side * ENVELOPE * one.scale for one in self.modes for side in (-1, 1)])
        is_among = ((ends.min(axis=0) <= values) & (values <= ends.max(axis=0))).all(axis=1)
        gone = self.departures(mode, values)
        is_leaving = ((gone > 0).sum(axis=2) > 1) | ((gone > 0) & (gone <= self.head_starts)).any(axis=2)
        return np.asarray(is_among & (is_arriving | is_leaving.any(axis=1)))

    def departures(self, mode: int, values: Numbers) -> Numbers:
        """Samples × modes × signals: how far a signal has gone towards that mode, or 0 if it has not left this one."""
        usual = self.modes[mode]
        others = usual.scaled(np.array([one.centre for one in self.modes]))
        towards = usual.scaled(values)[:, None] * np.sign(others) * (np.abs(others) > ENVELOPE)
        return np.asarray(towards * (towards > LEAVING) * usual.scale)

    def contributions(self, mode: int, parts: Numbers) -> Numbers:
        """`parts` over their limits. The joint score goes to its largest part, and to the others in proportion."""
        shares, joint = parts / self.limits[mode][:, None, None], parts[Check.JOINT]
        shares[Check.JOINT] *= joint.sum(axis=1, keepdims=True) / (joint.max(axis=1, keepdims=True) + 1e-300)
        return np.asarray(shares)

    def reason(self, mode: int, shares: Numbers, values: Numbers) -> Reason:
        """Of one sample, whose `shares` are checks × signals."""
        sizes, names, usual = np.abs(shares), list(self.units), self.modes[mode]
        # A reading far out upsets the relations of healthy signals as much as its own.
        scores, told = sizes.max(axis=0) * np.where(sizes[Check.RANGE] > 1, PLAINLY_OUT, 1), list[str]()
        first, *others = np.argsort(-scores)[:MOST_NAMED].tolist()
        places = [first, *(place for place in others if scores[place] >= max(WORTH_NAMING * scores[first], 1))]
        for place in places:
            check = next((one for one in PLAINEST if sizes[one, place] > 1), Check.SCATTER)
            name, unit = names[place] + "'s rise" * (place in self.counters), self.units[names[place]]
            way, centre, reach = "high" if shares[check, place] > 0 else "low", usual.centre[place], usual.scale[place]
            digits = int(np.clip(np.log10(abs(centre) / reach + 1) + 2, 3, 7))
            if check == Check.FROZEN:
                wait = duration(usual.frozen_after[place] * (self.recipe.period or 1))
                told.append(f"{name} has had no new value for over {wait}")
            elif check in (Check.RANGE, Check.LEVEL):
                (low, high), value = usual.usual[:, place], values[place]
                band = " to ".join(dict.fromkeys(amount(end, digits=digits) for end in (low, high)))
                is_out = value > high if way == "high" else value < low
                now = f"is {way}: {amount(value, unit, digits)} (usually {band})"
                told.append(f"{name} {now if is_out else f'has been {way} of late'}")
            elif check == Check.SHIFT:
                told.append(f"{name} has shifted {'up' if way == 'high' else 'down'}")
            else:
                told.append(
                    f"{name} is {way} for the other signals" if check == Check.RELATION else f"{name} moves oddly"
                )
        return Reason(tuple(told), tuple(names[place] for place in places))

    @classmethod
    def read(cls, folder: Path) -> "Baseline":
        return load_stored((folder / FILE).read_bytes(), cls, Mode)
