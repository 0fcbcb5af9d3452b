"""Plays people's views through every row at once, retraining on those already played."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ...config.errors import UserError
from ...config.settings import Cache, Rule, Settings, Training
from ...model.learning import learn
from ...model.trained import Model
from ...model.visits.views import View, Views
from ...model.visits.writes import Writes
from ..core.request.framing import BadRequest
from ..core.request.header_policy import HeaderPolicy
from ..core.request.profile import Key, Profile
from ..core.request.request import NO_REFERRER, Line, Request
from .keeping import WithKeeping
from .rows import Clairvoyant, Published, Revalidating, Warming
from .stage import Stage

UNSCORED_SHARE = 0.3
USUAL_FETCH_TIME = 0.2
STALE_WINDOW = 86400
USUAL_KEEP = 36000
# The server retrains on any news. Waiting for this much keeps a replay's time in proportion to its log.
LEAST_NEWS = 0.02

_BROWSER = b"Host: %b\r\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0\r\n"
_NAMELESS = "unnamed.invalid"


class Schedule:
    """When the server would retrain: soon after a cold start, then at pauses that double up to a limit."""

    def __init__(self, training: Training, start: float) -> None:
        self.runs = 0
        self._training = training
        self._last = start
        self._learned = 0

    def is_due(self, played: int, now: float) -> bool:
        wait = self._training.wait_after(self.runs)
        return now - self._last >= wait and played > self._learned * (1 + LEAST_NEWS)

    def ran(self, played: int, now: float) -> None:
        self.runs += 1
        self._last, self._learned = now, played


class FetchTimes:
    """The flag's, or else the latest that the log has given for the page, or else its mean so far."""

    def __init__(self, fixed: float | None) -> None:
        self._fixed = fixed
        self._latest: dict[Key, float] = {}
        self._mean = USUAL_FETCH_TIME
        self._timed = 0

    def __call__(self, key: Key) -> float:
        return self._fixed or self._latest.get(key, self._mean)

    @property
    def source(self) -> str:
        return "flag" if self._fixed else "log" if self._timed else "assumed"

    @property
    def usual(self) -> float:
        return self._fixed or self._mean

    def note(self, key: Key, seconds: float | None) -> None:
        if seconds and seconds > 0:
            self._latest[key] = seconds
            self._timed += 1
            self._mean += (seconds - self._mean) / self._timed


def replay(
    views: Views,
    ttl: int,
    settings: Settings,
    fetch_time: float | None = None,
    budgets: Sequence[float] = (),
    advance: Callable[[], None] = lambda: None,
    unscored_share: float = UNSCORED_SHARE,
    writes: Writes | None = None,
) -> dict[str, Any]:
    """Each row's figures, and forecache's for each of `budgets`. `advance` is called after each view."""
    if not len(views):
        raise UserError("The logs hold no page views by people, so there is nothing to replay.")
    times = FetchTimes(fetch_time)
    plain, fresh_for = row_settings(settings, 0), f"max-age={ttl}"
    keep, budget, writes = settings.cache.keep, settings.prefetch.budget, writes or Writes()

    def ours(budget: float, keep: float) -> Stage:
        if keep:
            return WithKeeping(row_settings(settings, budget, page_ttl=ttl, keep=keep), times)
        return Warming(row_settings(settings, budget), fresh_for, times)

    rows = {
        "plain": Stage(plain, fresh_for, times),
        "doubled_lifetime": Stage(plain, f"max-age={2 * ttl}", times),
        "long_lifetime": Stage(plain, f"max-age={max(ttl, int(keep or USUAL_KEEP))}", times),
        "stale_while_revalidate": Revalidating(
            plain, f"{fresh_for}, stale-while-revalidate={STALE_WINDOW}", times
        ),
        "published": Published(plain, fresh_for, times),
        "forecache": ours(budget, keep),
        **({} if keep else {"keeping": ours(budget, USUAL_KEEP)}),
        "clairvoyant": Clairvoyant(plain, fresh_for, times),
    }
    sweep = {each: ours(each, keep) for each in budgets}
    stages = [*rows.values(), *sweep.values()]
    trainings = play(views, writes, stages, plain, times, advance, int(unscored_share * len(views)))
    if not rows["plain"].score.page_views:
        raise UserError("The logs' later views all have a host or URL that the server would refuse.")
    keeping = rows.get("keeping", rows["forecache"])
    return {name: stage.figures() for name, stage in rows.items()} | {
        "budgets": [{"budget": budget, **stage.figures()} for budget, stage in sweep.items()],
        "ttl": ttl,
        "keep": keep,
        "writes": {"edits": keeping.engine.keeping.counts["edits"], "rule": writes.rule},
        "budget": budget,
        "fetch_time": {"seconds": round(times.usual, 3), "source": times.source},
        "views_read": len(views),
        "trainings": trainings,
    }


def row_settings(owners: Settings, budget: float, **cache: Any) -> Settings:
    prefetch = owners.prefetch.model_copy(update={"enabled": True, "budget": budget})
    rules = [*owners.cache.rules, Rule(path="/", public=True)]  # a page that the log shows was not refused
    return Settings(
        cache=Cache(rules=rules, idle_writes=owners.cache.idle_writes, **cache),
        prefetch=prefetch,
        training=owners.training,
    )


def play(
    views: Views,
    writes: Writes,
    stages: list[Stage],
    settings: Settings,
    times: FetchTimes,
    advance: Callable[[], None],
    first_scored: int,
) -> int:
    """Returns how often it retrained."""
    request_of = _requests(HeaderPolicy(settings))
    schedule = Schedule(settings.training, float(views.time[0]))
    model: Model | None = None
    keepers, unplayed = [stage for stage in stages if isinstance(stage, WithKeeping)], deque(writes)
    for played, view in enumerate(views):
        while unplayed and unplayed[0].time < view.time:
            write = unplayed.popleft()
            for stage in keepers:
                stage.run_until(write.time)
                stage.write(write, write.host or view.host or _NAMELESS)
        if schedule.is_due(played, view.time):
            model = learn(views[:played], model)
            schedule.ran(played, view.time)
        for stage in stages:
            stage.run_until(view.time)
            stage.engine.warmer.model = model
            if played == first_scored:
                stage.begin_scoring()
        if request := request_of(view):
            times.note(request.key, view.origin_time)
            for stage in stages:
                stage.view(request)
        advance()
    return schedule.runs


def _requests(headers: HeaderPolicy) -> Callable[[View], Request | None]:
    @lru_cache(maxsize=64)
    def profile(host: str) -> Profile:
        return Profile(_BROWSER % (host or _NAMELESS).encode(), "http", False, headers)

    def request_of(view: View) -> Request | None:
        """None for one that the server would refuse."""
        try:
            line = Line.for_page(view.page)
            return Request(line, profile(view.host), NO_REFERRER, str(view.visitor), view.time)
        except BadRequest:
            return None

    return request_of
