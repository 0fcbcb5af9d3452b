"""What a purge covers."""

import re
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Literal
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

from ...model.pages import page_of
from .paths import same_host
from .request import Key, Request
from .response import TAG_HEADERS, Response

Scope = Literal["url", "prefix", "tag", "all"]

PURGE_METHODS = ("PURGE", "BAN")

_TAG_REQUEST_HEADERS = (*TAG_HEADERS, b"xkey-purge")
_LONGEST_SPELLING = 2048


def plain_spelling(page: str) -> str:
    """One spelling for raw letters and for escapes in either case."""
    page = unquote(page, errors="backslashreplace") if "%" in page else page
    if len(page) <= _LONGEST_SPELLING:
        return page
    # Anyone can POST to a long URL, and a fleet keeps its purges.
    return page[:_LONGEST_SPELLING] + blake2b(ascii(page).encode(), digest_size=16).hexdigest()


def _target_of(url: SplitResult) -> str:
    return (url.path or "/") + (f"?{url.query}" if url.query else "")


@dataclass(eq=False)
class Purge:
    """Covers both schemes and every variant. A soft purge leaves the copies, stale."""

    scope: Scope
    value: str = ""  # a page or its beginning in plain spelling, or tags between spaces
    host: str | None = None  # None for every host
    soft: bool = False
    count: int = field(default=0, init=False)  # stored responses it has met so far

    def __post_init__(self) -> None:
        self._tags = [b" %b " % tag for tag in self.value.encode().split()] if self.scope == "tag" else []

    @classmethod
    def of_url(cls, url: str, prefix: bool = False, soft: bool = False) -> "Purge":
        """`url` is a whole URL, or a path for every host. Raises ValueError."""
        host = None
        if not url.startswith("/"):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError(f"{url!r} is neither a path nor an http or https URL")
            host = parts.netloc.rpartition("@")[2].encode("idna").decode().lower()
            url = _target_of(parts)
        return cls.of_page(host, url.partition("#")[0], prefix, soft)

    @classmethod
    def of_page(cls, host: str | None, page: str, prefix: bool = False, soft: bool = False) -> "Purge":
        host = host and re.sub(r":(80|443)$", "", host)
        page = plain_spelling(page_of(page))
        return cls("prefix", page[:_LONGEST_SPELLING], host, soft) if prefix else cls("url", page, host, soft)

    @classmethod
    def of_tags(cls, tags: str, soft: bool = False) -> "Purge":
        return cls("tag", " ".join(tags.replace(",", " ").split()), None, soft)

    @classmethod
    def of_request(cls, request: Request) -> "Purge":
        """What a PURGE request asks for, in the dialects of CMS plug-ins. Raises ValueError."""
        profile, target = request.profile, request.line.target
        soft = (profile.get(b"soft-purge") or profile.get(b"fastly-soft-purge")) in (b"1", b"true")
        if tags := b" ".join(filter(None, map(profile.get, _TAG_REQUEST_HEADERS))):
            return cls.of_tags(tags.decode(), soft)
        if (profile.get(b"x-purge-method") or b"").lower() == b"regex":
            # The whole site is /.* or /?vhp-regex. Anything fancier purges from its first wildcard on.
            start = re.split(r"\.[*+]|[*(\[|$]|\?vhp-regex", target.replace("\\", ""))[0]
            return cls.of_page(profile.host, start, True, soft)
        return cls.of_page(profile.host, target.removesuffix("*"), target.endswith("*"), soft)

    @classmethod
    def after_write(cls, request: Request, response: Response | None) -> list["Purge"]:
        """RFC 9111 §4.4."""
        host, pages = request.profile.host, {request.line.page}
        values = response.values if response else {}
        for name in values.keys() & (b"location", b"content-location"):
            try:
                url = urlsplit(urljoin(request.profile.site + request.line.target, values[name].decode()))
            except ValueError:
                continue
            if url.netloc.lower() == host:
                pages.add(_target_of(url))
        return [cls.of_page(host, page) for page in pages]

    def covers(self, key: Key, tags: bytes = b"") -> bool:
        if self.scope == "tag":
            return bool(tags) and any(tag in tags for tag in self._tags)
        if self.host is not None and not same_host(self.host, key[0].partition("://")[2]):
            return False
        if self.scope == "all":
            return True
        page = plain_spelling(key[1])
        return page == self.value if self.scope == "url" else page.startswith(self.value)
