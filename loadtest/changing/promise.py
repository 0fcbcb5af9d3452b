"""Holds out-of-date answers against the promise in docs/keeping.md."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .site import HOME, Cause, Change

_SECONDS = 5  # what "in seconds" is taken to mean


class OldAnswer(NamedTuple):
    time: float
    page: str
    missing: list[Change]

    @property
    def age(self) -> float:
        """For how long the origin has had something newer."""
        return self.time - min(change.time for change in self.missing)


def breaches(answers: Iterable[OldAnswer], ttl: float, fetch_time: float) -> Iterator[str]:
    first_late: dict[Change, float] = {}
    for time, page, missing in answers:
        for change in missing:
            if change.cause is Cause.EDIT:
                deadline = change.time + (_SECONDS if page == HOME else ttl)
            elif change.cause is Cause.DEPLOY:
                deadline = change.time + ttl + 2 * fetch_time
            elif time > change.time + ttl:
                deadline = first_late.setdefault(change, time) + fetch_time
            else:
                continue
            if time > deadline:
                yield (
                    f"{page} at {time:.1f} lacked a change ({change.cause.value})"
                    f" of {time - change.time:.1f} s before, {time - deadline:.1f} s past its bound"
                )
                break
