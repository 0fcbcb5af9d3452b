"""The shared store: stored responses in Valkey, bounded in bytes."""

import re
from collections.abc import Callable
from hashlib import blake2b
from secrets import token_hex
from time import time
from typing import NamedTuple

from ...core.engine import Engine
from ...core.entry import Audience, Entry, audience_of
from ...core.policy import Terms, judge, largest_body
from ...core.purge import plain_spelling
from ...core.request import Key, Request
from ...core.response import Response
from .messages import Label
from .valkey import Valkey

_LONGEST_STALE = 3600
_LONGEST_KEPT = 7 * 86400
_FIELD_NAME = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_LINE_BREAK = re.compile(rb"[\r\n\0]")

# One hash holds a page for every host and variant, so that a purge of its URL can remove them all.
DISCARD = """
local sizes, ends = prefix .. 'sizes', prefix .. 'ends'
local function discard(page)
    redis.call('UNLINK', prefix .. 'page:' .. page)
    redis.call('ZREM', ends, page)
    local size = tonumber(redis.call('HGET', sizes, page))
    if size then
        redis.call('HDEL', sizes, page)
        redis.call('HINCRBY', sizes, 'total', -size)
    end
end
"""
_PUT = """
local page, variant, label, body, version, seconds, capacity = unpack(args)
local key, now = prefix .. 'page:' .. page, tonumber(redis.call('TIME')[1])
if redis.call('HLEN', key) > 128 then discard(page) end
redis.call('HSET', key, 'label:' .. variant, label, 'body:' .. variant, body, 'version', version)
local left = math.max(tonumber(seconds), redis.call('TTL', key))
redis.call('EXPIRE', key, left)
redis.call('ZADD', ends, now + left, page)
local size = 400
for _, field in ipairs(redis.call('HKEYS', key)) do size = size + 100 + redis.call('HSTRLEN', key, field) end
redis.call('HINCRBY', sizes, 'total', size - (tonumber(redis.call('HGET', sizes, page)) or 0))
redis.call('HSET', sizes, page, size)

for _, ended in ipairs(redis.call('ZRANGEBYSCORE', ends, 0, now - 1, 'LIMIT', 0, 4)) do discard(ended) end
while (tonumber(redis.call('HGET', sizes, 'total')) or 0) > tonumber(capacity) do
    local soonest = redis.call('ZRANGE', ends, 0, 0)[1]
    if soonest then discard(soonest) else redis.call('UNLINK', sizes) end
end
"""
_LOOK = """
local key, start = prefix .. 'page:' .. args[1], 'label:' .. args[2]
local found = {redis.call('HGET', key, 'version') or ''}
for _, field in ipairs(redis.call('HKEYS', key)) do
    if string.sub(field, 1, #start) == start then found[#found + 1] = redis.call('HGET', key, field) end
end
return found
"""


def digest(*parts: object) -> str:
    """The same in every process, unlike hash()."""
    return blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def page_name(plain_page: str) -> str:
    return digest(plain_page)


class Copy(NamedTuple):
    """A shared response whose body has not been fetched."""

    label: Label
    entry: Entry


class Look(NamedTuple):
    version: bytes  # changes whenever the page is put
    copies: list[Copy]  # newest first


class Shelf:
    """It hands out only the copies that `is_unpurged` passes."""

    def __init__(self, valkey: Valkey, engine: Engine, is_unpurged: Callable[[Copy], bool]) -> None:
        self.rules = ""  # what is stored under other rules may be private under ours, so it is kept apart
        self.refused = 0
        self._valkey = valkey
        self._engine = engine
        self._is_unpurged = is_unpurged
        self._put = valkey.script(DISCARD + _PUT)
        self._look = valkey.script(_LOOK)

    def label(self, entry: Entry, position: int) -> Label:
        response = entry.response()
        return Label.model_construct(
            body=token_hex(8),
            length=len(entry.original.content),
            epoch=self._valkey.epoch,
            position=position,
            key=entry.key,
            status=entry.status,
            phrase=response.phrase,
            fields=response.fields,
            born=entry.born + self._valkey.clock_ahead,
            origin_time=max(0.0, entry.origin_time),
            **entry.audience._asdict(),
        )

    async def put(self, label: Label, entry: Entry, rules: str) -> None:
        terms = entry.terms
        stale = min(_LONGEST_STALE, max(terms.while_revalidating, terms.if_down))
        seconds = int(min(_LONGEST_KEPT, entry.expires + stale - time())) + 1
        if seconds > 0:
            body = label.body.encode() + entry.original.content
            parts = _variant(rules, label), label.written(), body, label.body, seconds
            await self._put(name_of(label.key), *parts, self._engine.settings.fleet.max_size, size=len(body))

    async def look(self, request: Request) -> Look:
        version, *found = await self._look(name_of(request.key), digest(self.rules, request.key))
        labels = [label for label in map(Label.read, found) if label]
        copies = [Copy(label, entry) for label in labels if (entry := self._entry(label, b"", request))]
        self.refused += len(found) - len(copies)
        return Look(version, sorted(filter(self._is_unpurged, copies), key=lambda copy: -copy.label.born))

    def lease_for(self, request: Request, copies: list[Copy]) -> str:
        """The same for requests that expect one response, as far as the shared variants tell."""
        selector = request.select(copies[0].entry.vary) if copies else ()
        return digest(self.rules, request.subject, request.profile.partition, selector)

    async def take(self, copy: Copy, request: Request) -> Entry | None:
        """None if the response has been replaced, removed or purged since its label was read."""
        label = copy.label
        key = f"{self._valkey.prefix}page:{name_of(label.key)}"
        async with self._valkey.calling(label.length) as client:
            body = await client.hget(key, f"body:{_variant(self.rules, label)}") or b""
        content = body[len(label.body) :]
        if not body.startswith(label.body.encode()) or len(content) != label.length:
            return None
        return self._entry(label, content, request) if self._is_unpurged(copy) else None

    def _entry(self, label: Label, content: bytes, request: Request) -> Entry | None:
        """None unless this node would have stored the same response, for no wider an audience."""
        engine, now = self._engine, time()
        if label.key != request.key or label.length > largest_body(engine.settings.cache):
            return None
        texts = b"".join([label.phrase, *(value for _, value in label.fields)])
        if _LINE_BREAK.search(texts) or not all(_FIELD_NAME.fullmatch(name) for name, _ in label.fields):
            return None
        response = Response(label.status, label.fields, now, label.phrase)
        rule = engine.rules.of(request.profile.host, request.line.page)
        terms = judge(response, False, rule, engine.settings.cache, now, now)
        if not isinstance(terms, Terms):
            return None
        varies_by = audience_of(request, response, terms, True, False, label.variants).vary
        if not set(varies_by) <= set(label.vary) or terms.guessed != (label.accept is not None):
            return None
        terms = terms._replace(born=min(now, label.born - self._valkey.clock_ahead))
        return Entry(
            label.key, response, content, terms, _audience(label), engine.settings, label.origin_time
        )


def name_of(key: Key) -> str:
    return page_name(plain_spelling(key[1]))


def _audience(label: Label) -> Audience:
    return Audience(label.partition, label.variants, label.vary, label.selector, label.accept, label.address)


def _variant(rules: str, label: Label) -> str:
    return digest(rules, label.key) + digest(*_audience(label))
