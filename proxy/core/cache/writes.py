"""Which requests may change what a site's pages say."""

import re
from urllib.parse import parse_qsl

from ....config.settings import IdleWrite
from ..request.request import Request
from .path_rules import path_pattern

_MOST_FIELDS = 2000
# A multipart form's field, as browsers spell it. A script's FormData is sent that way.
_PART = re.compile(r'\r\nContent-Disposition: form-data; name="([^"\r]*+)"\r\n\r\n([^\r]*+)', re.IGNORECASE)


class IdleWrites:
    """The owner's cache.idle_writes."""

    def __init__(self, writes: list[IdleWrite]) -> None:
        self._writes = [(path_pattern(write.path), write.form.partition("=")) for write in writes]

    def __contains__(self, request: Request) -> bool:
        path, _, query = request.line.page.partition("?")
        # A body that was too long to hold may overrule a field of the URL.
        is_read = bool(request.form) or not request.profile.framing.body_length
        for pattern, (name, _, value) in self._writes:
            if pattern.match(path) and (is_read or not name):
                given = _values(name, query, request.form)
                if not name or (given == {value} if value else given):
                    return True
        return False

    def likely_form(self, request: Request) -> bytes:
        """For a request from a log, which shows no body. Most posts to admin-ajax.php are the first idle
        form listed for it, the heartbeat. A post to any other path may well be a save."""
        if not request.line.page.endswith("/admin-ajax.php"):
            return b""
        return next(
            ("".join(form) for pattern, form in self._writes if pattern.fullmatch(request.line.page)), ""
        ).encode()


def _values(name: str, query: str, form: bytes) -> set[str]:
    """In the URL and the body. An origin may read either."""
    body = form.decode("latin-1")
    try:
        fields = parse_qsl(f"{query}&{body}", max_num_fields=_MOST_FIELDS) + _PART.findall(body)
    except ValueError:
        return set()
    return {value for each, value in fields if each == name}
