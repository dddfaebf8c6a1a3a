"""Charts shared by the reports."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from geoprep.labels.legend import Legend, default_color

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' class names stay text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
UNLABELLED_COLOR = "#555555"


def new_axes(width: float = 5.4, height: float = 4.0) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots()


def short(name: str, most: int = 26) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def add_key(figure: Figure, colors: Mapping[str, str], columns: int = 3) -> None:
    shown = list(colors.items())[:30]
    handles = [Line2D([], [], marker="s", linestyle="", color=color) for _, color in shown]
    if shown:
        figure.legend(
            handles,
            [" " + short(name) for name, _ in shown],
            loc="outside lower center",
            ncols=columns,
            handletextpad=0,
        )


def scatter(
    figure: Figure, axes: Axes, places: np.ndarray, indices: np.ndarray, legend: Legend, rest: str = "unlabelled"
) -> None:
    """Points coloured by their index in the legend, over small grey ones for index -1."""
    x, y = places.T
    size = float(np.clip(12000 / max(int((indices >= 0).sum()), 1), 3, 22))
    axes.scatter(
        x[indices < 0],
        y[indices < 0],
        s=min(size / 4, 3000 / max(len(indices), 1) + 0.5),
        c=UNLABELLED_COLOR,
        linewidths=0,
        alpha=0.6,
    )
    if (indices >= 0).any():
        axes.scatter(
            x[indices >= 0], y[indices >= 0], s=size, c=np.array(legend.colors)[indices[indices >= 0]], linewidths=0
        )
    colors = {legend.names[index]: legend.colors[index] for index in np.unique(indices[indices >= 0])}
    add_key(figure, colors | ({rest: UNLABELLED_COLOR} if (indices < 0).any() else {}))


def grouped_bars(
    categories: Sequence[str],
    series: Mapping[str, Sequence[float]],
    label: str,
    colors: Mapping[str, str] | None = None,
) -> Figure:
    key = {name: (colors or {}).get(name, default_color(number)) for number, name in enumerate(series)}
    figure, axes = new_axes(height=float(np.clip(1.4 + 0.11 * len(categories) * (len(series) + 1), 3, 14)))
    thickness = 0.8 / len(series)
    for number, (name, values) in enumerate(series.items()):
        places = np.arange(len(categories)) - 0.4 + (number + 0.5) * thickness
        axes.barh(places, values, thickness, color=key[name])
    axes.set_yticks(range(len(categories)), [short(name) for name in categories])
    axes.invert_yaxis()
    axes.set_xlabel(label)
    add_key(figure, key if len(series) > 1 else {})
    return figure


def confusion_matrix(confusion: np.ndarray, names: Sequence[str]) -> Figure:
    used = np.flatnonzero(confusion.sum(axis=0) + confusion.sum(axis=1))
    confusion = confusion[np.ix_(used, used)]
    labels = [short(names[index], 20) for index in used.tolist()]
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    figure, axes = new_axes(height=4.8)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(confusion) if len(used) <= 12 else ():
        text = f"{count / 1000:.0f}k" if count >= 10_000 else str(count)
        axes.text(
            column, row, text, ha="center", va="center", color="white" if shares[row, column] > 0.5 else "black", size=8
        )
    axes.set_xticks(range(len(used)), labels, rotation=40, ha="right")
    axes.set_yticks(range(len(used)), labels)
    axes.set(xlabel="Predicted", ylabel="True")
    return figure


def curves(history: Mapping[str, list[tuple[float, float]]]) -> Figure:
    figure = Figure((5.4, 4.0), layout="constrained")
    shares = {name: points for name, points in history.items() if "loss" not in name and points}
    losses = {name: points for name, points in history.items() if "loss" in name}
    panels = [panel for panel in (losses, shares) if panel]
    for axes, panel in zip(figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels, strict=True):
        for number, (name, points) in enumerate(panel.items()):
            axes.plot(
                *np.array(points).T,
                color=default_color(number),
                label=name.replace("_", " "),
                marker="." if len(points) < 15 else "",
            )
        axes.legend()
    axes.set_xlabel("Step")
    return figure


def label_curve(points: list[dict[str, float]]) -> Figure:
    figure, axes = new_axes()
    names = {"probe": "Linear probe", "untrained": "Untrained encoder", "forest": "Terrain forest"}
    for number, key in enumerate(key for key in names if key in points[0]):
        axes.plot(
            [p["labels"] for p in points], [p[key] for p in points], "o-", color=default_color(number), label=names[key]
        )
    axes.set(xscale="log", xlabel="Training labels", ylabel="Accuracy", ylim=(0, 1))
    axes.set_xticks([p["labels"] for p in points], [f"{p['labels']:,.0f}" for p in points])
    axes.minorticks_off()
    axes.legend()
    return figure
