"""Where a page's records are in Valkey, and how they are removed."""

from hashlib import blake2b

from ...core.cache.purge import plain_spelling
from ...core.request.profile import Key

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


def digest(*parts: object) -> str:
    """The same in every process, unlike hash()."""
    return blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def page_name(plain_page: str) -> str:
    return digest(plain_page)


def name_of(key: Key) -> str:
    return page_name(plain_spelling(key.page))
