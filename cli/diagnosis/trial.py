"""Plays a recorded answer through the real engine, so that doctor has no cache rules of its own."""

from typing import Any, NamedTuple

from ...config.presets import with_preset
from ...config.settings import Settings
from ...proxy.core.cache.entry import Entry
from ...proxy.core.engine import Engine
from ...proxy.core.events import Complete, Head
from ...proxy.core.fetch.fetch import Fetch, Kind
from ...proxy.core.http.reasons import Reason
from ...proxy.core.http.reply import Reply
from .site import Sample
from .visitors import DESKTOP, Place, Visitor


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
        engine = Engine(self.settings)
        if engine.policy.paths.of(self.place.host, page).status_page:
            return Reason.STATUS_PAGE
        return self._launch(engine, page, DESKTOP, 0).reason

    def verdict(self, sample: Sample) -> Entry | Reason:
        """The entry from which later visitors would be answered, or why there would be none."""
        return self._play(Engine(self.settings), sample)

    def would_give(self, sample: Sample, visitor: Visitor) -> bool:
        """Whether that visitor, coming next, would get this answer from the store."""
        engine = Engine(self.settings)
        verdict = self._play(engine, sample)
        request = self.place.request(sample.page, visitor, engine.policy.headers, sample.answered)
        return engine.store.find(request) is verdict

    def kept_for(self, sample: Sample) -> float:
        """The longest that this page would be kept while it does not change, or 0."""
        engine = Engine(self.settings)
        self._play(engine, sample)
        # Only an outsider's copy is kept, which the engine now asks for.
        for fetch in [
            each for each in engine.commands if isinstance(each, Fetch) and each.kind is Kind.CHECK
        ]:
            _answer(engine, fetch, sample)
        return engine.keeping.figures()["seconds"].get(self.place.host, 0)

    def _launch(self, engine: Engine, page: str, visitor: Visitor, now: float) -> Fetch:
        engine.handle(self.place.request(page, visitor, engine.policy.headers, now), now)
        return next(command for command in engine.commands if isinstance(command, Fetch))

    def _play(self, engine: Engine, sample: Sample) -> Entry | Reason:
        fetch = self._launch(engine, sample.page, sample.visitor, sample.asked)
        reply = _answer(engine, fetch, sample)
        reason = (reply and reply.reason) or engine.hit_for_miss.why_unshareable(fetch.request.subject)
        return reason or engine.store.variants(fetch.request.key)[0]


def _answer(engine: Engine, fetch: Fetch, sample: Sample) -> Reply | None:
    reply, collect = engine.receive_head(Head(fetch, sample.response), sample.answered)
    if collect is not None:
        engine.receive(Complete(fetch, sample.content), sample.answered)
    return reply
