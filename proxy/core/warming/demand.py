"""How many views of a page to expect in the time that a new copy would stay fresh.

Views have three sources: the next clicks of visitors who are here, more views of what was lately
viewed, and the page's usual share of however busy the site is. The last two fade at several speeds,
from seconds to days. Each view is credited to the sources that expected it (online expectation-
maximisation of a Hawkes process), so every site finds its own mixture."""

from array import array
from collections.abc import Sequence
from itertools import takewhile
from math import exp, expm1
from operator import mul
from typing import TypeVar

from .pauses import Pauses
from .visitors import Visit

_SPANS = tuple(2.0 * 6**step for step in range(8))
_NO_VIEWS = (0.0,) * len(_SPANS)
_MEMORY = 4000  # views after which a share, or a source's credit, has faded to 1/e
_GUESS_WEIGHT = 30  # views that the first weights, and the model's shares, count for
_FADING = 1 - 1 / _MEMORY


class Trace:
    """Past views, counted once for each span with a weight that fades over it."""

    __slots__ = ("_counts", "_time")

    def __init__(self) -> None:
        self._counts: Sequence[float] = _NO_VIEWS
        self._time = 0.0

    def at(self, now: float) -> Sequence[float]:
        age = now - self._time
        if age <= 0 or self._counts is _NO_VIEWS:
            return self._counts
        return [count * exp(-age / span) for count, span in zip(self._counts, _SPANS, strict=True)]

    def add(self, now: float) -> None:
        self._counts = array("d", [count + 1 for count in self.at(now)])
        self._time = max(now, self._time)


class Interest:
    """What is known of the demand for one page."""

    __slots__ = ("clicks", "counted_at", "trace", "trained_share", "views")

    def __init__(self) -> None:
        self.clicks: dict[Visit, float] = {}  # the chance that each visitor's next click comes here
        self.trace = Trace()
        self.views = self.trained_share = 0.0
        self.counted_at = 0


_Page = TypeVar("_Page", bound=Interest)


class Demand:
    """The demand on one site."""

    def __init__(self) -> None:
        self.pauses = Pauses()
        self._trace = Trace()
        self.views = 0
        self._counted = 0.0  # the same, fading
        self._general_views = 0.0  # of those, the ones credited to the site at large
        # The views that each view goes on to bring, by span: of the same page, and of the site at large.
        self._own = [0.1 / len(_SPANS)] * len(_SPANS)
        self._general = [0.6 / len(_SPANS)] * len(_SPANS)
        self._latest_outlook = 0.0, 0.0, self._own, 0.0

    def on_view(self, target: Interest, now: float, lifetime: float) -> None:
        share = self.share(target)
        own = [w * n / span for w, n, span in zip(self._own, target.trace.at(now), _SPANS, strict=True)]
        general = [
            w * n * share / span
            for w, n, span in zip(self._general, self._trace.at(now), _SPANS, strict=True)
        ]
        clicks = sum(
            self._click_rate(visit, chance, now, lifetime) for visit, chance in target.clicks.items()
        )
        total = clicks + sum(own) + sum(general)
        self._counted = self._counted * _FADING + 1
        if total > 0:
            step = 1 / (self._counted + _GUESS_WEIGHT)
            self._own = _credited(self._own, own, total, step)
            self._general = _credited(self._general, general, total, step)
        credit = sum(general) / total if total and share else 1
        self._general_views = self._general_views * _FADING + credit
        target.views = self._faded(target) + credit
        self.views += 1
        target.counted_at = self.views
        target.trace.add(now)
        self._trace.add(now)
        self._latest_outlook = 0.0, 0.0, self._own, 0.0

    def share(self, target: Interest) -> float:
        """This page's share of the views that no click or recent view foretells."""
        guessed = _GUESS_WEIGHT * target.trained_share
        return (self._faded(target) + guessed) / (self._general_views + _GUESS_WEIGHT)

    def chance(self, target: Interest, now: float, lifetime: float) -> float:
        """The chance that a fetch now spares someone a wait.

        For steady arrivals it is x / (1 + x), x being the views in a lifetime: a plain cache would
        have made only the first of them wait."""
        own, general = self._outlook(now, lifetime)
        unwanted = 1 / (1 + sum(map(mul, own, target.trace.at(now))) + self.share(target) * general)
        for visit, chance in target.clicks.items():
            if now > visit.judged_until or not 0.8 < visit.judged_for / lifetime < 1.25:
                visit.clicking = self._clicks_within(visit, now, lifetime, lifetime)
                visit.judged_until, visit.judged_for = now + (now - visit.time) / 8, lifetime
            unwanted *= 1 - chance * visit.clicking
        return 1 - unwanted

    def worth_a_look(self, ranked: list[_Page], least: float, now: float, lifetime: float) -> list[_Page]:
        """Those whose usual share alone would bring `least` views in a lifetime."""
        _, general = self._outlook(now, lifetime)
        return list(takewhile(lambda target: self.share(target) * general >= least, ranked))

    def _outlook(self, now: float, lifetime: float) -> tuple[list[float], float]:
        """The views to come for each one in a page's trace, and those to come for the whole site."""
        made_at, made_for, own, general = self._latest_outlook
        if now != made_at or not 0.95 < made_for / lifetime < 1.05:
            within = [-expm1(-lifetime / span) for span in _SPANS]
            own = list(map(mul, self._own, within))
            general = sum(map(mul, map(mul, self._general, within), self._trace.at(now)))
            self._latest_outlook = now, lifetime, own, general
        return own, general

    def _clicks_within(self, visit: Visit, now: float, seconds: float, lifetime: float) -> float:
        """What is left of a prediction's chance, given that its visitor has not clicked yet."""
        waited = now - visit.time
        later = self.pauses.longer_than(waited, lifetime)
        soon = later - self.pauses.longer_than(waited + seconds, lifetime)
        return soon / max(1 - visit.staying * (1 - later), 1e-9)

    def _click_rate(self, visit: Visit, chance: float, now: float, lifetime: float) -> float:
        moment = max(now - visit.time, 0.001) / 8
        return chance * self._clicks_within(visit, now, moment, lifetime) / moment

    def _faded(self, target: Interest) -> float:
        return target.views * _FADING ** (self.views - target.counted_at)


def _credited(weights: list[float], rates: list[float], total: float, step: float) -> list[float]:
    """No weight falls to nothing, since it could never rise again."""
    return [max(w + step * (rate / total - w), 1e-4) for w, rate in zip(weights, rates, strict=True)]
