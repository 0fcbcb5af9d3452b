"""Short CSS selectors for the places that the comparison names by their whole path."""

import re
from collections.abc import Iterable, Iterator, Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

_STEP = re.compile(r" > (\S+):nth-of-type\((\d+)\)")
# A number in a name is mostly a post's or a build's. A small one at the end is a widget's.
_STABLE = re.compile(r"(?!(?:post|page|item)-\d)[A-Za-z_][A-Za-z_-]{0,40}(?:-\d\d?)?")
_TAG = re.compile(r"[a-z][a-z\d-]*")
_MOST_STEADY_TEXT = 100  # characters that a selector may hide besides, such as a block's heading
_THE_PAGE = ("html", "head", "body", "main", "h1")
_ITEMS = ("li", "tr", "dt", "dd")


class ChangingParts:
    def __init__(self, pages: Iterable[bytes], places: Iterable[str]) -> None:
        """`pages` are like answers, whose text differs at `places`."""
        self._trees = [LexborHTMLParser(page.decode(errors="backslashreplace")) for page in pages]
        self._paths = [[list(_path(tree, place)) for tree in self._trees] for place in sorted(places)]
        self._changing = {path[-1].mem_id for paths in self._paths for path in paths}

    def selectors(self, listed: Sequence[str]) -> list[str]:
        """For each part that `listed` leaves out, and that can be named without the rest of the page."""
        found: list[str] = []
        covered = {node.mem_id for selector in listed for node in self._trees[0].css(selector)}
        # An element that some answers lack is a change in its parent.
        for path in sorted((list(zip(*paths, strict=False)) for paths in self._paths), key=len):
            if covered.isdisjoint(nodes[0].mem_id for nodes in path) and (selector := self._name(path)):
                found.append(selector)
                covered.update(node.mem_id for node in self._trees[0].css(selector))
        return found

    def _name(self, path: list[tuple[LexborNode, ...]]) -> str | None:
        """`path` leads from the root to the part, with each element as it is in every answer."""
        for nodes in reversed(path):
            if name := next(filter(self._is_narrow, _names(nodes)), None):
                return name
        # Any item of a list may be the next to change.
        items = [depth for depth, nodes in enumerate(path) if nodes[0].tag in _ITEMS]
        for end in (*items[-1:], len(path)):
            if (selector := self._by_steps(path[:end])) and self._is_narrow(selector):
                return selector
        return None

    def _by_steps(self, path: list[tuple[LexborNode, ...]]) -> str | None:
        """From the nearest element that a name or its tag picks out."""
        steps = ""
        for nodes in reversed(path):
            node, tag = nodes[0], nodes[0].tag or ""
            if not _TAG.fullmatch(tag) or node.parent is None:
                return None
            # Another page may have more of a plain tag, so only a landmark's is a name.
            landmark = [tag] * (tag in ("body", "head", "header", "footer", "nav", "aside", "main"))
            for name in (*_names(nodes), *landmark):
                if all(len(tree.css(name)) == 1 for tree in self._trees):
                    return name + steps
            like = [each.mem_id for each in node.parent.iter() if each.tag == tag]
            steps = f" > {tag}" + f":nth-of-type({like.index(node.mem_id) + 1})" * (len(like) > 1) + steps
        return None

    def _is_narrow(self, selector: str) -> bool:
        matches = self._trees[0].css(selector)
        inside = [node for match in matches for node in match.css("*")] + matches
        steady = {
            node.mem_id: len(node.text(deep=False, strip=True))
            for node in inside
            if node.mem_id not in self._changing and node.tag not in ("script", "style")
        }
        is_the_page = any(node.tag in _THE_PAGE for node in inside)
        return not is_the_page and sum(steady.values()) <= _MOST_STEADY_TEXT * (len(matches) == 1)


def _path(tree: LexborHTMLParser, place: str) -> Iterator[LexborNode]:
    """The elements on the way to a place, as far as this answer has them."""
    node = tree.root
    assert node
    yield node
    for tag, number in _STEP.findall(place):
        like = [child for child in node.iter() if (child.tag or "")[:32] == tag]
        if len(like) < int(number):
            return
        yield (node := like[int(number) - 1])


def _names(nodes: Sequence[LexborNode]) -> list[str]:
    """The id and classes that an element has in every answer. Those with no number come first."""
    first, *others = (
        [
            sign + word
            for sign, attribute in (("#", "id"), (".", "class"))
            for word in (node.attributes.get(attribute) or "").split()
            if _STABLE.fullmatch(word)
        ]
        for node in nodes
    )
    common = [name for name in first if all(name in names for names in others)]
    return sorted(common, key=lambda name: name[-1].isdigit())
