"""Whether the data contradicts a direction that the model states.

Quick learners that are free of the directions predict held-out rows twice: as they are, and with their curve along one
variable straightened to the nearest that obeys. If the direction is true, straightening does no harm.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from mm2nn.ir.columns import Numbers, from_table, to_table
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Program
from mm2nn.learning.forest import ExtraTrees
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import train
from mm2nn.learning.preparation import Feature, Preparation
from mm2nn.learning.relevance import clustered_t_statistic
from mm2nn.learning.rows import Rows
from mm2nn.learning.surface import ridge, select_products
from mm2nn.transforms.obey_directions import VERBS, implied_directions
from mm2nn.transforms.search_state import Task

JUDGED_ROWS, FOLDS, POINTS, TREES = 2_000, 4, 12, 24
WORSE, MISSED = 1.0, 3.0  # standard errors: of what straightening loses; of how much of that the model misses too
NOTICEABLE, LUCKY_LOSS = 0.005, 4  # of the squared error; the same, over the rows, which a chance dip may reach
FLAT = 0.02  # of the metric's spread
PLAIN, CERTAIN = 0.5, 3.0  # a rank correlation; in standard errors

Judge = Callable[[Numbers], Numbers]


def contradicted(task: Task, inputs: Iterable[str], rows: Rows, errors: Numbers) -> dict[str, int]:
    """The directions that these rows speak against. `errors` are those of the trained model, which did not see them."""
    if not (causes := _causes(task)):
        return {}
    random = np.random.default_rng(task.seed)
    chosen = np.sort(random.permutation(len(rows))[:JUDGED_ROWS])
    rows, errors = rows.take(chosen), errors[chosen]
    read = {*inputs, *causes}
    names = [name for name in task.inputs if name in read]
    preparation = Preparation.learn(rows.table, names)
    features = preparation.features()
    x, y = preparation.matrix(rows.table, features), (rows.targets - rows.targets.mean()) / (rows.targets.std() or 1)
    folds = [(list(_judges(x[one.train], y[one.train], random)), one.test) for one in rows.folds(FOLDS, random)]

    def predicted(table: pd.DataFrame) -> Numbers:
        x, found = preparation.matrix(table, features), np.empty((len(folds[0][0]), len(table)))
        for judges, test in folds:
            found[:, test] = [judge(x[test])[:, 0] for judge in judges]
        return found

    free = predicted(rows.table)

    def is_contradicted(name: str) -> bool:
        moved = {name, *(one for one in names if name in task.variables.reduced_to([one]).names())}
        values, others = rows.table[name].to_numpy(), x[:, [one.input not in moved for one in features]]
        if np.isfinite(values).sum() < POINTS:
            return False
        grid = _likely_values(values, others)
        curves = np.stack([*(predicted(_with(rows.table, task.variables, name, one)) for one in grid), free], axis=-1)
        order = np.argsort(np.vstack([grid, values]).T, axis=1, kind="stable")
        for curve, own in zip(np.take_along_axis(curves, order[None], -1), free, strict=True):
            straight = np.array([isotonic_regression(one, increasing=causes[name] > 0).x for one in curve])
            against = np.where(np.isnan(values), 0, own - straight[order == POINTS])
            losses = (y[:, 0] - own + against) ** 2 - (y[:, 0] - own) ** 2
            is_worse = clustered_t_statistic(losses, rows.groups) > WORSE
            is_worse &= losses.mean() > (NOTICEABLE + LUCKY_LOSS / len(rows)) * np.mean((y[:, 0] - own) ** 2)
            if is_worse and clustered_t_statistic(against * errors, rows.groups) > MISSED:
                return True
        return False

    return {name: sign for name, sign in causes.items() if is_contradicted(name)}


def flattened(task: Task, predictor: Predictor, rows: Rows) -> dict[str, int]:
    """The directions that the model obeys by giving the input no effect, while the rows plainly go the other way.

    Inputs that move in step take over its effect, so nothing is lost on held-out rows, and `contradicted` is silent.
    """
    random = np.random.default_rng(task.seed)
    table, metric = rows.sample(JUDGED_ROWS, random).table, task.metric

    def predicted(table: pd.DataFrame) -> "pd.Series[float]":
        return predictor.evaluate(table)[metric.predicted]

    def is_flattened(name: str, sign: int) -> bool:
        ranks = table[[name, metric.name]].dropna().rank()
        against = -sign * ranks.corr().to_numpy()[0, 1]
        if not (against > PLAIN and against * len(ranks) ** 0.5 > CERTAIN):
            return False
        shuffled = _with(table, task.variables, name, random.permutation(table[name].to_numpy()))
        return bool((predicted(shuffled) - predicted(table)).std() < FLAT * table[metric.name].std())

    return {name: sign for name, sign in _causes(task).items() if not task.sources([name]) and is_flattened(name, sign)}


def _causes(task: Task) -> dict[str, int]:
    """The direction of each input that has one, and that is computed from no other."""
    implied = {} if task.members else implied_directions(task)  # a network model states each input's own
    signs = dict(task.directions) | {name: int(sign) for name, sign in implied.items() if abs(sign) == 1}
    behind = {name: set(task.variables.reduced_to([name]).names()) - {name} for name in signs}
    return {name: signs[name] for name in signs if name in task.inputs and behind[name].isdisjoint(task.inputs)}


def describe_dissent(task: Task, found: Mapping[str, int]) -> Iterator[str]:
    """A sentence for the verdict on each contradicted direction."""
    for name, sign in found.items():
        follows = "" if name in task.directions else ", which follows from what is said of a variable computed from it"
        yield (
            f"The data disagrees that {task.metric.name} {VERBS[sign]} with {name}{follows}: held-out rows show that "
            f"it {VERBS[-sign]}, at least in places. The model obeys all the same. Check that statement, or look for a "
            f"cause that moves with {name} and is no input."
        )


def describe_flattened(task: Task, found: Mapping[str, int]) -> Iterator[str]:
    """A remark on each direction that left its input without effect."""
    for name, sign in found.items():
        yield (
            f"In the data {task.metric.name} plainly {VERBS[-sign]} with {name}, and the model, which was told that it "
            f"{VERBS[sign]}, gives {name} no effect: check that statement."
        )


def _judges(x: Numbers, y: Numbers, random: np.random.Generator) -> Iterator[Judge]:
    yield ridge(x, y, select_products(x, y))
    yield ExtraTrees(x, y, TREES, 0, min_samples_leaf=3)
    structure = Structure.dense((Feature(""),) * x.shape[1], (8,), "tanh", 1)
    yield train(structure, x.astype(np.float32), y, [np.arange(len(x))], 0.25, random, thorough=False)[0]


def _likely_values(values: Numbers, others: Numbers) -> Numbers:
    """For each row, a spread of values that go with its other inputs. Elsewhere the judges know nothing."""
    known = np.isfinite(values)
    spread = values[known].std() or 1
    x, y = others[known], values[known, None] / spread
    expected = spread * ridge(x, y, select_products(x, y))(others)[:, 0]
    offsets = np.quantile((values - expected)[known], (np.arange(POINTS) + 0.5) / POINTS)
    return np.asarray((expected + offsets[:, None]).clip(values[known].min(), values[known].max()))


def _with(table: pd.DataFrame, variables: Program, name: str, values: Numbers) -> pd.DataFrame:
    """With other values of one variable, and of those that are computed from it."""
    moved, steps = {name}, []
    for step in variables.steps:
        if moved.intersection(step.needs):
            moved.update(step.gives)
            steps.append(step)
    columns = Program((), tuple(steps)).run({**from_table(table), name: values}, len(table))
    return to_table({one: columns[one] for one in table.columns}, table.index)
