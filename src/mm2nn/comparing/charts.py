"""The waterfall, the control chart of the residuals, and their running sum."""

from itertools import accumulate

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.common.text import titled
from mm2nn.comparing.periods import Period
from mm2nn.comparing.verdict import Wording
from mm2nn.ir.columns import Numbers
from mm2nn.reporting.drawing import BLUE, GREY, INK, ORANGE, PALETTE, WIDE, draw_chart, plot_dots

MOST_BARS, MOST_DOTS, FEWEST_SUBGROUPS, SIGMAS = 10, 400, 10, 3
RAISES, LOWERS = BLUE, PALETTE[4]


def draw_waterfall(words: Wording) -> Markup:
    """From the mean before, by each share and the unexplained, to the mean after."""
    found, shares = words.found, list(words.found.shares.items())
    if len(shares) > MOST_BARS:
        shares[MOST_BARS - 1 :] = [
            (f"{len(shares) - MOST_BARS + 1} others", sum(one for _, one in shares[MOST_BARS - 1 :]))
        ]
    steps = [*shares, ("unexplained", found.unexplained)]
    stops = words.scale * np.array(list(accumulate((step for _, step in steps), initial=found.means[0])))
    reach, last = words.scale * (found.unexplained_interval[1] - found.unexplained), len(steps)

    def draw(axes: Axes) -> None:
        tints = [*(RAISES if step > 0 else LOWERS for _, step in shares), ORANGE]
        axes.barh(np.arange(1, last + 1), np.diff(stops), 0.6, stops[:-1], color=tints)
        axes.vlines(stops, np.arange(last + 1), np.arange(1, last + 2), color=GREY, linewidth=0.8, zorder=0.9)
        axes.plot(stops[[0, -1]], [0, last + 1], "D", color=INK)
        axes.errorbar(stops[-1], last, xerr=reach, color=INK, capsize=4, linewidth=1.2)
        axes.use_sticky_edges = False
        axes.set_yticks(range(last + 2), ["before", *(name[:40] for name, _ in steps), "after"])
        axes.set(ylim=(last + 1.6, -0.6), xlabel=_title(words))
        texts = [words.level(found.means[0]), *(words.change(step) for _, step in steps), words.level(found.means[1])]
        side = axes.secondary_yaxis("right")
        side.set_yticks(range(last + 2), texts)
        side.spines["right"].set_visible(False)
        for own in (axes, side):
            own.tick_params(axis="y", length=0, labelcolor=INK)
        axes.grid(axis="x")

    return draw_chart(draw, WIDE, 0.34 * (last + 2) + 0.6)


def subgroup_size(words: Wording) -> int:
    """The rows of one dot in the control chart. A level is too rare a thing to be judged row by row."""
    rows = words.found.rows
    wanted = max(-(-sum(rows) // MOST_DOTS), 20 if words.found.level else 1)
    return max(min(wanted, rows[0] // FEWEST_SUBGROUPS, rows[1]), 1)


def draw_control_chart(words: Wording) -> Markup:
    """With limits at three standard deviations of the dots before."""
    found, size = words.found, subgroup_size(words)
    first, second = (
        words.scale * found.residuals(one)[: len(one) // size * size].reshape(-1, size).mean(axis=1)
        for one in found.periods
    )
    limit = SIGMAS * first.std(ddof=1) * found.optimism[0] ** 0.5 if len(first) >= FEWEST_SUBGROUPS else np.inf

    def draw(axes: Axes) -> None:
        for dots, start, tint in ((first, 0, GREY), (second, len(found.before), BLUE)):
            along, is_out = start + (np.arange(len(dots)) + 0.5) * size, np.abs(dots) > limit
            plot_dots(axes, along[~is_out], dots[~is_out], tint, ms=3.5)
            plot_dots(axes, along[is_out], dots[is_out], ORANGE, alpha=1)
        axes.hlines(words.scale * found.unexplained, len(found.before), sum(found.rows), color=INK, linewidth=1.4)
        for height in (-limit, limit) if np.isfinite(limit) else ():
            axes.axhline(height, color=ORANGE, linewidth=1, linestyle="--")
        _frame(axes, words, titled("measured - expected", "points" if found.level else found.unit))

    return draw_chart(draw, WIDE, 2.9)


def draw_running_sum(words: Wording) -> Markup:
    """It is back at zero where BEFORE ends, and ends at the total that is unexplained."""
    found, (split, count) = words.found, words.found.rows
    sums: Numbers = np.append(0, np.cumsum([*found.residuals(found.before), *found.residuals(found.after)]))

    def draw(axes: Axes) -> None:
        for start, stop, tint in ((0, split, GREY), (split, split + count, BLUE)):
            along = np.unique(np.linspace(start, stop, 2 * MOST_DOTS).astype(int))
            axes.plot(along, sums[along], color=tint, linewidth=1.4)
        axes.errorbar(
            split + count, sums[-1], found.saving_interval[1] - found.saving, color=INK, capsize=4, linewidth=1.2
        )
        _frame(axes, words, titled("running sum", "rows" if found.level else found.unit))

    return draw_chart(draw, WIDE, 2.6)


def _title(words: Wording) -> str:
    found = words.found
    return f"share of {found.level} [%]" if found.level else f"mean of {titled(found.metric, found.unit)}"


def _frame(axes: Axes, words: Wording, label: str) -> None:
    """The periods stand side by side, and each counts its own rows or shows its times."""
    found, (split, count) = words.found, words.found.rows
    ticks: dict[int, str] = {}
    for period, start, name in ((found.before, 0, "BEFORE"), (found.after, split, "AFTER")):
        wanted = max(round(6 * len(period) / (split + count)), start > 0)
        ticks |= {
            start + row: _tick(period, row) for row in (np.arange(wanted) * len(period) // max(wanted, 1)).tolist()
        }
        is_after = start > 0
        axes.annotate(
            name,
            (split, 1),
            (6 if is_after else -6, 3),
            axes.get_xaxis_transform(),
            "offset points",
            ha="left" if is_after else "right",
            color=BLUE if is_after else GREY,
        )
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.axvline(split, color=INK, linewidth=0.8)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set(ylabel=label, xlim=(-0.01 * (split + count), 1.02 * (split + count)))


def _tick(period: Period, row: int) -> str:
    return period.dates.written(row)[:16] if period.dates else f"row {row + 1:,}"
