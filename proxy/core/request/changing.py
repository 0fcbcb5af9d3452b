"""The header fields whose values change from one request of a browser to the next.

They are cut out of a head, leaving their names. What remains recurs, and is read only once.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter

CONDITIONS = (b"if-none-match", b"if-modified-since", b"range", b"if-range")
CHANGING = (
    *CONDITIONS,
    *b"referer cookie x-forwarded-for x-real-ip true-client-ip cf-connecting-ip remote-host".split(),
    *b"cf-ray traceparent x-request-id x-amzn-trace-id x-varnish x-turbo-request-id".split(),
)

Values = Sequence[bytes]
Pick = Callable[[Values], bytes]

# A value is taken only as far as it is legal. The rest stays in the head, for llhttp to refuse.
cut = re.compile(
    rb"(\r\n(?=[%b])(?i:%b):)[ \t]*+([\t -~\x80-\xff]*+)"
    % (bytes({letter for name in CHANGING for letter in name[:1] + name[:1].upper()}), b"|".join(CHANGING))
).split


@lru_cache(256)
def picker(names: tuple[bytes, ...], name: bytes) -> Pick | None:
    """How to get one field from values that have these names. None if it is absent."""
    places = [place for place, each in enumerate(names) if each == name]
    if len(places) < 2:
        return itemgetter(*places) if places else None
    separator, all_of = b"; " if name == b"cookie" else b", ", itemgetter(*places)
    return lambda values: separator.join(all_of(values))
