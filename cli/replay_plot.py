"""Waits against origin fetches, for each row of a replay and across budgets."""

from pathlib import Path
from typing import Any

from matplotlib import ticker
from matplotlib.figure import Figure

from ..model.pictures import save
from .replay_text import ROWS, labels

_INK, _BLUE = "#30343b", "#1f6fc4"
_MARKERS = dict(zip(ROWS, "osP^DoX*", strict=True))


def draw(result: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    curve = [_point(row) for row in (result["plain"], *result["budgets"])]
    axes.plot(*zip(*curve, strict=True), ".-", color=_BLUE, label="forecache by budget")
    for row in result["budgets"]:
        axes.annotate(f"{row['budget']:g}", _point(row), (5, 6), textcoords="offset points", color=_BLUE)
    for name, label in labels(result).items():
        colour = _BLUE if name == "forecache" else _INK
        axes.plot(*_point(result[name]), _MARKERS[name], color=colour, markersize=8, label=label)

    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    axes.set_xlabel("Origin fetches")
    axes.set_title(f"Page views that wait, with pages fresh for {result['ttl']:,} s", loc="left")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    save(figure, path)


def _point(row: dict[str, Any]) -> tuple[int, float]:
    return row["origin_fetches"], row["waits"] / max(row["page_views"], 1)
