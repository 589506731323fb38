"""Charts of how well a lab result is predicted."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup
from matplotlib.figure import Figure

from mm2nn.core.columns import Numbers
from mm2nn.core.predictor import Metric
from mm2nn.generators.charts import BLUE, GREY, MOST_POINTS, colour, drawn


def lab_result(
    metric: Metric, measured: Numbers, predicted: Numbers, moments: Sequence[str], errors: Mapping[str, Sequence[float]]
) -> Markup:
    """Predicted against measured and, where there are phases, the errors as the batch goes on."""
    unit, phased = f" [{metric.unit}]" if metric.unit else "", len(moments) > 1

    def draw(figure: Figure) -> None:
        axes, every = figure.add_subplot(1, 1 + phased, 1), len(measured) // MOST_POINTS + 1
        axes.plot(measured[::every], predicted[::every], "o", ms=4, mew=0, alpha=0.6, color=BLUE)
        limits = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
        axes.plot(limits, limits, color=GREY, linewidth=1, zorder=0)
        axes.set(xlim=limits, ylim=limits, xlabel=f"measured {metric.name}{unit}", ylabel=f"predicted{unit}")
        axes.locator_params(nbins=6)
        if phased:
            axes = figure.add_subplot(1, 2, 2)
            for place, (name, values) in enumerate(errors.items()):
                axes.plot(values, "--" if name.endswith("mean") else "o-", color=colour(place), label=name)
            axes.set_xticks(range(len(moments)), moments, rotation=25, ha="right")
            axes.set(ylabel=f"typical error{unit}", ylim=(0, 1.08 * max(map(max, errors.values())) or 1))
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)

    return drawn(draw, width=8.4 if phased else 4.4, height=4)
