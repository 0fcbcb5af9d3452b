"""Shares the names of the cookies that the origin sets, so that a login on one node counts on all."""

from time import monotonic

from ...core.engine import Engine
from ...core.request.origin_cookies import Gap
from .valkey import Valkey

_READ_EVERY = 0.5

# The arguments are how many names to remove, those names, and the names to add.
_MERGE = """
local key, removed = prefix .. 'cookie-names', tonumber(args[1])
for i = 2, #args do redis.call(i <= removed + 1 and 'SREM' or 'SADD', key, args[i]) end
redis.call('EXPIRE', key, 86400)
return redis.call('SMEMBERS', key)
"""


class CookieSync:
    """A new name is told at once. The whole set is also read often, for a node that missed the telling."""

    def __init__(self, valkey: Valkey, engine: Engine) -> None:
        self._valkey = valkey
        self._engine = engine
        self._merge = valkey.script(_MERGE)
        self._shared: frozenset[bytes] = frozenset()
        self._listed: frozenset[bytes] = frozenset()  # shared, but since listed in the settings
        self._next_read = 0.0
        self.cut_off()

    def cut_off(self) -> None:
        self._engine.policy.headers.cookies.mark(Gap.CUT_OFF)
        self._next_read = 0.0

    def hear(self, names: bytes | None) -> None:
        self._engine.policy.headers.cookies.learn((names or b"").split(b";"))

    async def exchange(self) -> None:
        """Raises Alone."""
        table = self._engine.origin_cookies
        news = table.names - self._shared
        if not news and monotonic() < self._next_read:
            return
        self._shared = frozenset(await self._merge(len(self._listed), *self._listed, *news))
        policy = self._engine.policy.headers.cookies
        policy.learn(self._shared)
        policy.mark(Gap.CUT_OFF, not self._valkey.joined)
        self._listed = frozenset() if Gap.FULL in table.gaps else self._shared - table.names
        self._next_read = monotonic() + _READ_EVERY
        if news:
            await self._valkey.tell("cookies", b";".join(news))
