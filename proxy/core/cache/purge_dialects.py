"""What a purge request asks for, in the dialects of CMS plug-ins. In doubt, it asks for more."""

import re

from ....model.pages import PageOf
from ..http.fields import by_name
from ..http.response import TAG_HEADERS
from ..request.request import Request
from .purge import Purge
from .purge_patterns import start_of, tags_in

_TAG_METHODS = ("PURGEKEYS", "PURGETAGS")
_MAGENTO = "x-magento-tags-pattern"
_TAG_LISTS = ("surrogate-key", "cache-tag", "xkey", "xkey-purge", "xkey-softpurge")
_TAG_FIELDS = {*_TAG_LISTS, *map(bytes.decode, TAG_HEADERS), _MAGENTO, "apiplatform-ban-regex"}
_URL_PATTERNS = ("x-url", "x-purge-regex")
_SOFT = ("soft-purge", "fastly-soft-purge")
_UNDERSTOOD = {*_TAG_FIELDS, *_URL_PATTERNS, *_SOFT, "x-purge-method"}

# A field with such a name says what to purge, unless it is a password, a tracer's, or only narrows.
_SELECTS = re.compile(
    r"purge|invalidat|surrogate-key|xkey|\b(?:ban|tags?|regexp?|pattern|pool|clear|flush)\b"
)
_SELECTS_NOTHING = re.compile(
    r"(?:purge-key|token|secret|auth|password|host|sitename|content-type|datadog-tags)$"
)

_GLOB = re.compile(r"[^*|(\[\\+]*(?<!\.)\*")
_WILDCARD = re.compile(r"\*|[.\])]\+|\$$|\?vhp-regex$")
_NO_SITE = re.compile(r"[^.]*|[\d.]+|\[.*")  # localhost, a container's name, or an address


def purge_asked_by(request: Request, page_of: PageOf) -> Purge:
    """Raises ValueError, with the cause, for a request that cannot be carried out."""
    if request.profile.framing.body_length:
        raise ValueError("a purge's body is not read; name the pages in its URL or header fields")
    fields = _fields_of(request)
    soft = any(fields.get(name) in ("1", "true") for name in _SOFT)
    if any(
        _SELECTS.search(name) and not _SELECTS_NOTHING.search(name) for name in fields.keys() - _UNDERSTOOD
    ):
        return Purge("all", soft=soft)
    if given := {name: value for name, value in fields.items() if name in _TAG_FIELDS}:
        return _of_tags(request.line.method, given, soft or given.keys() == {"xkey-softpurge"})
    if request.line.method in _TAG_METHODS:
        raise ValueError(f"{request.line.method} needs tags, in xkey-purge or X-Cache-Tags")
    if _means_everything(request, fields):
        return Purge("all", soft=soft)
    if patterns := [fields[name] for name in _URL_PATTERNS if name in fields]:
        # Without ^ it may match in the middle of any URL. Its hosts are a pattern too, so all are taken.
        is_anchored = len(patterns) == 1 and patterns[0].startswith("^") and request.line.target == "/"
        return Purge.of_target(None, start_of(patterns[0][1:]) if is_anchored else "/", page_of, True, soft)
    start = _start_of_target(request, fields)
    return Purge.of_target(_site_of(request), start or request.line.target, page_of, bool(start), soft)


def _fields_of(request: Request) -> dict[str, str]:
    fields: dict[str, str] = {}
    for spelling, value in by_name(request.profile.onward.steady(shared=False)).items():
        name = spelling.decode().replace("_", "-")
        try:
            fields[name] = value.decode(errors="strict" if name in _UNDERSTOOD else "replace").strip()
        except UnicodeDecodeError:
            raise ValueError(f"{name} is not UTF-8") from None
    return fields


def _of_tags(method: str, given: dict[str, str], soft: bool) -> Purge:
    tags: list[str] = []
    for name, value in given.items():
        if not value.strip(",| \t"):
            continue
        is_list = (name in _TAG_LISTS or method in _TAG_METHODS) and value not in ("*", ".*")
        listed = [value] if is_list else tags_in(value, bare=name != _MAGENTO)
        if listed is None:
            return Purge("all", soft=soft)
        tags += listed
    purge = Purge.of_tags(" ".join(tags), soft)
    if not purge.value:
        raise ValueError(f"{' and '.join(given)} names no tag")
    return purge


def _means_everything(request: Request, fields: dict[str, str]) -> bool:
    target = request.line.target
    return (
        fields.get("x-purge-method", "").lower() not in ("", "default", "exact", "regex")
        # Plone's ids, which are not among the tags.
        or target.startswith("/@@purgebyid/")
        # Shopware clears its cache so. Those who mean the home page name the site.
        or (target == "/" and not _site_of(request) and fields.get("user-agent", "").startswith("GuzzleHttp"))
    )


def _start_of_target(request: Request, fields: dict[str, str]) -> str | None:
    """The prefix that the target stands for, or None if it is one URL."""
    target = request.line.target
    is_regex = fields.get("x-purge-method", "").lower() == "regex"
    if not is_regex and _GLOB.fullmatch(target):
        return target[:-1]
    if is_regex or request.line.method == "BAN" or _WILDCARD.search(target):
        return start_of(target.removesuffix("?vhp-regex"))
    return None


def _site_of(request: Request) -> str | None:
    """The host that is meant, on any port. None if the plug-in only named the cache that it called."""
    name = re.sub(r":\d+$", "", request.profile.host)
    return None if _NO_SITE.fullmatch(name) else name
