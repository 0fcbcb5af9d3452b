"""What is known about one host: its pages, and where people go from each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..config.errors import UserError
from .arrays import Array
from .blend.evidence import Evidence, within
from .blend.layout import folder_key
from .blend.predictor import Predictor
from .blend.weights import LOOK_BACK, Weights
from .visits.sessions import LONGEST_HISTORY

if TYPE_CHECKING:
    from .published.engine import Choices, Engine

METHODS = ("default", "published")
_SLICE = 4096


class Prediction(NamedTuple):
    page: str
    probability: float


class Explained(NamedTuple):
    page: str
    probability: float
    why: str


class Totals(NamedTuple):
    page_views: int
    sessions: int
    # When the weights were last put to the test: how many steps there were, and the time of the last.
    fitted_steps: int
    fitted_until: float


@dataclass(frozen=True)
class Facts:
    """For each page, the most viewed lately coming first; then the commonest paths."""

    people: Array
    last_access: Array
    rate: Array
    linked: Array
    paths: Array  # rows of a count and three pages, the third -1 in a path of two

    def is_sound(self, pages: int) -> bool:
        kinds = zip((self.people, self.last_access, self.rate, self.linked), "iffb", strict=True)
        return (
            all(column.shape == (pages,) and column.dtype.kind == kind for column, kind in kinds)
            and within(self.rate, 0, 1e9)
            and _is_table(self.paths, 4)
            and within(self.paths[:, 1:], -1, pages - 1)
        )


@dataclass(frozen=True)
class Sample:
    """The latest visits and the links, from which the published method is built when first asked for."""

    steps: Array  # rows of whether a visit begins, the page, and the referrer or -1
    links: Array

    def is_sound(self, pages: int) -> bool:
        return (
            _is_table(self.steps, 3)
            and _is_table(self.links, 2)
            and within(self.steps[:1, 0], 1, 1)
            and within(self.steps[:, 1], 0, pages - 1)
            and within(self.steps[:, 2], -1, pages - 1)
            and within(self.links, 0, pages - 1)
        )


class Site:
    def __init__(
        self,
        pages: list[str],
        totals: Totals,
        facts: Facts,
        evidence: Evidence,
        weights: Weights,
        sample: Sample,
    ) -> None:
        self.pages = pages
        self.totals = totals
        self.facts = facts
        self.evidence = evidence
        self.weights = weights
        self.sample = sample
        self.published_choices: Choices | None = None
        self._published: Engine | None = None
        self._predictor = Predictor(evidence, weights)
        self._numbers: dict[str, int] = {}
        # In slices, so that a thread that is loading lets the serving one run.
        for start in range(0, len(pages), _SLICE):
            self._numbers.update(zip(pages[start : start + _SLICE], range(start, len(pages)), strict=False))

    def predict(self, history: Sequence[str], top: int = 5, method: str = "default") -> list[Prediction]:
        """The likeliest next pages after this visit so far, oldest page first.

        The default method's probabilities leave room for the chance that the visitor leaves."""
        if method != "default" or not history:
            return [Prediction(page, chance) for page, chance, _ in self.explain(history, top, method)]
        candidates, chances, _ = self._chances(history)
        best = (-chances).argsort(kind="stable")[:top]
        pages = map(self.pages.__getitem__, candidates[best].tolist())
        return list(map(Prediction, pages, chances[best].tolist()))

    def explain(self, history: Sequence[str], top: int = 5, method: str = "default") -> list[Explained]:
        if method not in METHODS:
            raise UserError(f"{method!r} is not a method of prediction. Choose {' or '.join(METHODS)}.")
        if not history:
            return []
        if method == "published":
            advice = self._published_engine().recommend(self._numbered(history), top)
            return [
                Explained(self.pages[each.page], each.probability, each.why(self.pages)) for each in advice
            ]
        candidates, chances, shares = self._chances(history)
        return [
            Explained(
                self.pages[candidates[n]], float(chances[n]), "; ".join(self._predictor.reasons(shares[:, n]))
            )
            for n in (-chances).argsort(kind="stable")[:top]
        ]

    def knows(self, page: str) -> bool:
        return page in self._numbers

    def people(self, page: str) -> int:
        """How many different people have opened it."""
        number = self._numbers.get(page)
        return 0 if number is None else self.facts.people.item(number)

    def last_access(self, page: str) -> float | None:
        return self.facts.last_access.item(self._numbers[page]) if self.people(page) else None

    def is_linked(self, page: str) -> bool:
        """Whether the site's files or a public page link to it. A referrer proves no such thing."""
        number = self._numbers.get(page)
        return number is not None and self.facts.linked.item(number)

    def popular(self, count: int) -> list[tuple[str, float]]:
        """Pages with their views a second, as of the last view learned from."""
        rates = self.facts.rate[:count].tolist()
        return [(page, rate) for page, rate in zip(self.pages, rates, strict=False) if rate > 0]

    def common_paths(self, count: int) -> list[tuple[tuple[str, ...], int]]:
        """Runs of two or three pages, with how often each was walked."""
        rows = self.facts.paths[:count].tolist()
        return [(tuple(self.pages[page] for page in path if page >= 0), walks) for walks, *path in rows]

    def _numbered(self, history: Sequence[str]) -> list[int]:
        """Without reloads, as in the visits learned from."""
        return [self._numbers.get(page, -1) for page, _ in groupby(list(history)[-LONGEST_HISTORY:])]

    def _chances(self, history: Sequence[str]) -> tuple[Array, Array, Array]:
        visit = self._numbered(history)
        return self._predictor.chances(visit[: -LOOK_BACK - 1 : -1], len(visit), folder_key(history[-1]))

    def _published_engine(self) -> "Engine":
        if self._published is None:
            # It needs scipy, which a server has no other use for.
            from .published.building import build_engine, visits_from

            visits = visits_from(self.sample.steps)
            self._published = build_engine(visits, self.pages, self.sample.links, self.published_choices)
            self.published_choices = self._published.choices
        return self._published


def _is_table(array: Array, columns: int) -> bool:
    return array.dtype == np.int32 and array.ndim == 2 and array.shape[1] == columns
