"""What a request's fields say of its body and of its connection."""

from typing import NamedTuple

from ..http.fields import members

CHUNKED = -1

_USUAL_OPTIONS = frozenset((b"close", b"keep-alive", b"upgrade", b"te", b"http2-settings"))


class BadRequest(Exception):
    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


class Framing(NamedTuple):
    body_length: int  # or CHUNKED
    closes: bool
    keeps_alive: bool
    expects: bool  # 100 Continue
    upgrade: bool  # to a WebSocket
    binds_connection: bool  # NTLM logs the connection in, not the request
    hides_fields: bool  # Connection names fields that end here


def framing_of(values: dict[bytes, bytes]) -> Framing:
    options = members(values.get(b"connection", b"").lower())
    if len(length := values.get(b"content-length", b"0")) > 20:
        raise BadRequest(400, "the Content-Length is too long")
    if values.get(b"transfer-encoding", b"chunked").lower() != b"chunked":
        raise BadRequest(501, "the only transfer coding supported is chunked")
    body_length = CHUNKED if b"transfer-encoding" in values else int(length)
    # Any other protocol, h2c above all, would carry requests past us unseen, so its offer is ignored.
    upgrade = b"upgrade" in options and values.get(b"upgrade", b"").lower() == b"websocket"
    if upgrade and body_length:
        raise BadRequest(400, "a request that opens a WebSocket cannot have a body")
    return Framing(
        body_length,
        b"close" in options,
        b"keep-alive" in options,
        values.get(b"expect", b"").lower() == b"100-continue",
        upgrade,
        values.get(b"authorization", b"").lower().startswith((b"ntlm", b"negotiate")),
        not _USUAL_OPTIONS.issuperset(options),
    )
