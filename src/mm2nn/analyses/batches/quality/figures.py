"""The chart of a lab result's predictions."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup
from matplotlib.figure import Figure

from mm2nn.common.text import titled
from mm2nn.ir.columns import Numbers
from mm2nn.ir.predictor import Metric
from mm2nn.reporting.drawing import BLUE, HALF, WIDE, colour, draw_figure, plot_parity


def draw_lab_result(
    metric: Metric, measured: Numbers, predicted: Numbers, moments: Sequence[str], errors: Mapping[str, Sequence[float]]
) -> Markup:
    """Predicted against measured and, where there are phases, the errors as the batch goes on."""
    phased = len(moments) > 1

    def draw(figure: Figure) -> None:
        title = titled(metric.name, metric.unit)
        plot_parity(figure.add_subplot(1, 1 + phased, 1), title, (measured, predicted, BLUE))
        if phased:
            axes = figure.add_subplot(1, 2, 2)
            for place, (name, values) in enumerate(errors.items()):
                axes.plot(values, "--" if name.endswith("mean") else "o-", color=colour(place), label=name)
            axes.set_xticks(range(len(moments)), moments, rotation=25, ha="right")
            axes.set(ylabel=titled("typical error", metric.unit), ylim=(0, 1.08 * max(map(max, errors.values())) or 1))
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)

    return draw_figure(draw, WIDE if phased else HALF, 3.6)
