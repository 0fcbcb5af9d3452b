"""What the names of headers and cookies mean under the owner's settings."""

from enum import Enum, auto

from ....config.settings import Settings
from ....model.pages import page_namer
from ..http.fields import HOP_BY_HOP
from ..http.memo import Memo
from .cookies import CookiePolicy
from .forwarding import ADDRESS_HEADERS, Networks, describes_place
from .identity import SIGNATURE_HEADERS, identity_matcher
from .origin_cookies import OriginCookies

_OVERRIDES = frozenset(
    b"x-original-url x-original-uri x-rewrite-url x-override-url x-http-method-override x-http-method"
    b" x-method-override x-middleware-prefetch x-middleware-subrequest x-invoke-path".split()
)


class Role(Enum):
    HOP = auto()  # ends here, or is written anew for the origin
    ADDRESS = auto()
    PLACE = auto()
    OVERRIDE = auto()
    IDENTITY = auto()
    FORWARDED_IDENTITY = auto()
    SIGNATURE = auto()  # names someone, unless it is a bot's


class HeaderPolicy:
    def __init__(self, settings: Settings, origin_cookies: OriginCookies | None = None) -> None:
        self.cache = settings.cache
        self.proxies = Networks(settings.trusted_proxies)
        self.cookies = CookiePolicy(settings.cache, origin_cookies or OriginCookies())
        self._is_identity_header = identity_matcher(settings.cache.identity_headers)
        self.page_of = page_namer(settings.cache.tracking_parameters)
        self.untrusted_relay: str | None = None  # the latest peer whose forwarding headers were ignored
        self.roles = Memo(self._role)

    def names_someone(self, name: bytes) -> bool:
        return self.roles[name] in (Role.IDENTITY, Role.FORWARDED_IDENTITY)

    def _role(self, spelling: bytes) -> Role | None:
        # To CGI and WSGI, X_Real_IP and X-Real-IP are one header.
        name = spelling.replace(b"_", b"-")
        if name in HOP_BY_HOP or name in (b"host", b"expect", b"proxy", b"http2-settings"):
            return Role.HOP
        if name in ADDRESS_HEADERS:
            return Role.ADDRESS
        if self._is_identity_header(name):
            return Role.FORWARDED_IDENTITY if describes_place(name) else Role.IDENTITY
        if describes_place(name):
            return Role.PLACE
        if name in SIGNATURE_HEADERS:
            return Role.SIGNATURE
        return Role.OVERRIDE if name in _OVERRIDES else None
