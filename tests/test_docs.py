"""Every relative link in the documentation leads to a file, and to a heading that it has."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from support.needs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("loadtest/*.md")])


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_of(page):
    spans = (span for token in tokens_of(page) for span in token.children or ())
    return [urlsplit(url) for span in spans if (url := span.attrs.get("href") or span.attrs.get("src"))]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    tokens = tokens_of(page)
    titles = (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open")
    texts = ("".join(span.content for span in title.children) for title in titles)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def resolves(link, page):
    target = page.parent / unquote(link.path) if link.path else page
    return target.exists() and (not link.fragment or unquote(link.fragment) in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_resolves(page):
    assert [link.geturl() for link in links_of(page) if not link.scheme and not resolves(link, page)] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.path for link in links_of(ROOT / "README.md")}

    assert set(ROOT.glob("docs/*.md")) - linked == set()
