"""From the bytes of a request's head to a Request."""

import httptools

from .profile import BadRequest, Profile, Vocabulary
from .request import NO_REFERRER, Line, Referrer, Request

_REMEMBERED = 16384
_LONGEST_PART = 2048
_MOST_BYTES = 12 << 20
_MOST_FIELDS = 256


class RequestReader:
    """Reads for all connections with one scheme and one degree of trust.

    Many visitors ask for one URL, and one browser sends the same fields on every click but for Referer.
    So the three parts of each head that llhttp has accepted are remembered, and a head made of known
    parts needs no second reading.
    """

    def __init__(self, vocabulary: Vocabulary, scheme: str, trusted: bool, default_host: str) -> None:
        self._vocabulary = vocabulary
        self._scheme = scheme
        self._trusted = trusted
        self._default_host = default_host.encode()
        self._lines: dict[bytes, Line] = {}
        self._profiles: dict[bytes, Profile] = {}
        self._referrers: dict[bytes, Referrer] = {}
        self._bytes = 0

    def read(self, data: bytes, peer: str, now: float, whole: bool = True) -> Request | None:
        """The request in `data`, which is one head. Raises BadRequest.

        With `whole` false, `data` may be any bytes, and the result is None unless they are a known head.
        """
        raw_line, _, block = data.partition(b"\r\n")
        before, refers, rest = block.partition(b"\r\nReferer: ")
        if refers:
            raw_referrer, end, after = rest.partition(b"\r\n")
            block = before + end + after
            referrer = self._referrers.get(raw_referrer)
        else:
            raw_referrer, referrer = None, NO_REFERRER
        line = self._lines.get(raw_line)
        profile = self._profiles.get(block)
        if line is None or profile is None or referrer is None:
            if not whole:
                return None
            line, profile, referrer = self._read_anew(data, raw_line, block, raw_referrer)
            if profile.relayed and not self._trusted:
                self._vocabulary.untrusted_relay = peer
        return Request(line, profile, referrer, profile.client or peer, now)

    def _read_anew(
        self, head: bytes, raw_line: bytes, block: bytes, raw_referrer: bytes | None
    ) -> tuple[Line, Profile, Referrer]:
        line = self._lines.get(raw_line) or Line(raw_line)
        _check(line, head[len(raw_line) :])
        usual = True
        lowered = b"\r\n" + block.lower()
        if raw_referrer is None and (start := lowered.find(b"\r\nreferer:")) >= 0:
            # Spelt in lower case, as HTTP/2 terminators do.
            end = block.index(b"\r\n", start)
            raw_referrer, block = block[start + 8 : end].strip(), block[:start] + block[end + 2 :]
        hosts = lowered.count(b"\r\nhost:")
        if hosts > 1 or (not hosts and line.http11):
            raise BadRequest(400, "the request needs one valid Host")
        if line.authority or not hosts:
            # RFC 9112 §3.2.2: the host in an absolute target outranks the Host field.
            others = [f for f in block.splitlines(True) if not f.lower().startswith(b"host:")]
            block = b"Host: %b\r\n%b" % (line.authority or self._default_host, b"".join(others))
            usual = False

        profile = self._profiles.get(block) or Profile(block, self._scheme, self._trusted, self._vocabulary)
        if b"\r\ntransfer-encoding:" in lowered and not line.http11:
            raise BadRequest(400, "HTTP/1.0 has no Transfer-Encoding")
        referrer = NO_REFERRER
        if raw_referrer is not None:
            referrer = self._referrers.get(raw_referrer) or Referrer(raw_referrer)
        if usual and not profile.body_length:
            self._remember(self._lines, raw_line, line)
            self._remember(self._referrers, raw_referrer or b"", referrer)
            if not profile.conditions:
                self._remember(self._profiles, block, profile)
        return line, profile, referrer

    def _remember(self, table: dict, raw: bytes, part: object) -> None:
        if raw in table or len(raw) > _LONGEST_PART:
            return
        if len(table) >= _REMEMBERED:
            table.clear()
        self._bytes += len(raw)
        if self._bytes > _MOST_BYTES:
            self._bytes = 0
            for each in (self._lines, self._profiles, self._referrers):
                each.clear()
        table[raw] = part


def _check(line: Line, rest: bytes) -> None:
    """Has llhttp judge the method and the fields. Line has judged the target, more leniently."""
    if rest.count(b"\n") > _MOST_FIELDS:
        raise BadRequest(431, f"the request has more than {_MOST_FIELDS} header fields")
    if b"\n " in rest or b"\n\t" in rest:
        raise BadRequest(400, "a header field is folded over two lines")
    try:
        httptools.HttpRequestParser(None).feed_data(b"%b / HTTP/1.1%b" % (line.method.encode(), rest))
    except httptools.HttpParserUpgrade:
        pass
    except httptools.HttpParserInvalidMethodError:
        raise BadRequest(501, "the method is not supported") from None
    except httptools.HttpParserError as error:
        raise BadRequest(400, f"the request is malformed: {error}") from None
