"""One page's answers to several visitors, held against each other by the proxy's own comparison."""

from collections.abc import Iterator, Sequence

from ...proxy.core.evidence import comparison
from .site import Sample, Site
from .visitors import DESKTOP, Visitor, together

_ROUNDS = 3  # answers on each side before a difference is believed


def difference(
    these: Sequence[Sample], those: Sequence[Sample], volatile: Sequence[str] = ()
) -> comparison.Difference:
    def decoded(samples: Sequence[Sample]) -> list[comparison.Sample]:
        return [comparison.Sample.of(each.response, each.html)._replace(coding=b"") for each in samples]

    largest = max(len(each.html) for each in (*these, *those))
    found = comparison.compare(decoded(these), decoded(those), largest, volatile)
    assert found is not None
    return found


class Answers:
    """Its methods raise Unanswered."""

    def __init__(self, site: Site, first: Sample) -> None:
        self.first = first
        self.usual = [first]  # the desktop's
        self._site = site

    def ask_again(self) -> Sample:
        """A passing fault is left out, since it would make the whole page look like noise."""
        sample = self._site.fetch(self.first.page, DESKTOP)
        if not _is_fault(sample):
            self.usual.append(sample)
        return sample

    def forms(self, visitors: Sequence[Visitor]) -> Iterator[tuple[Visitor, Sample | None]]:
        """Each visitor with the other page that they get, or None for the usual one. One who met a fault is
        left out. Most pages are the same for all, which a single request with all their traits shows."""
        if len(visitors) > 1:
            sample = self._site.fetch(self.first.page, together(visitors))
            if not difference(self.usual, [sample]).real:
                yield from ((visitor, None) for visitor in visitors)
                return
        for visitor in visitors:
            yield from self._form(visitor)

    def _form(self, visitor: Visitor) -> Iterator[tuple[Visitor, Sample | None]]:
        """Asking in turn makes noise of a clock or an edit."""
        others: list[Sample] = []
        while len(others) < _ROUNDS:
            if others and _is_fault(self.ask_again()):
                return
            others.append(self._site.fetch(self.first.page, visitor))
            if _is_fault(others[-1]):
                return
            if not difference(self.usual, others).real:
                yield visitor, None
                return
        yield visitor, others[0]


def _is_fault(sample: Sample) -> bool:
    return sample.status == 429 or sample.status >= 500
