"""Jose and Sojan Lal, "A Forecasting Model for the Pages Crawled by Search Engine Crawlers at a Web Site"."""

from typing import NamedTuple

import numpy as np

from .intervals import interval
from .series import Forecast, Series, rows_for

ALPHA = 0.8


class MinMax(NamedTuple):
    least: float
    span: float

    @classmethod
    def of(cls, pages: np.ndarray) -> "MinMax":
        # A constant series has no span to divide by.
        return cls(float(pages.min()), float(np.ptp(pages)) or 1.0)

    def scaled(self, pages: np.ndarray) -> np.ndarray:
        """Equation 1, onto 0 to 1."""
        return (pages - self.least) / self.span

    def unscaled(self, scaled: np.ndarray) -> np.ndarray:
        """Equation 7. The paper prints the observation in it, but its table uses the forecast."""
        return scaled * self.span + self.least


def published_forecast(series: Series, ahead: np.ndarray) -> Forecast:
    """Single smoothing says the same of every day ahead. The interval is ours: the paper has none."""
    scale = MinMax.of(series.pages)
    observed = scale.scaled(series.pages).tolist()
    smoothed = [np.nan, (observed[0] + observed[1]) / 2]
    for value in observed[1:]:
        smoothed.append(smoothed[-1] + ALPHA * (value - smoothed[-1]))  # equation 2

    rows = rows_for(series, ahead)
    pages = scale.unscaled(np.array(smoothed)[rows])
    return Forecast(pages, pages, *interval(pages, series.pages, rows))


def forecast_errors(observed: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    """Equation 3, FE: observed minus forecast on the min-max scale. SE, MFE and MSE follow from it."""
    scale = MinMax.of(observed)
    return scale.scaled(observed) - scale.scaled(forecast)
