"""The visitors that doctor plays, and their requests as the proxy would read and forward them."""

from collections.abc import Sequence
from typing import NamedTuple

from ...config.settings import Settings
from ...proxy.core.fetch.fetch import Fetch, Kind
from ...proxy.core.request.framing import BadRequest
from ...proxy.core.request.header_policy import HeaderPolicy
from ...proxy.core.request.outsider import OUTSIDER
from ...proxy.core.request.reader import RequestReader
from ...proxy.core.request.request import Request

_CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0"
_BROWSER = {
    "User-Agent": f"Mozilla/5.0 (X11; Linux x86_64) {_CHROME} Safari/537.36 forecache-doctor",
    "Sec-CH-UA-Mobile": "?0",
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language": "en-US,en;q=0.9",
    "Accept-Encoding": "gzip",
}
_PHONE = {
    "User-Agent": f"Mozilla/5.0 (Linux; Android 10; K) {_CHROME} Mobile Safari/537.36 forecache-doctor",
    "Sec-CH-UA-Mobile": "?1",
}
_DEFAULTS = HeaderPolicy(Settings())


class Visitor(NamedTuple):
    """A desktop browser, but for these fields."""

    fields: tuple[tuple[str, str], ...] = ()
    client: str = OUTSIDER
    cookie: str = ""


DESKTOP = Visitor()
PHONE = Visitor(tuple(_PHONE.items()))
API_CLIENT = Visitor((("Accept", "application/json, application/activity+json, application/ld+json"),))
SCRIPT = Visitor((("HX-Request", "true"), ("X-Requested-With", "XMLHttpRequest")))
FOREIGNER = Visitor((("Accept-Language", "de,fr;q=0.9,es;q=0.8,pt;q=0.7,ru;q=0.6,ja;q=0.5,zh;q=0.4"),))
ABROAD = Visitor((("CF-IPCountry", "DE"), ("CloudFront-Viewer-Country", "DE")))
NEIGHBOUR = Visitor(client="198.51.100.7")  # TEST-NET-2, which belongs to nobody either


def together(visitors: Sequence[Visitor]) -> Visitor:
    """One visitor with the traits of them all."""
    return Visitor(
        tuple(field for visitor in visitors for field in visitor.fields),
        next((visitor.client for visitor in visitors if visitor.client != OUTSIDER), OUTSIDER),
        "; ".join(visitor.cookie for visitor in visitors if visitor.cookie),
    )


class Place(NamedTuple):
    scheme: str
    host: str

    @property
    def site(self) -> str:
        return f"{self.scheme}://{self.host}"

    def request(self, page: str, visitor: Visitor, headers: HeaderPolicy, now: float) -> Request:
        fields = {"Host": self.host, **_BROWSER, **dict(visitor.fields)}
        if visitor.cookie:
            fields["Cookie"] = visitor.cookie
        lines = [f"GET {page} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
        reader = RequestReader(headers, self.scheme, False, self.host)
        request = reader.read("\r\n".join(lines).encode(), visitor.client, now)
        assert request is not None
        return request

    def page_at(self, target: str) -> str:
        """The page under which the proxy would store this target. Raises ValueError."""
        try:
            return self.request(target, DESKTOP, _DEFAULTS, 0).line.page
        except BadRequest as error:
            raise ValueError(str(error)) from None


def origin_fetch(place: Place, page: str, visitor: Visitor, origin: str) -> Fetch:
    """What the proxy would send for a page that it may store, or pass on for a cookie's holder."""
    kind = Kind.PASS if visitor.cookie else Kind.SHARED
    return Fetch(kind, place.request(page, visitor, _DEFAULTS, 0), origin=origin)
