"""Mends the slips in an origin's framing that have only one meaning."""

import re
from collections.abc import Iterator

_END = re.compile(rb"\n\r?\n")
_SIZE = re.compile(rb"[0-9A-Fa-f]+")
_LENGTH = re.compile(rb"(?i)\ncontent-length:([^\r]*)\r(?=\n)")


def head_length(data: bytes | bytearray, searched: int) -> int:
    """0 if the head is not whole yet. The first `searched` bytes are known not to hold all of it."""
    found = _END.search(data, max(0, searched - 2))
    return found.end() if found else 0


def mended(head: bytes) -> bytes:
    """Bare line feeds (RFC 9112 §2.2), and one length given several times (RFC 9110 §8.6).

    llhttp judges the result, so lengths that differ are still refused."""
    if head.count(b"\n") != head.count(b"\r\n"):
        head = head.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    _, _, rest = head.lower().partition(b"\ncontent-length:")
    may_repeat = b"\ncontent-length:" in rest or b"," in rest[: rest.find(b"\r")]  # far quicker than a search
    if may_repeat and (first := _LENGTH.search(head)):
        lengths = [each.strip(b" \t") for each in b",".join(_LENGTH.findall(head)).split(b",")]
        is_folded = b"\n " in head or b"\n\t" in head
        if len(lengths) > 1 and len(set(lengths)) == 1 and not is_folded:
            others = _LENGTH.sub(b"", head[first.end() :])
            head = b"%b\nContent-Length: %b\r%b" % (head[: first.start()], lengths[0], others)
    return head


class ChunkLines:
    """Ends each line of chunked framing with CRLF, and leaves the data alone. llhttp judges the result.

    Its own leniency for bare line feeds swallows one that begins a chunk's data."""

    def __init__(self) -> None:
        self.line = b""  # not yet whole
        self._left = 0  # of a chunk's data
        self._follows_data = self._was_bare = self._has_ended = False

    def mend(self, data: bytes) -> Iterator[bytes | memoryview]:
        view, start = memoryview(data), 0
        while start < len(data):
            if self._left:
                end = min(len(data), start + self._left)
                self._left -= end - start
                yield view[start:end]
            elif end := data.find(b"\n", start) + 1:
                line, self.line = self.line + data[start:end], b""
                yield self._mend_line(line)
            else:
                self.line += data[start:]
                return
            start = end

    def _mend_line(self, line: bytes) -> bytes:
        is_bare = not line.endswith(b"\r\n")
        if self._follows_data:
            self._follows_data = False
            # Where lines end in CRLF, a bare one here may mean that the size was one too large.
            is_bare &= self._was_bare
        elif not self._has_ended and (size := _SIZE.match(line)):
            self._left, self._was_bare = int(size[0], 16), is_bare
            self._follows_data, self._has_ended = bool(self._left), not self._left
        return line[:-1] + b"\r\n" if is_bare else line
