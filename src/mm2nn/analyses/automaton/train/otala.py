"""OTALA, on a whole log: each distinct vector of state variables is a state, and each change a timed transition."""

import numpy as np

from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton, Course, Machine, State, Transition
from mm2nn.analyses.automaton.runtime.windows import FULL, VisitWindows
from mm2nn.analyses.automaton.train.log import Log
from mm2nn.analyses.automaton.train.tolerances import Groups, signal_limits, time_limits
from mm2nn.ir.columns import Numbers

WINDOWS = 8  # in a typical visit
LEAST_SAMPLES = 3  # in a window
NEGLIGIBLE = 0.01  # of a signal's value, and of its whole spread


def learn(machine: Machine, log: Log) -> Automaton:
    """Learns the states, the transitions, and the limits of times and signals."""
    count, whole = len(log.labels), log.whole
    typical = np.array([_typical(log, log.state == state) for state in range(count)])
    widths = machine.period * np.maximum(np.ceil(typical / WINDOWS / machine.period), LEAST_SAMPLES)

    leaving = np.flatnonzero(log.left)
    pairs, pair, counts = np.unique(
        log.state[leaving] * count + log.state[leaving + 1], return_inverse=True, return_counts=True
    )
    sources, targets = np.divmod(pairs, count)
    own = time_limits(Groups(pair[whole[leaving]], log.duration[whole], len(pairs)), machine.period)
    # A rare transition has wide limits of its own, and its state's other ways out tell more.
    shared = time_limits(Groups(log.state[whole], log.duration[whole], count), machine.period)
    low = np.nan_to_num(np.fmax(own[0], shared[0][sources]), nan=0)
    high = np.nan_to_num(np.fmin(own[1], shared[1][sources]), nan=NO_LIMIT)
    longest, cut_short = np.zeros((2, count))
    np.maximum.at(longest, sources, high)
    np.maximum.at(cut_short, log.state[~whole], log.duration[~whole])
    # A machine that stood in a state when its log began or ended may stay at least that long.
    longest = np.where(longest > 0, np.where(cut_short > longest, 1.5 * cut_short, longest), NO_LIMIT)
    high = np.where(cut_short[sources] > high, longest[sources], high)

    courses, visits = _courses(machine, log, widths, typical), np.bincount(log.state, minlength=count)
    facts = zip(log.labels, visits.tolist(), typical.tolist(), longest.tolist(), strict=True)
    states = (State(*own, False, float(widths[k]), tuple(one[k] for one in courses)) for k, own in enumerate(facts))
    spans = zip(low.tolist(), high.tolist(), strict=True)
    ways = zip(sources.tolist(), targets.tolist(), counts.tolist(), spans, strict=True)
    return Automaton(machine, tuple(states), tuple(Transition(*way) for way in ways))


def _typical(log: Log, visits: np.ndarray) -> float:
    return float(np.median(log.duration[visits & log.whole] if (visits & log.whole).any() else log.duration[visits]))


def _courses(machine: Machine, log: Log, widths: Numbers, typical: Numbers) -> list[list[Course]]:
    """For each signal, a course for each state."""
    elapsed, count = log.seconds - log.start[log.visit], len(widths)
    windows = VisitWindows.of(
        log.visit, elapsed, widths[log.state][log.visit], machine.period, log.amounts, log.weights
    )
    state, sizes = log.state[windows.visit], np.ceil(typical / widths).astype(np.intp) + 1
    bins = state * (WINDOWS + 1) + np.minimum(windows.place, np.minimum(sizes, WINDOWS + 1)[state] - 1)
    size, of_bin = count * (WINDOWS + 1), np.arange(count).repeat(WINDOWS + 1)
    found, expected = [], np.zeros_like(windows.amounts)
    for place, (means, weights) in enumerate(zip(windows.means, windows.weights, strict=True)):
        seen = log.entered[windows.visit] & (weights > 0)
        full = seen & (weights >= FULL * widths[state])
        total = np.bincount(bins[seen], weights[seen], size)
        usual = np.bincount(bins[seen], (means * weights)[seen], size) / np.where(total, total, np.nan)
        usual = np.nan_to_num(np.where(total, usual, Groups(state[seen], means[seen], count).means[of_bin]))
        spread = float(means[seen].std()) if seen.any() else 0.0
        # A counter counts in steps, and one more may fall into any window.
        amounts = log.amounts[place][log.amounts[place] > 0]
        step = amounts.min() if machine.signals[place].counter and len(amounts) else 0.0
        floor = NEGLIGIBLE * (np.abs(usual) + spread) + step / widths[of_bin]
        low, high = signal_limits(Groups(bins[full], means[full], size), spread, floor)
        expected[place] = usual[bins]
        found.append((usual, np.nan_to_num(low, nan=-NO_LIMIT), np.nan_to_num(high, nan=NO_LIMIT), spread, step))

    sums, courses = windows.offsets(expected, len(log.state)), []
    for place, (usual, low, high, spread, step) in enumerate(found):
        amounts, foreseen, weights = sums[:, place]
        seen = log.whole & (weights > 0)
        level = np.abs(usual).reshape(count, -1).mean(axis=1)
        floor = NEGLIGIBLE * (level + spread) + step / np.maximum(typical, machine.period)
        least, most = signal_limits(
            Groups(log.state[seen], (amounts - foreseen)[seen] / weights[seen], count), spread, floor
        )
        offsets = zip(
            np.nan_to_num(least, nan=-NO_LIMIT).tolist(), np.nan_to_num(most, nan=NO_LIMIT).tolist(), strict=True
        )
        rows = zip(
            *(table.reshape(count, -1).tolist() for table in (usual, low, high)), sizes.tolist(), offsets, strict=True
        )
        courses.append([Course(tuple(m[:n]), tuple(lo[:n]), tuple(hi[:n]), offset) for m, lo, hi, n, offset in rows])
    return courses
