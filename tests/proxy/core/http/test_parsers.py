"""Properties of the small parsers."""

from contextlib import suppress
from email.utils import formatdate

from hypothesis import given, settings
from hypothesis import strategies as st

from forecache.config.settings import Settings
from forecache.model.pages import page_of
from forecache.proxy.core.fetch.fetch import Fetch, Kind
from forecache.proxy.core.http.conditions import wanted_range
from forecache.proxy.core.http.directives import CACHE_CONTROL, CDN_CACHE_CONTROL, FOREVER
from forecache.proxy.core.http.fields import parse_date
from forecache.proxy.core.http.log_line import escape
from forecache.proxy.core.request.framing import CHUNKED, BadRequest
from forecache.proxy.core.request.header_policy import HeaderPolicy
from forecache.proxy.core.request.reader import RequestReader
from forecache.proxy.live.downstream.upload import Upload

VOCABULARY = HeaderPolicy(Settings())


def soup(*words):
    return st.lists(st.sampled_from(words) | st.binary(max_size=2), max_size=14).map(b"".join)


@given(soup(b"max-age", b"private", b"=", b",", b'"', b"\\", b" ", b"60", b"-1", b";"))
def test_directives_are_always_read_as_seconds_or_flags(value):
    for directives in (CACHE_CONTROL[value], CDN_CACHE_CONTROL[value] or {}):
        assert all(seconds is None or 0 <= seconds <= FOREVER for seconds in directives.values())
    assert "no-store" in CACHE_CONTROL[b"No-Store, " + value]


@given(st.integers(0, 2**33))
def test_a_date_survives_a_round_trip(second):
    assert parse_date(formatdate(second, usegmt=True).encode()) == second


@given(soup(b"0", b"5", b"99", b"-", b",", b" "), st.integers(0, 50))
def test_a_range_lies_inside_the_body(ranges, length):
    wanted = wanted_range({b"range": b"bytes=" + ranges}, length, None, None)

    assert not wanted or 0 <= wanted.start < wanted.stop <= length


@given(soup(b"_ga", b"=", b";", b" ", b'"'))
def test_a_session_cookie_is_seen_whatever_comes_before_it(before):
    assert VOCABULARY.cookies.read(before + b"; id=1").personal
    assert b"id" in VOCABULARY.cookies.naming(before + b"; id=1")


@given(st.binary(max_size=50))
def test_escaped_text_is_printable_and_can_be_read_back(text):
    escaped = escape(text)

    assert escaped.isprintable() and '"' not in escaped
    assert escaped.encode().decode("unicode_escape").encode("latin-1") == (text or b"-")


@given(
    st.lists(st.sampled_from(["a=1", "b", "", "x=utm_source", "xgclid=1", "utm_x=1", "gclid"]), min_size=1)
)
def test_only_tracking_parameters_leave_the_key(pairs):
    kept = [pair for pair in pairs if pair not in ("utm_x=1", "gclid")]

    assert page_of("/p?" + "&".join(pairs)) == ("/p?" + "&".join(kept) if kept else "/p")


@given(
    st.lists(st.binary(min_size=1, max_size=9) | st.just(b"\r\n\r\n")),
    st.lists(st.integers(1, 9), min_size=1),
)
def test_a_chunked_body_ends_where_it_ends_however_it_is_cut(chunks, cuts):
    data = (
        b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
        + b"0\r\n\r\nGET / HTTP/1.1\r\n\r\n"
    )
    upload, sent, turn = Upload(CHUNKED), b"", 0
    while not upload.done:
        pieces, used = upload.take(data[: cuts[turn % len(cuts)]])
        sent, data, turn = sent + b"".join(pieces), data[used:], turn + 1

    body = b""
    while size := int(sent.partition(b"\r\n")[0], 16):
        rest = sent.partition(b"\r\n")[2]
        body, sent = body + rest[:size], rest[size + 2 :]
    assert (body, data) == (b"".join(chunks), b"GET / HTTP/1.1\r\n\r\n")


LINES = [b"GET / HTTP/1.1", b"GET /a HTTP/1.0", b"GET http://b/ HTTP/1.1", b"POST /\xc3\xa9 HTTP/1.1"]
FIELDS = [
    *(b"Host: a", b"Host: a", b"host: b", b"Referer: /x", b"Referer: /y", b"referer: /x", b"Referer:"),
    *(b"Cookie: id=1", b"Content-Length: 3", b"Transfer-Encoding: chunked", b"Referer: /x\nCookie: id=2"),
]
heads = st.builds(
    lambda line, fields: b"\r\n".join([line, *fields, b"", b""]),
    st.sampled_from(LINES),
    st.lists(st.sampled_from(FIELDS), max_size=4),
)


def reading(reader, head, whole=True):
    """What the origin would get."""
    with suppress(BadRequest):
        request = reader.read(head, "127.0.0.1", 0, whole)
        return request and Fetch(Kind.PASS, request).head()
    return "refused"


@settings(max_examples=300)
@given(st.lists(heads, min_size=10, max_size=40))
def test_remembered_parts_never_change_how_a_head_is_read(sequence):
    experienced = RequestReader(VOCABULARY, "http", False, "default")
    for head in sequence:
        expected = reading(RequestReader(VOCABULARY, "http", False, "default"), head)

        assert reading(experienced, head, whole=False) in (None, expected)
        assert reading(experienced, head) == expected
        assert (
            reading(experienced, head + head, whole=False)
            is reading(experienced, head[:-1], whole=False)
            is None
        )
