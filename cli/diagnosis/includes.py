"""Edge Side Includes, which a site set up for Varnish leaves for the cache to fill in."""

import re
from collections.abc import Iterator

from .findings import Finding, Level
from .site import Sample

_TAG = re.compile(rb"(?i)<esi:[a-z]+[\s/>]|<!--esi\s")
_ESI = Finding(
    "esi",
    Level.UNSAFE,
    "the page holds ESI tags, which forecache does not fill in, so visitors would miss those parts",
    "Turn off Edge Side Includes in the site or its cache plug-in, and have it send whole pages.",
)


def include_findings(sample: Sample) -> Iterator[Finding]:
    if _TAG.search(sample.html):
        yield _ESI
