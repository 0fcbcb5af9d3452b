"""The contenders side by side, as SVG."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import Result

_COLUMNS = 2
_UNITS = {"rate": "thousand requests a second", "CPU time": "thousand requests a CPU second"}


def _panel(axes: Axes, result: Result) -> None:
    names = list(result.contenders)
    scores = [result.score(name) / 1000 for name in names]
    colours = ["#1f6feb" if name == "forecache" else "#afb8c1" for name in names]
    axes.bar_label(axes.barh(names, scores, color=colours, height=0.7), fmt="%.3g", padding=3)
    axes.set_title(result.title, loc="left", fontweight="bold", fontsize=10)
    axes.set_xlabel(_UNITS[result.scored_by or "rate"], loc="left", color="#57606a")
    axes.set(xlim=(0, 1.15 * max(scores)), ylim=(3.5, -0.5), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw(results: list[Result], method: str, path: Path) -> None:
    rows = -(-len(results) // _COLUMNS)
    with matplotlib.rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "forecache"}):
        figure = Figure(figsize=(8, 0.3 + 1.5 * rows))
        figure.set_layout_engine("constrained", hspace=0.08)
        for position, result in enumerate(results, 1):
            _panel(figure.add_subplot(rows, _COLUMNS, position), result)
        figure.supxlabel(f"Longer is better. One core each, logs on. {method}.", fontsize=8, color="#57606a")
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
