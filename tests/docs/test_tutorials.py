import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

TUTORIALS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.py"))


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_a_tutorial_runs_and_draws(path, small, no_reports, monkeypatch):
    plt.switch_backend("agg")
    drawn = []

    def show():
        plt.gcf().canvas.draw()
        drawn.append(any(axes.has_data() for axes in plt.gcf().axes))
        plt.close()

    monkeypatch.setattr(plt, "show", show)
    runpy.run_path(str(path))
    assert drawn and all(drawn) and "Your own files go here" in path.read_text("utf-8")
