"""Whether a page with status 200 is only what a crashed script left behind."""

import re
from codecs import BOM_UTF8

from ..http.codings import decode
from .comparison import Sample

_LONGEST_READ = 1 << 20
_TAIL = 4096
_PHP_FAULT = re.compile(
    rb"(?:<b>|\n)(?:Fatal|Parse) error(?:</b>)?: .* on line (?:<b>)?\d+(?:</b><br />)?\s*\Z", re.DOTALL
)


def is_faulty(sample: Sample, earlier: Sample | None) -> bool:
    """It is blank, or ends in PHP's last words, or stops short of the end tag that the `earlier` copy had."""
    tail = _tail(sample)
    if tail is None or b"</html>" in tail.lower():
        return False
    had_an_end = earlier is not None and b"</html>" in (_tail(earlier) or b"").lower()
    return not tail or had_an_end or _PHP_FAULT.search(b"\n" + tail) is not None


def _tail(sample: Sample) -> bytes | None:
    plain = decode(sample.content, sample.coding, _LONGEST_READ) if sample.content else b""
    return None if plain is None else plain.removeprefix(BOM_UTF8).rstrip()[-_TAIL:]
