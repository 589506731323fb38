"""The chart of goals that pull against each other."""

from collections.abc import Sequence

from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.ir.columns import Numbers
from mm2nn.reporting.drawing import BLUE, GREY, ORANGE, WIDE, draw_chart


def draw_pareto_front(goals: Sequence[str], values: Numbers, chosen: int) -> Markup:
    """The first two goals, with a third as the colour. Points are numbered as the rows of their table."""

    def draw(axes: Axes) -> None:
        if len(goals) == 2:
            axes.plot(*values.T, "o-", color=BLUE, linewidth=1)
        else:
            axes.figure.colorbar(
                axes.scatter(values[:, 0], values[:, 1], c=values[:, 2], cmap="Blues", ec=BLUE), label=goals[2]
            )
        axes.plot(*values[chosen, :2], "o", ms=13, mfc="none", mew=2, color=ORANGE)
        for number, point in enumerate(values[:, :2].tolist(), start=1):
            axes.annotate(str(number), point, (7, 6), textcoords="offset points", color=GREY, fontsize=8)
        axes.set(xlabel=goals[0], ylabel=goals[1])
        axes.locator_params(nbins=6)
        axes.grid()

    return draw_chart(draw, WIDE, 3.8)
