"""Observed against forecast, as a picture."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from ..pictures import save

_SHOWN_DAYS = 120
_INK, _BLUE = "#30343b", "#1f6fc4"


def plot(summary: dict[str, Any], path: Path) -> None:
    """`summary` is from summarise. The file's ending picks the format, SVG where it has none."""
    history, ahead = summary["history"], summary["forecast"]
    last = np.datetime64(history[-1]["date"])
    history = [row for row in history if np.datetime64(row["date"]) > last - _SHOWN_DAYS]
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    axes = figure.subplots()

    days, observed, forecast, low, high = _columns(history, "observed", "forecast", "low", "high")
    axes.plot(days, observed, ".-", color=_INK, linewidth=1, label="Observed", zorder=3)
    axes.plot(days, forecast, color=_BLUE, label="Forecast a day before")
    axes.fill_between(days, low, high, color=_BLUE, alpha=0.15, linewidth=0, label="80% interval")
    days, pages, low, high = _columns(ahead, "pages", "low", "high")
    axes.plot(days, pages, ".--", color=_BLUE, label="Days ahead")
    axes.fill_between(days, low, high, color=_BLUE, alpha=0.3, linewidth=0)

    if np.nanmax(observed) > 20 * max(np.nanmedian(observed), 5):
        # One spike would flatten every other day.
        axes.set_yscale("symlog", linthresh=10)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
    axes.set_title(f"Pages crawled a day ({summary['method']} method)", loc="left")
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    save(figure, path)


def _columns(rows: list[dict[str, Any]], *names: str) -> list[np.ndarray]:
    """Every day from first to last, then each column with NaN on missing days so that its line breaks."""
    given = np.array([row["date"] for row in rows], "datetime64[D]")
    columns = [np.arange(given[0], given[-1] + 1)]
    for name in names:
        column = np.full(len(columns[0]), np.nan)
        column[(given - given[0]).astype(int)] = np.array([row[name] for row in rows], float)
        columns.append(column)
    return columns
