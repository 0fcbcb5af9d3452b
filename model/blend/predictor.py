"""One visitor's next page. examples.py looks up the same things for thousands of visitors at once."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from operator import mul

import numpy as np

from ..arrays import Array
from .evidence import Evidence, Trait, state_keys
from .weights import LOOK_BACK, REASONS, SEEN, SOURCES, Situation, Weights, features_of

_SOURCE_NUMBERS = np.arange(SEEN + 1)
_SEEN_SHARES = (1 / np.arange(1, LOOK_BACK)).astype(np.float32)


class Predictor:
    def __init__(self, evidence: Evidence, weights: Weights) -> None:
        self._evidence = evidence
        self._weights = weights
        self._sources = [(evidence.first_rows[source.table], int(source.context)) for source in SOURCES]
        self._regressions = [weights.leaving.tolist(), weights.elsewhere.tolist()]
        # Indexing a memoryview gives a plain number, several times sooner than indexing an array.
        self._starts = evidence.starts.data
        self._pages, self._shares = evidence.pages.data, evidence.shares.data
        self._keys = [keys.data for keys in (evidence.folder_keys, evidence.pair_keys, evidence.triple_keys)]

    def chances(self, recent: Sequence[int], length: int, folder_key: int) -> tuple[Array, Array, Array]:
        """The candidates, their probabilities, and each source's share for each of them.

        `recent` is the visit's last LOOK_BACK pages, the latest first, with -1 for an unknown one."""
        page, previous, before_that = (*recent[:3], -1, -1)[:3]
        folders, pairs, triples = self._keys
        folder = _place(folders, folder_key)
        pair = _place(pairs, state_keys(page, previous))
        triple = _place(triples, state_keys(page, previous, before_that))
        candidates, shares = self._proposals((page, previous, before_that, folder, pair, triple, 0), recent)
        if not len(candidates):
            return candidates, np.empty(0), shares

        evidence = self._evidence
        traits = evidence.traits[Trait.CLICKS_FROM :, page].tolist()
        returned = page >= 0 and page in recent[1:]
        circling = (len(recent) - len(set(recent)) - max(0, recent.count(-1) - 1)) / len(recent)
        at = Situation(
            folder, math.log(length), returned, circling, evidence.pair_leaving.item(pair), *traits
        )
        scores = self._weights.scores(shares, features_of(evidence, candidates, shares, at))
        odds = np.exp(scores - scores[scores.argmax()], dtype=float)
        terms = (1, *at.terms())
        staying, proposed = (_chance_against(sum(map(mul, weights, terms))) for weights in self._regressions)
        return candidates, odds * (staying * proposed / np.add.reduce(odds)), shares

    def reasons(self, shares: Array) -> list[str]:
        """The sources that did most for a candidate, given its column of shares."""
        parts = self._weights.mixture * shares
        return [REASONS[source] for source in np.argsort(-parts)[:2] if parts[source] > 0]

    def _proposals(self, contexts: tuple[int, ...], recent: Sequence[int]) -> tuple[Array, Array]:
        starts, all_pages, all_shares = self._starts, self._pages, self._shares
        page_rows, share_rows, lengths = [], [], []
        for first_row, context in self._sources:
            row = contexts[context]
            if row < 0:
                lengths.append(0)
                continue
            start, end = starts[first_row + row], starts[first_row + row + 1]
            page_rows.append(all_pages[start:end])
            share_rows.append(all_shares[start:end])
            lengths.append(end - start)
        # Oldest first, so that of a page seen twice the later sighting is what stays.
        earlier = np.array(recent[:0:-1], np.int32)
        lengths.append(len(earlier))
        pages = np.frombuffer(b"".join([*page_rows, earlier.data]), np.int32)
        values = np.frombuffer(
            b"".join([*share_rows, _SEEN_SHARES[: len(earlier)][::-1].tobytes()]), np.float32
        )

        ordered = pages.copy()
        ordered.sort()
        places = ordered.searchsorted(pages)
        shares = np.zeros((SEEN + 1, len(pages)), np.float32)
        shares[_SOURCE_NUMBERS.repeat(lengths), places] = values
        wanted = np.zeros(len(pages), bool)
        wanted[places] = (pages != recent[0]) & (pages >= 0)
        return ordered[wanted], shares.compress(wanted, axis=1)


def _place(keys: "memoryview[int]", key: int) -> int:
    if key < 0:
        return -1
    place = bisect_left(keys, key)
    return place if place < len(keys) and keys[place] == key else -1


def _chance_against(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(log_odds, 50)))
