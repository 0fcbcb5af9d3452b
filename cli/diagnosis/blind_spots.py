"""What doctor cannot see, and what that means under the settings in force."""

from ...config.settings import Cache
from ...proxy.core.request.forwarding import NOT_KNOWN_TO_READ
from .forwarding import ForwardedFor

_SCRIPTS = (
    "Cookies that scripts set, such as a consent banner's or a tag's, since doctor runs no script."
    " Try one with --cookie NAME=VALUE."
)
_ANY_COUNTS = (
    "Well-known ones are ignored, but any other sends its holder to the origin for every page, so one banner"
    " can switch the cache off. To prevent that, use --app or list the site's own in cache.session_cookies."
    " /stats names the cookies that cause the most passes."
)
_LISTED_COUNT = (
    "They cost no hits unless they match cache.session_cookies, and a shared page is fetched without them."
    " If the site's pages differ by one, list it there, or in cache.vary_cookies for a language or currency."
)
_OTHERS = [
    "What a visitor who has logged in gets, and whether the site's purges arrive.",
    "Pages that it did not fetch, and ones that differ by the hour, or by where a real address is.",
]


def blind_spots(cache: Cache, forwarding: ForwardedFor) -> list[str]:
    address = [NOT_KNOWN_TO_READ] if forwarding is ForwardedFor.UNKNOWN else []
    return [f"{_SCRIPTS} {_LISTED_COUNT if cache.session_cookies else _ANY_COUNTS}", *address, *_OTHERS]
