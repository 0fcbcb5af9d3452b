"""Whether a user agent is a person's browser. The live proxy and the trainer share this rule."""

import re
from functools import lru_cache

from ..crawlers.identify import LONGEST_AGENT, crawler_of

_BROWSERS = ("Mozilla/", "Opera", "Lynx/", "Links ", "ELinks", "w3m/", "UCWEB/", "Dillo/")
# Tools that begin as a browser does and own up later; mail clients and scanners open links unasked.
# An @ must begin a mail domain, since Ecosia's browser puts one before its version.
_TOOL = re.compile(
    r"https?://|@[\w.-]+\.[a-z]{2}|slurp|script|headless|phantomjs|lighthouse|preview|scanner|monitor|powershell"
    r"|ms-office|msoffice|safelinks|proofpoint|mimecast|barracuda|imageproxy|forecache"
)


def looks_like_person(agent: str) -> bool:
    return _judge(agent[:LONGEST_AGENT])


@lru_cache(maxsize=4096)
def _judge(agent: str) -> bool:
    return agent.startswith(_BROWSERS) and not _TOOL.search(agent.lower()) and crawler_of(agent) is None
