"""Charts of how far a model can be trusted, and of what drives it."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from geoprep.labels.legend import default_color
from geoprep.reports.charts import add_key, new_axes, short
from geoprep.results.metrics import Response

_MOST_CURVES = 8


def reliability(curves: Mapping[str, list[list[float]]], quantity: str) -> Figure:
    """Each curve is bins of (mean estimate, mean truth, count)."""
    figure, axes = new_axes()
    shown = {name: np.array(bins) for name, bins in curves.items() if bins}
    colors = {name: default_color(number) for number, name in enumerate(list(shown)[:_MOST_CURVES])}
    for name, color in colors.items():
        estimate, truth, count = shown[name].T
        axes.plot(estimate, truth, color=color)
        axes.scatter(estimate, truth, 10 + 60 * np.sqrt(count / count.max()), color)
    axes.axline((axes.get_xlim()[0],) * 2, slope=1, color="0.6", linestyle="--", linewidth=1)
    axes.set(xlabel=f"Predicted {quantity}", ylabel=f"Observed {quantity}")
    add_key(figure, colors if len(colors) > 1 else {})
    return figure


def distances(percentiles: Mapping[str, list[float]]) -> Figure:
    figure, axes = new_axes()
    for number, (key, label) in enumerate((("test", "From tested samples"), ("map", "From the map's cells"))):
        axes.plot(percentiles[key], range(101), color=default_color(number), label=label)
    axes.set(xlabel="Metres to the nearest training label", ylabel="% that are nearer", xlim=(0, None), ylim=(0, 100))
    axes.legend(loc="lower right")
    return figure


def distance_caption(percentiles: Mapping[str, list[float]]) -> str:
    test, mapped = percentiles["test"][50], percentiles["map"][50]
    verdict = "the scores should hold for the map"
    if not test / 2 <= mapped <= 2 * test:
        verdict = f"the scores may {'flatter' if mapped > test else 'understate'} the map; try split --by knndm"
    return (
        f"Half of the tested samples lie within {test:,.0f} m of a training label, and half of the map within "
        f"{mapped:,.0f} m, so {verdict}."
    )


def responses(curves: Mapping[str, Response], outputs: Sequence[str], colors: Sequence[str], quantity: str) -> Figure:
    """Of the outputs that vary most."""
    figure = Figure((11, 5.2), layout="constrained")
    panels = figure.subplots(2, 3, sharey=True).ravel()
    swings = np.max([np.ptp(curve["estimates"], axis=0) for curve in curves.values()], axis=0)
    shown = np.sort(np.argsort(swings)[::-1][:_MOST_CURVES]).tolist()
    for axes, (name, curve) in zip(panels, curves.items(), strict=False):
        for output in shown:
            axes.plot(curve["at"], np.array(curve["estimates"])[:, output], ".-", color=colors[output])
        axes.set_xlabel(short(name, 40))
        axes.locator_params(axis="x", nbins=5)
    figure.supylabel(f"Mean predicted {quantity}", size=9)
    add_key(figure, {outputs[output]: colors[output] for output in shown}, columns=5)
    return figure
