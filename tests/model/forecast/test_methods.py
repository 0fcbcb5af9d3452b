import json
from statistics import geometric_mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecache.model.forecast.series import Series
from forecache.model.forecast.summary import summarise
from forecache.model.forecast.table import read_table
from support.crawl_table import BUSINESS, BUSINESS_FORECASTS, COLLEGE, COLLEGE_FORECASTS
from support.needs import shared_data

DAY_0 = 738_000


def summary(pages, method="default", days=None):
    days = DAY_0 + (np.arange(len(pages)) if days is None else np.array(days, int))
    return summarise(Series(days, np.array(pages, float)), days.max(initial=DAY_0) + np.arange(1, 8), method)


def ahead(result, key="pages"):
    return [day[key] for day in result["forecast"]]


def noisy(pages, spread=0.08):
    return np.round(pages * np.random.default_rng(1).lognormal(0, spread, len(pages)))


@pytest.mark.parametrize(
    ("pages", "printed", "mfe", "mse"),
    [(BUSINESS, BUSINESS_FORECASTS, -0.02, 0.05), (COLLEGE, COLLEGE_FORECASTS, -0.01, 0.12)],
)
def test_the_published_method_gives_the_papers_table(pages, printed, mfe, mse):
    result = summary(pages, "published")

    first, *forecasts = (row["forecast"] for row in result["history"])
    assert first is None
    assert forecasts == pytest.approx(printed, abs=3)
    assert (round(result["mfe"], 2), round(result["mse"], 2)) == (mfe, mse)
    assert ahead(result) == pytest.approx([0.8 * pages[-1] + 0.2 * forecasts[-1]] * 7, abs=0.01)


@pytest.mark.parametrize("method", ["default", "published"])
@pytest.mark.parametrize("level", [0, 40])
@pytest.mark.parametrize("days", [3, 30])
def test_a_constant_history_forecasts_itself(method, level, days):
    result = summary([level] * days, method)

    assert ahead(result) == ahead(result, "expected") == [level] * 7
    assert result["mse"] == 0


@pytest.mark.parametrize("pages", [[], [12]])
def test_too_few_days_are_said_to_be(pages):
    result = summary(pages)

    assert result["forecast"] == [] and "Too few days" in result["message"]


def test_a_days_forecast_owes_nothing_to_that_day_or_later_ones():
    whole = summary(COLLEGE)["history"]
    for cut in (2, 6, 7, 8, 30):
        made_then = summary(COLLEGE[:cut])["forecast"][0]
        assert [whole[cut][key] for key in ("forecast", "expected", "low", "high")] == pytest.approx(
            [made_then[key] for key in ("pages", "expected", "low", "high")]
        )


def test_one_spike_moves_neither_the_median_nor_the_mean_far():
    result = summary([*noisy(np.full(40, 100)), 50_000])

    assert all(90 < pages < 130 for pages in ahead(result) + ahead(result, "expected"))


def test_bursts_that_keep_coming_are_in_the_mean_but_not_the_median():
    bursts = np.random.default_rng(3).random(200) < 0.15
    result = summary(noisy(np.where(bursts, 1000, 100)))

    assert ahead(result)[3] < 130
    assert result["past_error"]["default"]["expected"] == pytest.approx(
        result["past_error"]["observed"], rel=0.2
    )


def test_a_lasting_change_of_level_is_followed():
    assert ahead(summary(noisy(np.repeat([100, 1000], [40, 14])))) == pytest.approx([1000] * 7, rel=0.2)


def test_a_weekly_season_is_used_and_keeps_its_place_across_missing_days():
    days = np.setdiff1d(np.arange(42), [17, 18, 19])
    result = summary(noisy(np.where(days % 7 > 4, 300, 1000)), days=days)

    assert result["uses_season"]
    assert ahead(result) == pytest.approx([1000] * 5 + [300] * 2, rel=0.2)


def test_a_trend_is_used():
    result = summary(noisy(100 * 1.04 ** np.arange(90), 0.03))

    assert result["uses_trend"]
    assert ahead(result) == pytest.approx(100 * 1.04 ** np.arange(90, 97), rel=0.15)


def test_noise_shows_no_trend_or_season_and_falls_in_the_interval_four_days_in_five():
    result = summary(noisy(np.full(1000, 300), 0.4))

    assert not result["uses_trend"] and not result["uses_season"]
    held = [row["low"] <= row["observed"] <= row["high"] for row in result["history"][14:]]
    assert np.mean(held) == pytest.approx(0.8, abs=0.04)


def test_the_interval_widens_for_a_site_that_wanders():
    result = summary(1000 * np.exp(np.random.default_rng(2).normal(0, 0.1, 100).cumsum()))

    widths = np.subtract(ahead(result, "high"), ahead(result, "low"))
    assert widths[6] > 1.5 * widths[0]


@pytest.mark.filterwarnings("error")
@given(
    st.dictionaries(st.integers(0, 400), st.integers(0, 10**12), min_size=2),
    st.sampled_from(["default", "published"]),
)
def test_any_history_gives_finite_ordered_figures(counts, method):
    result = summary([counts[day] for day in sorted(counts)], method, sorted(counts))

    json.dumps(result, allow_nan=False)
    for day in result["forecast"]:
        assert 0 <= day["low"] <= day["pages"] <= min(day["high"], day["expected"])


def test_on_real_sites_the_default_beats_the_published_method_and_its_interval_holds():
    scores = [
        summary(read_table(path)[0].pages)["past_error"] for path in shared_data("crawls").glob("*.csv")
    ]

    assert len(scores) == 9
    assert geometric_mean(each["default"]["mae"] / each["published"]["mae"] for each in scores) <= 0.70
    held = np.average(
        [each["default"]["interval_held"] for each in scores], weights=[each["days"] for each in scores]
    )
    assert 0.72 <= held <= 0.88
