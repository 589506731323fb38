"""Pass and fail: escapes and false rejects, their trade-off, and how true the probabilities are."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.analyses.predict.summary import InspectionFacts
from mm2nn.common.text import amount, counted, listed
from mm2nn.ir.columns import Numbers
from mm2nn.ir.predictor import Metric
from mm2nn.pipeline.scores import Score
from mm2nn.reporting.drawing import BLUE, GREY, HALF, ORANGE, draw_chart, thin

EDGES = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1)
FEWEST_IN_A_BIN = 5


def describe_inspection(score: Score, weights: tuple[float, ...]) -> InspectionFacts | None:
    """None unless it is known which levels are bad. `weights` are the model's decision weights."""
    inspection = score.inspection
    if not score.is_category or not (bad := inspection.is_bad(score.levels)).any():
        return None
    is_bad, is_rejected = score.is_bad, score.is_rejected
    facts = InspectionFacts(
        bad_levels=np.array(score.levels)[bad].tolist(),
        bad=int(is_bad.sum()),
        good=int((~is_bad).sum()),
        escapes=int((is_bad & ~is_rejected).sum()),
        false_rejects=int((is_rejected & ~is_bad).sum()),
    )
    if inspection.has_costs:
        facts.cost = inspection.cost(is_bad, is_rejected)
        facts.cost_of_passing_all = facts.bad * inspection.escape_cost
        facts.cost_of_rejecting_all = facts.good * inspection.reject_cost
        facts.threshold = 1 / (1 + float(np.array(weights)[bad].max())) if weights else None
    return facts


def remark_on_inspection(facts: InspectionFacts, metric: Metric) -> Iterator[str]:
    """Sentences for the verdict."""
    yield (
        f"Of {counted(facts.bad, 'bad part')} ({listed(map(metric.called, facts.bad_levels), 'or', 4)}), "
        f"it passed {facts.escapes:,} as good (escapes). Of {counted(facts.good, 'good part')}, it rejected "
        f"{facts.false_rejects:,} (false rejects)."
    )
    if facts.cost is not None:
        ours, passing, rejecting = (
            amount(one, digits=4) for one in (facts.cost, facts.cost_of_passing_all, facts.cost_of_rejecting_all)
        )
        yield f"Those mistakes cost {ours}. To pass every part would cost {passing}, and to reject all {rejecting}."


def draw_inspection(score: Score, facts: InspectionFacts) -> dict[str, Markup]:
    """Both are of the tested rows."""
    chances = score.predicted[:, score.inspection.is_bad(score.levels)].sum(axis=1)
    return {"trade_off": _draw_trade_off(score, chances, facts), "calibration": _draw_calibration(score, chances)}


def _draw_trade_off(score: Score, chances: Numbers, facts: InspectionFacts) -> Markup:
    is_bad = score.is_bad[np.argsort(-chances, kind="stable")]
    rejects, escapes = np.append(0, np.cumsum(~is_bad)), facts.bad - np.append(0, np.cumsum(is_bad))

    def draw(axes: Axes) -> None:
        axes.plot(thin(rejects), thin(escapes), color=BLUE)
        axes.plot(facts.false_rejects, facts.escapes, "o", color=ORANGE, ms=8, clip_on=False)
        axes.set(xlabel=f"false rejects, of {facts.good:,} good parts", ylabel=f"escapes, of {facts.bad:,} bad parts")
        axes.locator_params(integer=True, nbins=6)
        axes.grid()

    return draw_chart(draw, HALF, 3.4)


def _draw_calibration(score: Score, chances: Numbers) -> Markup:
    bins = np.searchsorted(EDGES[1:-1], chances)
    filled = [own for place in range(len(EDGES)) if (own := bins == place).sum() >= FEWEST_IN_A_BIN]
    said, found = ([100 * values[own].mean() for own in filled] for values in (chances, score.is_bad))
    doubts = [164.5 * np.sqrt(chances[own].mean() * (1 - chances[own].mean()).clip(0) / own.sum()) for own in filled]

    def draw(axes: Axes) -> None:
        axes.plot((0, 100), (0, 100), color=GREY, linewidth=1)
        axes.errorbar(said, found, doubts, fmt="o", color=BLUE, ms=5, linewidth=1)
        axes.set(xlabel="predicted chance of being bad [%]", ylabel="parts that were bad [%]", ylim=(-3, 103))
        axes.grid()

    return draw_chart(draw, HALF, 3.4)
