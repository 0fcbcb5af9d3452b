"""Content codings: which a visitor takes, and making each from the one the origin sent."""

import zlib
from collections.abc import Callable
from contextlib import suppress

import brotli

from .fields import weighted
from .memo import Memo

PLAIN, GZIP, BROTLI = b"", b"gzip", b"br"

# The codings that a visitor may take, best first. A profile holds an index into this.
CHOICES = ((PLAIN,), (GZIP, PLAIN), (BROTLI, PLAIN), (BROTLI, GZIP, PLAIN))

SMALLEST = 256
_PIECE = 32 * 1024
_TEXT_TYPES = frozenset(
    """
    application/javascript application/x-javascript application/json application/xml application/wasm
    font/ttf font/otf image/x-icon image/vnd.microsoft.icon
    """.split()
)


def _choice(accept_encoding: bytes) -> int:
    weights = weighted(accept_encoding)
    takes_gzip, takes_brotli = (weights.get(coding, weights.get(b"*", 0)) > 0 for coding in (GZIP, BROTLI))
    return takes_gzip + 2 * takes_brotli


CHOICE = Memo(_choice)


def compresses_well(media_type: str) -> bool:
    return (
        media_type.startswith("text/") or media_type.endswith(("+xml", "+json")) or media_type in _TEXT_TYPES
    )


def decode(content: bytes, coding: bytes, limit: int) -> bytes | None:
    """The plain body, or None if it is damaged, longer than `limit` or in a coding we do not read."""
    if coding == BROTLI:
        with suppress(brotli.error):
            plain = (brotli_reader := brotli.Decompressor()).process(content, output_buffer_limit=limit + 1)
            return plain if brotli_reader.is_finished() and len(plain) <= limit else None
    if coding != GZIP:
        return content if coding == PLAIN else None
    reader = zlib.decompressobj(wbits=31)
    try:
        plain = reader.decompress(content, limit + 1)
    except zlib.error:
        return None
    return plain if reader.eof and not reader.unused_data and len(plain) <= limit else None


def other_codings(plain: bytes, coding: bytes, rest: Callable[[], None]) -> dict[bytes, bytes]:
    """Every coding worth keeping besides the origin's. Slow, and releases the GIL: call it in a thread."""

    def fed(take: Callable[[bytes], bytes], finish: Callable[[], bytes]) -> bytes:
        pieces = []
        for start in range(0, len(plain), _PIECE):
            rest()
            pieces.append(take(plain[start : start + _PIECE]))
        return b"".join([*pieces, finish()])

    window = min(max(len(plain).bit_length(), 16), 22)  # a wider one only costs time and memory
    encoder = brotli.Compressor(quality=5, lgwin=window)
    made = {BROTLI: fed(encoder.process, encoder.finish)}
    if coding == PLAIN:
        deflater = zlib.compressobj(6, wbits=31)
        made[GZIP] = fed(deflater.compress, deflater.flush)
    made = {name: content for name, content in made.items() if len(content) < 0.9 * len(plain)}
    return made if coding == PLAIN else made | {PLAIN: plain}
