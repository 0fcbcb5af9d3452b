"""Reads the regular expressions that purge requests carry. None is ever run, so none can stall the loop."""

import re
from urllib.parse import unquote

_TAG_PART = re.compile(
    r"""
      (?P<E> \((?:\?:)? (?: [$^]\|(?:\\?[, ]|\\s) | (?:\\?[, ]|\\s)\|[$^] ) \)  # (^|,) and its like
           | \(,\.\+\)\?\$ | \\b | [$^] )
    | (?P<T> (?: \\[^0-9A-Za-z] | [^][\\(){}|*+?^$,\s] )++ )
    | (?P<O> \((?:\?:)? )
    | (?P<C> \) )
    | (?P<S> [|,\s]++ )
    | (?P<X> . )
    """,
    re.VERBOSE,
)
# These two read a pattern's shape, a letter for each part: edge, tag, open, close, separator, or other.
_NO_LIST = re.compile("X|[TC]O|CT")
_BETWEEN_EDGES = re.compile("EO?T(?:ST)*+C?E")

_ESCAPE = re.compile(r"\\(.)")
_LITERAL = re.compile(r"(?:\\[^0-9A-Za-z]|[^][\\(){}|*+?^$.%\ufffd])*+")
_FLAT_GROUP = re.compile(r"\\.|\((?:\\.|[^][\\()])*+\)")


def tags_in(pattern: str, bare: bool) -> list[str] | None:
    """The tags that a pattern lists, or None if it may match others too.

    With `bare`, a tag needs no edge such as `(^|,)` on each side to stand for itself alone."""
    parts = list(_TAG_PART.finditer(pattern))
    shape = "".join(part.lastgroup or "X" for part in parts)
    tags = [part[0] for part in parts if part.lastgroup == "T"]
    if _NO_LIST.search(shape) or (not bare and "T" in _BETWEEN_EDGES.sub("", shape)):
        return None
    # Drupal leaves the dot in config:system.site unescaped. One at either end can only be a wildcard.
    if not tags or any(tag.startswith(".") or tag.endswith(".") for tag in tags):
        return None
    return [_ESCAPE.sub(r"\1", tag) for tag in tags]


def start_of(pattern: str) -> str:
    """A beginning shared by all pages that a pattern matches from their first character on."""
    pattern = unquote(pattern)  # HTTP clients escape [, | and \ in a target
    literal = _LITERAL.match(pattern)
    if not literal or not literal[0] or "|" in _FLAT_GROUP.sub("", pattern):
        return "/"
    start = _ESCAPE.sub(r"\1", literal[0])
    # A quantifier makes the last character optional. A prefix's final slash is optional anyway.
    if pattern.startswith(("?", "*", "{"), literal.end()) and not start.endswith("/"):
        start = start[:-1]
    return start if start.startswith("/") else "/"
