"""Which requests may change what a site's pages say."""

from urllib.parse import parse_qsl

from ....config.settings import IdleWrite
from ..request.request import Request
from .path_rules import path_pattern

_MOST_FIELDS = 2000


class IdleWrites:
    """The owner's cache.idle_writes."""

    def __init__(self, writes: list[IdleWrite]) -> None:
        self._writes = [(path_pattern(write.path), write.form.partition("=")) for write in writes]

    def __contains__(self, request: Request) -> bool:
        path, _, query = request.line.page.partition("?")
        for pattern, (name, _, value) in self._writes:
            if pattern.match(path):
                given = _values(name, query, request.form)
                if not name or (given == {value} if value else given):
                    return True
        return False

    def likely_form(self, request: Request) -> bytes:
        """For a request from a log, which shows no body: the idle one that is listed for its very path."""
        return next(
            ("".join(form) for pattern, form in self._writes if pattern.fullmatch(request.line.page)), ""
        ).encode()


def _values(name: str, query: str, form: bytes) -> set[str]:
    """In the URL and the body. An origin may read either."""
    try:
        fields = parse_qsl(f"{query}&{form.decode('latin-1')}", max_num_fields=_MOST_FIELDS)
    except ValueError:
        return set()
    return {value for each, value in fields if each == name}
