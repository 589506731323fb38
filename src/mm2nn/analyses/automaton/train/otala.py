"""OTALA, on a whole log: each distinct vector of state variables is a state, and each change a timed transition."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mm2nn.analyses.automaton.expert_rules import ExpertRule, apply_expert_rules, declared_times
from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton, Course, Machine, Move, State, Transition
from mm2nn.analyses.automaton.runtime.windows import FULL, VisitWindows
from mm2nn.analyses.automaton.train.log import Log
from mm2nn.analyses.automaton.train.moves import Branch, split_states
from mm2nn.analyses.automaton.train.stops import but_for_a_few, but_for_many, mark_stops
from mm2nn.analyses.automaton.train.tolerances import (
    NEGLIGIBLE,
    WELL_SEEN,
    WINDOW_CHANCE,
    Groups,
    signal_limits,
    time_limits,
    visit_chance,
)
from mm2nn.ir.columns import Indices, Mask, Numbers

WINDOWS = 8  # in a typical visit
LEAST_SAMPLES = 3  # in a window


def learn(machine: Machine, log: Log, rules: Sequence[ExpertRule] = ()) -> tuple[Automaton, Log]:
    """Learns the states, their moves, the transitions and all limits. Also returns the log with its stops marked."""
    count = len(log.labels)
    log, branches = _stops_and_moves(machine, log, rules)

    states, ways = _learn_places(machine, log, log.state)
    moves, place_of = list[Move](), log.state.copy()
    for depth in sorted({branch.depth for branch in branches}):
        level = {place: branch for place, branch in enumerate(branches, count) if branch.depth == depth}
        for place, branch in level.items():
            place_of[branch.visits] = place
        found, onward = _learn_places(machine, log, place_of)
        for place, branch in level.items():
            own = {target: _within(way, ways[branch.parent][target]) for target, way in onward[place].items()}
            ways[place], longest = own, max(way.allowed[1] for way in own.values())
            moves.append(Move(**{**vars(found[place]), "longest": longest}, parent=branch.parent, clue=branch.clue))
    every = [way for own in ways.values() for way in own.values()]
    of_states, of_moves = (tuple(way for way in every if (way.source < count) == side) for side in (True, False))
    automaton = Automaton(machine, tuple(states.values()), of_states, (), tuple(moves), of_moves)
    return apply_expert_rules(automaton, rules), log


def _stops_and_moves(machine: Machine, log: Log, rules: Sequence[ExpertRule]) -> tuple[Log, list[Branch]]:
    """Many long visits are stops only if no earlier state foretells them, since else they are a move."""
    least, most = np.array([declared_times(machine, label, rules) for label in log.labels]).T
    declared, period = (least[log.state] <= log.duration) & (log.duration <= most[log.state]), machine.period
    states = _members(log.state, len(log.labels))
    log = mark_stops(log, states, period, declared, but_for_a_few)
    branches = split_states(log, period, untimed=least <= most)
    places, parents = [*states, *(branch.visits for branch in branches)], {branch.parent for branch in branches}
    leaves = [visits for place, visits in enumerate(places) if place not in parents]
    marked = mark_stops(log, leaves, period, declared, but_for_many)
    if (marked.stopped != log.stopped).any():
        log = mark_stops(marked, [own[~marked.stopped[own]] for own in states], period, declared, but_for_a_few)
        branches = split_states(log, period, untimed=least <= most)
    # A stop in a short move may hide among the long ones of its state.
    return mark_stops(log, [branch.visits for branch in branches], period, declared, but_for_a_few), branches


def _within(way: Transition, wider: Transition) -> Transition:
    """A move that was seldom seen has wide limits of its own, and its parent tells more."""
    return replace(way, allowed=(max(way.allowed[0], wider.allowed[0]), min(way.allowed[1], wider.allowed[1])))


def _learn_places(
    machine: Machine, log: Log, place_of: Indices
) -> tuple[dict[int, State], dict[int, dict[int, Transition]]]:
    """The limits of each place that the visits are given to, and its transitions by their target."""
    places, examples, group = np.unique(place_of, return_index=True, return_inverse=True)
    count, whole, chance = len(places), log.whole, visit_chance(len(group))
    typical = np.array([_typical(log.duration[own], whole[own]) for own in _members(group, count)])
    widths = machine.period * np.maximum(np.ceil(typical / WINDOWS / machine.period), LEAST_SAMPLES)

    leaving = np.flatnonzero(log.left)
    pairs, pair, counts = np.unique(
        group[leaving] * len(log.labels) + log.state[leaving + 1], return_inverse=True, return_counts=True
    )
    sources, targets = np.divmod(pairs, len(log.labels))
    own = time_limits(Groups(pair[whole[leaving]], log.duration[whole], len(pairs)), machine.period, chance)
    # A rare transition has wide limits of its own, and its state's other ways out tell more.
    shared = time_limits(Groups(group[whole], log.duration[whole], count), machine.period, chance)
    low = np.nan_to_num(np.fmax(own[0], shared[0][sources]), nan=0)
    high = np.nan_to_num(np.fmin(own[1], shared[1][sources]), nan=NO_LIMIT)
    (longest, cut_short), partial = np.zeros((2, count)), ~whole & ~log.stopped
    np.maximum.at(longest, sources, high)
    np.maximum.at(cut_short, group[partial], log.duration[partial])
    # A machine that stood in a state when its log began or ended may stay at least that long.
    longest = np.where(longest > 0, np.where(cut_short > longest, 1.5 * cut_short, longest), NO_LIMIT)
    high = np.where(cut_short[sources] > high, longest[sources], high)

    courses = _courses(machine, replace(log, state=group), widths, typical)
    labels = [log.labels[state] for state in log.state[examples]]
    facts = zip(labels, np.bincount(group).tolist(), typical.tolist(), longest.tolist(), strict=True)
    states = (State(*own, False, float(widths[k]), tuple(one[k] for one in courses)) for k, own in enumerate(facts))
    ways: dict[int, dict[int, Transition]] = {place: {} for place in places.tolist()}
    spans = zip(low.tolist(), high.tolist(), strict=True)
    for way in zip(places[sources].tolist(), targets.tolist(), counts.tolist(), spans, strict=True):
        ways[way[0]][way[1]] = Transition(*way)
    return dict(zip(ways, states, strict=True)), ways


def _members(group: Indices, count: int) -> list[Indices]:
    return np.split(group.argsort(kind="stable"), np.bincount(group, minlength=count).cumsum()[:-1])


def _typical(seconds: Numbers, whole: Mask) -> float:
    return float(np.median(seconds[whole] if whole.any() else seconds))


def _courses(machine: Machine, log: Log, widths: Numbers, typical: Numbers) -> list[list[Course]]:
    """For each signal, a course for each state."""
    elapsed, count = log.seconds - log.start[log.visit], len(widths)
    windows = VisitWindows.of(
        log.visit, elapsed, widths[log.state][log.visit], machine.period, log.amounts, log.weights
    )
    state, sizes = log.state[windows.visit], np.ceil(typical / widths).astype(np.intp) + 1
    bins = state * (WINDOWS + 1) + np.minimum(windows.place, np.minimum(sizes, WINDOWS + 1)[state] - 1)
    size, of_bin = count * (WINDOWS + 1), np.arange(count).repeat(WINDOWS + 1)
    found, (expected, trusted) = [], np.zeros((2, *windows.amounts.shape))
    for place, (means, weights) in enumerate(zip(windows.means, windows.weights, strict=True)):
        seen = (log.entered & ~log.stopped)[windows.visit] & (weights > 0)
        full = seen & (weights >= FULL * widths[state])
        total = np.bincount(bins[seen], weights[seen], size)
        usual = np.bincount(bins[seen], (means * weights)[seen], size) / np.where(total, total, np.nan)
        usual = np.nan_to_num(np.where(total, usual, Groups(state[seen], means[seen], count).means[of_bin]))
        spread = float(means[seen].std()) if seen.any() else 0.0
        # A counter counts in steps, and one more may fall into any window.
        amounts = log.amounts[place][log.amounts[place] > 0]
        step = amounts.min() if machine.signals[place].counter and len(amounts) else 0.0
        floor = NEGLIGIBLE * (np.abs(usual) + spread) + step / widths[of_bin]
        readings = Groups(bins[full], means[full], size)
        # A window that was calm so far may not stay so, if the others of its state are not.
        kin = Groups(state[full], readings.variances[bins[full]], count).means[of_bin]
        low, high = signal_limits(readings, spread, floor, WINDOW_CHANCE, kin)
        # A window that varies much, such as that of the start, would drown the calm ones in the visit's mean.
        noise = np.nan_to_num(np.where(readings.counts < WELL_SEEN, kin, readings.variances) + kin / 4)
        trust = 1 / np.maximum(noise + floor**2, 1e-30)
        trust /= trust.reshape(count, -1).max(axis=1)[of_bin]
        expected[place], trusted[place] = usual[bins], trust[bins]
        found.append((usual, np.nan_to_num(low, nan=-NO_LIMIT), np.nan_to_num(high, nan=NO_LIMIT), trust, spread, step))

    sums, courses = windows.offsets(expected, trusted, len(log.state)), []
    for place, (usual, low, high, trust, spread, step) in enumerate(found):
        amounts, foreseen, weights = sums[:, place]
        seen = log.whole & (weights > 0)
        level = np.abs(usual).reshape(count, -1).mean(axis=1)
        floor = NEGLIGIBLE * (level + spread) + step / np.maximum(typical, machine.period)
        departures = Groups(log.state[seen], (amounts - foreseen)[seen] / weights[seen], count)
        least, most = signal_limits(departures, spread, floor, visit_chance(len(log.state)))
        offsets = zip(
            np.nan_to_num(least, nan=-NO_LIMIT).tolist(), np.nan_to_num(most, nan=NO_LIMIT).tolist(), strict=True
        )
        tables = np.array([usual, low, high, trust]).reshape(4, count, -1)
        own = (list(map(tuple, tables[:, k, :size].tolist())) for k, size in enumerate(sizes))
        courses.append(
            [Course(m, lo, hi, offset, trust=w) for (m, lo, hi, w), offset in zip(own, offsets, strict=True)]
        )
    return courses
