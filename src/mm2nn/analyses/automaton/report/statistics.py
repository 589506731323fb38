"""Time and energy by state and by product, and how they drift."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mm2nn.analyses.automaton.runtime.model import Automaton, Machine, Span
from mm2nn.analyses.automaton.train.log import Log
from mm2nn.common.text import titled
from mm2nn.data.cells.numbers import is_number
from mm2nn.data.conversion import conversion
from mm2nn.ir.columns import Numbers

TIME = "time [s]"
FEWEST_VISITS, BEYOND_CHANCE, NOTICEABLE = 20, 7.0, 0.03  # for a drift: in standard errors; as a share of the mean


@dataclass(frozen=True, eq=False)
class Drift:
    """A significant linear trend of a quantity over the visits to a state."""

    state: str
    quantity: str
    change: float  # from the first visit to the last, as a share
    values: Numbers  # visit by visit


def measure_visits(machine: Machine, log: Log) -> pd.DataFrame:
    """For each visit to a state: its time, each power's energy, each counter's rise, any other signal's mean."""
    columns = {TIME: log.duration}
    for signal, amounts, weights in zip(machine.signals, log.amounts, log.weights, strict=True):
        covered = np.bincount(log.visit, weights)
        mean = np.bincount(log.visit, amounts) / np.where(covered, covered, np.nan)
        if signal.counter:
            columns[titled(f"rise of {signal.name}", signal.unit)] = mean * log.duration
        elif power := conversion(signal.unit, "W"):
            columns[f"energy of {signal.name} [J]"] = power.apply(mean) * log.duration
        else:
            columns[titled(f"mean {signal.name}", signal.unit)] = mean
    return pd.DataFrame(columns)


def measure_products(log: Log, visits: pd.DataFrame, products: Mapping[str, Span]) -> Iterator[dict[str, str | float]]:
    """The mean time and energy of each product. A run ends when its range is left, or its first step recurs."""
    numbers = [float(label[0]) if len(label) == 1 and is_number(label[0]) else np.nan for label in log.labels]
    steps, summed = np.array(numbers)[log.state], [name for name in visits if not str(name).startswith("mean ")]
    for name, (low, high) in products.items():
        inside = (low <= steps) & (steps <= high)
        if not inside.any():
            continue
        arrivals = inside & ~(np.append(False, inside[:-1]) & log.entered)
        seen = steps[arrivals & log.entered]
        first = pd.Series(seen).mode()[0] if len(seen) else steps[inside].min()
        run = np.cumsum(arrivals | (steps == first))[inside]
        whole = pd.Series(log.whole[inside]).groupby(run).all()
        means = visits.loc[inside, summed].groupby(run).sum()[whole].mean().dropna()
        yield {"product": name, "runs": int(whole.sum()), **{str(column): mean for column, mean in means.items()}}


def find_drifts(automaton: Automaton, log: Log, visits: pd.DataFrame) -> list[Drift]:
    """Tests each state's quantities for a trend: on the means of ten stretches, so that a short wander is none."""
    found = []
    whole, columns = np.flatnonzero(log.whole), {name: column.to_numpy() for name, column in visits.items()}
    for place, rows in sorted(pd.Series(whole).groupby(log.state[whole]).indices.items()):
        state = automaton.states[int(str(place))]
        for quantity, column in columns.items():
            values = (own := column[whole[rows]])[~np.isnan(own)]
            if len(values) >= FEWEST_VISITS and not state.accepting and values.min() * values.max() > 0:
                sizes = len(values) // 10 + (np.arange(10) < len(values) % 10)
                means = np.add.reduceat(values, sizes.cumsum() - sizes) / sizes
                (slope, _), covariance = np.polyfit(np.linspace(0.05, 0.95, 10), means, 1, cov=True)
                if abs(slope) > max(BEYOND_CHANCE * np.sqrt(covariance[0, 0]), NOTICEABLE * abs(values.mean())):
                    found.append(
                        Drift(automaton.machine.named(state.label), str(quantity), float(slope / values.mean()), values)
                    )
    return found
