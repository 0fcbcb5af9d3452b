"""Plays a recorded answer through the real engine, so that doctor has no cache rules of its own."""

from typing import Any, NamedTuple

from ...config.presets import with_preset
from ...config.settings import Settings
from ...proxy.core.commands import Fetch
from ...proxy.core.engine import Engine
from ...proxy.core.entry import Entry
from ...proxy.core.flight import Flight
from ...proxy.core.policy import largest_body
from ...proxy.core.reasons import Reason
from .site import Sample
from .visitors import Place, Visitor


class Trial(NamedTuple):
    place: Place
    settings: Settings

    def with_cache(self, **changes: Any) -> "Trial":
        cache = self.settings.cache.model_copy(update=changes)
        return self._replace(settings=self.settings.model_copy(update={"cache": cache}))

    def with_app(self, app: str) -> "Trial":
        return self._replace(settings=with_preset(self.settings.model_copy(update={"app": app})))

    def why_passed(self, page: str) -> Reason | None:
        """Why the store would not be used for this page, whatever the site answers."""
        return self._launch(Engine(self.settings), page, Visitor.DESKTOP, 0).reason

    def verdict(self, sample: Sample) -> Entry | Reason:
        """The entry from which later visitors would be answered, or why there would be none."""
        return self._play(Engine(self.settings), sample)

    def would_give(self, sample: Sample, visitor: Visitor) -> bool:
        """Whether that visitor, coming next, would get this answer from the store."""
        engine = Engine(self.settings)
        verdict = self._play(engine, sample)
        request = self.place.request(sample.page, visitor, engine.vocabulary, sample.answered)
        return engine.store.find(request) is verdict

    def _launch(self, engine: Engine, page: str, visitor: Visitor, now: float) -> Flight:
        engine.handle(self.place.request(page, visitor, engine.vocabulary, now), now)
        return next(command.flight for command in engine.commands if isinstance(command, Fetch))

    def _play(self, engine: Engine, sample: Sample) -> Entry | Reason:
        flight, now = self._launch(engine, sample.page, sample.visitor, sample.asked), sample.answered
        engine.landings.responded(flight, sample.response, now)
        if flight.terms and len(sample.content) > largest_body(self.settings.cache):
            return Reason.TOO_LARGE
        entry = engine.landings.finished(flight, sample.content, now) if flight.terms else None
        if entry is None:
            assert flight.reason
            return flight.reason
        return engine.memory.why_unshareable(flight.request.subject) or entry
