"""The race of a soft sensor: networks with and without a hidden layer, and trees. No one of them wins on every log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.stateful import NEVER, Tap
from mm2nn.learning.blend import BlendCandidate, fit_blend
from mm2nn.learning.dynamics.candidates import TermNetwork, TermsLinear, TermTrees, fit_committee, try_trees
from mm2nn.learning.dynamics.correction import Correction, Reports
from mm2nn.learning.dynamics.distributed_lag import LinearFits, bank_of, fit_few_terms, fit_ridge
from mm2nn.learning.dynamics.search import Dictionary, Term, Whitening, coarse_taps
from mm2nn.transforms.blend_plans import leaderboard
from mm2nn.transforms.search_state import SearchState

RULE = "race_dynamics"
MOST_BANKED = 16  # signals; the weaker ones have only their main term and their latest reading
NETWORK_FROM_ROWS = 60
WORTH_WHITENING = 0.3  # the residuals' correlation
STRETCHES, SHRINKAGE = 10, 0.1  # a log has few independent stretches, so the blend leans towards equal weights
MEAN, BANKED, FEW = "the mean", "a linear fit on all delays", "a linear fit on a few delays"
UNUSED = "the models that did best on held-out stretches of the log do not use it"

Entry = TermsLinear | TermTrees | TermNetwork


def race_dynamics(state: SearchState) -> SearchState:
    """Offers the blend that does best on held-out stretches of the log; with a lab, once that has corrected it."""
    race, y = _Race(state), state.rows.targets
    stretches = np.arange(len(y)) * STRETCHES // len(y)
    trial = replace(state.trial, rows=replace(state.rows, groups=stretches))

    def blended(plans: Sequence[Entry]) -> BlendCandidate:
        return fit_blend(plans, trial, state.random(RULE), SHRINKAGE)

    judged = blend = blended(plans := list(race.candidates()))
    if (log := race.dynamics.log).reported_after:
        clock = log.clock[state.rows.table.index]

        def reports(estimates: Numbers) -> Reports:
            return Reports(clock, (y - estimates)[:, 0], np.zeros((0, len(y))))

        correct = Correction.unfitted(log, clock, y).fit(reports(blend.held_out))
        judged = blended([replace(one, held_out=y - correct(reports(one.held_out))[:, None]) for one in plans])
    read = {name for plan, weight in zip(plans, judged.weights, strict=True) if weight for name in plan.reads}
    terms = [term for name, term in race.terms.items() if name in read]
    kept = [name for name in race.courses if name in state.task.keep or any(name == signal for signal, _ in terms)]
    state = replace(state.noting(leaderboard(RULE, judged, trial)), dynamics=race.dynamics.only(kept))
    state = state.without({name: UNUSED for name in race.courses if name not in kept}, RULE)
    # Slow terms seldom repeat a combination, so the status looks at the latest readings.
    state = state.with_terms(terms).standing_for({name: (name, Tap(log.dead_times[name][0])) for name in kept})
    return state.planning(replace(blend, weights=judged.weights))


class _Race:
    def __init__(self, state: SearchState) -> None:
        assert state.dynamics
        self.dynamics, self.splits, self.seed = state.dynamics, state.trial.splits, state.task.seed
        places, log = state.rows.table.index.to_numpy(), state.dynamics.log
        self.courses, self.y = state.dynamics.courses(places), state.rows.targets.T
        self.features = tuple(one for one in state.preparation.features() if one.input not in self.courses)
        self.static = state.preparation.matrix(state.rows.table, self.features).T
        self.plain = Whitening(np.diff(log.clock[places]) < NEVER)
        self.terms: dict[str, Term] = {}  # that the candidates read, by name

    def candidates(self) -> Iterator[Entry]:
        mains, bounds, reach = self.dynamics.main_terms, self.dynamics.log.dead_times, self.dynamics.reach
        latest, strongest = {name: [Tap(bounds[name][0])] for name in mains}, list(mains.values())[:MOST_BANKED]
        plain = {name: sorted({tap, *latest[name]}) for name, tap in mains.values()}
        bank = plain | {name: bank_of(tap, bounds[name], reach) for name, tap in strongest}
        grid = plain | {name: sorted({tap, *coarse_taps(bounds[name], reach)}) for name, tap in strongest}
        dictionary = Dictionary.of(self.courses, grid, self.static)
        fits = dict(self._linear_fits(bank, dictionary))
        linear = {name: self._linear(name, *found) for name, found in fits.items()}
        yield from linear.values()

        best = min(list(fits)[1:], key=lambda name: np.var(self.y - linear[name].held_out.T))
        some = {name: sorted({*plain[name], *bank[name][::2]}) for name in mains}
        for name, base, taps in (
            ("trees on the latest readings", MEAN, latest),
            ("trees on delayed readings", MEAN, some),
            ("a linear fit with trees", best, some),
        ):
            (terms, x), base_fits = self._matrix(taps), fits[base][1]
            held_out, left = (
                try_trees(x.T, self.y[0], base_fits, self.splits, self.seed),
                self.y[0] - base_fits.estimates[-1],
            )
            yield TermTrees(name, held_out, linear[base], self._named(terms), x.T, left, self.seed)

        if self.y.shape[1] >= NETWORK_FROM_ROWS:
            terms = self._matrix(latest)[0]
            yield self._network(
                "a network on the latest readings", terms, np.ones((len(self.splits) + 1, len(terms)), bool)
            )
            is_used = fits[FEW][1].weights[:, len(self.static) :] != 0
            if is_used.any(axis=1).all():
                terms = [term for term, own in zip(dictionary.terms, is_used.any(axis=0), strict=True) if own]
                yield self._network("a network on a few delays", terms, is_used[:, is_used.any(axis=0)])

    def _linear_fits(
        self, bank: dict[str, list[Tap]], dictionary: Dictionary
    ) -> Iterator[tuple[str, tuple[list[Term], LinearFits]]]:
        """Where the residuals drift, each is fitted to their changes too."""
        (terms, x), y, splits = self._matrix(bank), self.y, self.splits
        owners = np.unique([*(one.input for one in self.features), *(name for name, _ in terms)], return_inverse=True)[
            1
        ]
        mains, bounds = self.dynamics.main_terms, self.dynamics.log.dead_times
        lags = [0 if (name, tap) == mains[name] else tap.reach - bounds[name][0] for name, tap in terms]
        reaches = np.append(np.zeros(len(self.static)), lags)
        yield MEAN, (terms, LinearFits.of([np.zeros(len(x))] * (len(splits) + 1), x, y, splits))
        yield BANKED, (terms, ridge := fit_ridge(x, owners, reaches, y, splits, self.plain))
        yield FEW, (dictionary.terms, fit_few_terms(dictionary, y, splits, self.plain))
        if (whitening := self.plain.of(y - ridge.estimates[-1])).correlation >= WORTH_WHITENING:
            yield f"{BANKED} (fitted to changes)", (terms, fit_ridge(x, owners, reaches, y, splits, whitening))
            yield f"{FEW} (fitted to changes)", (dictionary.terms, fit_few_terms(dictionary, y, splits, whitening))

    def _matrix(self, taps: dict[str, list[Tap]]) -> tuple[list[Term], Numbers]:
        columns = [self.courses[name].terms(own) for name, own in taps.items()]
        return [(name, tap) for name, own in taps.items() for tap in own], np.vstack([self.static, *columns])

    def _columns(self, terms: Sequence[Term]) -> Numbers:
        return np.vstack([self.static, *(self.courses[name].terms([tap]) for name, tap in terms)])

    def _named(self, terms: Sequence[Term]) -> tuple[str, ...]:
        names = tuple(map(self.dynamics.name_of, terms))
        self.terms.update(zip(names, terms, strict=True))
        return names

    def _linear(self, name: str, terms: Sequence[Term], fits: LinearFits) -> TermsLinear:
        static, weights = np.split(fits.weights[-1], [len(self.static)])
        used = [term for term, weight in zip(terms, weights, strict=True) if weight]
        weights = np.append(static, weights[weights != 0])
        intercept = float((self.y[0] - weights @ self._columns(used)).mean())
        return TermsLinear(name, fits.out_of_fold(self.splits).T, self.features, self._named(used), weights, intercept)

    def _network(self, name: str, terms: Sequence[Term], is_used: Mask) -> TermNetwork:
        """`is_used` says for each fold, and last for all rows, which terms it reads."""
        x, y, held_out = self._columns(terms), self.y.T, []
        *in_folds, in_all = (x[np.append(np.ones(len(self.static), bool), own)].T for own in is_used)
        for split, own in zip(self.splits, in_folds, strict=True):
            held_out.append(fit_committee(own[split.train], y[split.train], 1, self.seed)(own[split.test]))
        named = self._named([term for term, own in zip(terms, is_used[-1], strict=True) if own])
        return TermNetwork(name, np.concatenate(held_out), self.features, named, in_all, self.seed)
