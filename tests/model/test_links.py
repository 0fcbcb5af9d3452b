import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecache.config.errors import UserError
from forecache.config.state import StateFolder
from forecache.model import links
from forecache.model.links import MOST_LINKS, links_in, save_links, save_site_links, stored_links


def found(*hrefs, head=""):
    html = head + "".join(f'<a href="{href}">x</a>' for href in hrefs)
    return links_in(html.encode(), "example.org", "/docs/here")


@pytest.mark.parametrize(
    ("href", "page"),
    [
        ("next#top", "/docs/next"),
        ("../a b/é?q=ü&amp;r='", "/a%20b/%C3%A9?q=%C3%BC&r=%27"),
        (" HTTPS://Example.org:443 ", "/"),
        ("//example.org/%d0%b0", "/%d0%b0"),
        ("?page=2&utm_source=x", "/docs/here?page=2"),
        ("\\up", "/up"),
    ],
)
def test_a_link_is_spelt_as_a_browser_would_send_it(href, page):
    assert found(href) == [page]


def test_only_the_sites_other_pages_count_once_each_in_order():
    elsewhere = [
        "https://other.example/a",
        "//example.org:81/a",
        "mailto:a@example.org",
        "http://[",
        "/a.pdf",
    ]

    assert found("/b", "#top", "", *elsewhere, "/a", "/b") == ["/b", "/a"]


def test_a_base_is_followed():
    assert found("a", head='<base href="/root/">') == ["/root/a"]
    assert found("a", head='<base href="https://other.example/">') == []


def test_links_are_bounded():
    assert len(found(*(f"/{n}" for n in range(5000)))) == MOST_LINKS


@given(st.text())
def test_any_link_is_a_plain_target(href):
    assert all(page.startswith("/") and page.isascii() and page.isprintable() for page in found(href))


def test_served_links_stand_in_place_of_those_from_files(tmp_path):
    state, site = StateFolder(tmp_path / "state"), tmp_path / "site"
    (site / "my docs").mkdir(parents=True)
    (site / "my docs" / "index.html").write_text('<a href="a.html">')
    (site / "b.html").write_text('<a href="/old">')
    save_site_links(state, site)
    save_links(state, {("example.org", "/b.html"): ["/new"]})

    assert dict(stored_links(state, "example.org")) == {
        "/b.html": ["/new"],
        "/my%20docs/": ["/my%20docs/a.html"],
        "/my%20docs/index.html": ["/my%20docs/a.html"],
    }
    assert dict(stored_links(state, "other.example"))["/b.html"] == ["/old"]


def test_the_oldest_links_go_past_the_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(links, "MOST_SOURCES", 2)
    state = StateFolder(tmp_path)
    for page in ("/a", "/b", "/a", "/c"):
        save_links(state, {("example.org", page): []})

    assert dict(stored_links(state, "example.org")) == {"/a": [], "/c": []}


def test_a_folder_without_html_is_refused(tmp_path):
    with pytest.raises(UserError, match="no HTML files"):
        save_site_links(StateFolder(tmp_path / "state"), tmp_path)


def test_a_file_knows_its_host_from_its_canonical_link():
    html = b'<link rel=canonical href="https://example.org/">'
    html += b'<a href="https://example.org/a"><a href="//x.example/b">'

    assert links_in(html, "", "/") == ["/a"]
