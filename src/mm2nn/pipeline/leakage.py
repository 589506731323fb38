"""Target leakage: inputs that almost reproduce the metric, alone or together, as figures computed from it would."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.learning.forest import ExtraTrees
from mm2nn.learning.rows import Rows
from mm2nn.learning.surface import ridge, select_products
from mm2nn.pipeline.support.region import Axis
from mm2nn.transforms.search_state import Task

ALMOST_ALL = 0.95
# Together, settings too explain most of a steady process. So inputs that look like settings must explain more.
IF_MEASURED, IF_RELATED, IF_INDEPENDENT = 0.98, 0.995, 0.9995
RELATED = 0.25  # rank correlation
WORTH_A_LOOK = 0.8  # the model's own R²
MOST_TOGETHER, MOST_CANDIDATES, TREES = 5, 20, 8
WILD = 0.005  # the share of readings at each end that may be slips, and must not hide a giveaway
FEWEST_ROWS, MOST_ROWS, ENOUGH_TESTED = 20, 20_000, 200
FEWEST_GAPS, MUCH = 5, 0.25
LONGEST_LAG = 2_000  # rows


@dataclass(frozen=True)
class Leak:
    """Inputs that reproduce the metric, and how closely."""

    inputs: tuple[str, ...]
    share: float  # of the metric's variance
    by_gaps: bool = False  # it is whether the input is filled in that tells


def find_leaks(task: Task, rows: Rows, inputs: Sequence[str], r2: float) -> list[Leak]:
    """Among the inputs that are not declared as settings. Those that matter most come first in `inputs`."""
    sources = {name: {field.name for field in task.variables.reduced_to([name]).fields} for name in inputs}
    readings = [name for name in inputs if not sources[name] <= task.settable]
    alone = {name: Leak((name,), share) for name, share in giveaways(rows, readings).items()}
    alone |= {name: Leak((name,), share, by_gaps=True) for name, share in telling_gaps(rows, readings).items()}
    if alone:
        return list(alone.values())
    axes = (Axis.of(rows.table[name]) for name in readings if sources[name].isdisjoint(task.settable))
    names = [axis.name for axis in axes if axis and not axis.levels and not axis.has_set_points][:MOST_CANDIDATES]
    if rows.metric.levels or r2 < WORTH_A_LOOK:
        return []
    measured = [name for name in names if name in task.measured]
    if found := _together(rows, measured, IF_MEASURED):
        return [found]
    # The model itself may show what the quick judges only come near to.
    found = _together(rows, names, IF_MEASURED if r2 >= IF_RELATED else IF_RELATED)
    return [found] if found and (found.share >= IF_INDEPENDENT or _are_related(rows, found.inputs)) else []


def giveaways(rows: Rows, inputs: Iterable[str]) -> dict[str, float]:
    """With the share of the metric's variance that each fixes: rows next to each other in it agree in the metric."""
    whole, rows = rows, rows.take(np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS])
    targets, shares = rows.targets, {}
    tamed = targets.clip(*np.quantile(targets, [WILD, 1 - WILD], axis=0))
    for name in inputs:
        order = rows.table[name].reset_index(drop=True).dropna().sort_values(kind="stable").index
        if len(order) >= max(FEWEST_ROWS, len(rows) / 2):
            shares[name] = max(_share_fixed(targets[order]), _share_fixed(tamed[order]))
    return {name: share for name, share in shares.items() if share >= ALMOST_ALL and not _is_earlier(whole, name)}


def telling_gaps(rows: Rows, inputs: Iterable[str]) -> dict[str, float]:
    """Inputs that are filled in, or left empty, only for some outcomes, as a defect's type is. With the share fixed."""
    targets, shares = rows.targets, {}
    usual = targets[:, targets.mean(axis=0).argmax()]
    for name in inputs:
        filled = rows.table[name].notna().to_numpy()
        rare = filled if filled.mean() < 0.5 else ~filled
        if rare.sum() < FEWEST_GAPS or not usual.var():
            continue
        share = float(np.corrcoef(rare, usual)[0, 1] ** 2)
        # Not every reject need have an entry: it is enough that no usual row has one, where chance would give many.
        is_exclusive = rows.metric.levels and usual[rare].mean() <= 0.02 and usual.mean() * rare.sum() >= FEWEST_GAPS
        if share >= ALMOST_ALL or (is_exclusive and share >= MUCH):
            shares[name] = share
    return shares


def _is_earlier(rows: Rows, name: str) -> bool:
    """Whether the input repeats the metric of some rows before, as a column with the lab's last value does."""
    if rows.metric.levels or rows.table[name].dtype.kind != "f":
        return False
    places = (np.arange(len(rows)) if rows.order is None else np.argsort(rows.order, kind="stable"))[:MOST_ROWS]
    values, metric = rows.table[name].to_numpy()[places], rows.targets[places, 0]
    changes = np.flatnonzero(np.diff(values) != 0) + 1
    if len(changes := changes[~np.isnan(values[changes])]) < FEWEST_ROWS // 2:
        return False
    backs = np.arange(min(LONGEST_LAG, len(values) // 2))
    matches = np.isclose(values[changes[-500:], None], metric[np.maximum(changes[-500:, None] - backs, 0)], 1e-6, 0)
    shares = matches.mean(axis=0)
    # The lab's delay may vary. Only values that are mostly distinct can show that.
    lags = 1 + np.argsort(shares[1:])[-10 if len(np.unique(values[changes])) > len(changes) / 2 else -1 :]
    return bool(matches[:, lags].any(axis=1).mean() >= 0.9 and shares[0] < min(0.5, shares[lags].max()))


def _together(rows: Rows, names: list[str], enough: float) -> Leak | None:
    """The fewest of these that do it, by backward elimination."""
    rows = rows.sample(MOST_ROWS, np.random.default_rng(0))
    if len(names) < 2:
        return None
    for count in range(2, min(len(names), MOST_TOGETHER + 1) + 1):
        kept = names if count > MOST_TOGETHER else names[:count]
        if (share := _share_reproduced(rows, kept)) >= enough:
            break
    else:
        return None
    for name in reversed(kept):
        rest = [other for other in kept if other != name]
        if len(rest) > 1 and (without := _share_reproduced(rows, rest)) >= enough:
            kept, share = rest, without
    return Leak(tuple(kept), share) if len(kept) <= MOST_TOGETHER else None


def _are_related(rows: Rows, names: Sequence[str]) -> bool:
    correlations = rows.table[list(names)].corr("spearman").abs().to_numpy()
    return bool(np.triu(correlations, 1).max() > max(RELATED, 3 / len(rows) ** 0.5))


def _share_reproduced(rows: Rows, names: list[str]) -> float:
    """On held-out rows, by the best of three judges: of sums and products, of powers and ratios, and of any shape."""
    rows = rows.take(np.flatnonzero(rows.table[names].notna().all(axis=1)))
    if len(rows) < FEWEST_ROWS:
        return 0.0
    x, y = rows.table[names].to_numpy(), rows.targets
    folds = rows.folds(5, np.random.default_rng(0))[: math.ceil(5 * ENOUGH_TESTED / len(rows))]

    def surface(x: Numbers, y: Numbers) -> Numbers:
        x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
        return np.concatenate(
            [ridge(x[f.train], y[f.train], select_products(x[f.train], y[f.train]))(x[f.test]) for f in folds]
        )

    guesses = [surface(x, y), np.concatenate([ExtraTrees(x[f.train], y[f.train], TREES, 0)(x[f.test]) for f in folds])]
    if y.min() > 0:
        guesses.append(
            np.exp(surface(np.where(x.min(axis=0) > 0, np.log(np.abs(x) + 1e-300), x), np.log(y)).clip(max=99))
        )
    losses = np.sort((np.array(guesses) - y[np.concatenate([fold.test for fold in folds])])[..., 0] ** 2)
    return float(1 - losses[:, : round((1 - 2 * WILD) * losses.shape[1])].mean(axis=1).min() / y.var())


def _share_fixed(ranked: Numbers) -> float:
    spread = ranked.var(axis=0).sum()
    return float(1 - (np.diff(ranked, axis=0) ** 2).sum(axis=1).mean() / (2 * spread)) if spread else 0.0
