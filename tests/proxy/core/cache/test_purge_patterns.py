"""Patterns are read and not run, so Python's own engine says what each would have matched."""

import re

from hypothesis import assume, example, given
from hypothesis import strategies as st

from forecache.proxy.core.cache.purge import Purge
from forecache.proxy.core.cache.purge_patterns import start_of, tags_in
from forecache.proxy.core.request.profile import Key

SITE = "https", "site.example"


def patterns(letters):
    """Sound regular expressions over these letters."""
    return st.recursive(
        st.sampled_from(letters),
        lambda inner: st.one_of(
            st.builds("{}{}".format, inner, inner),
            st.builds("{}|{}".format, inner, inner),
            st.builds("({}){}".format, inner, st.sampled_from(["", "", "?", "{0,2}"])),
        ),
        max_leaves=5,
    )


@given(patterns(["a", "B", "/", ".", r"\.", "a?", "b*", "[(|]", r"\(", r"\d"]), st.data())
def test_the_prefix_of_a_pattern_covers_every_page_that_it_matches(pattern, data):
    page = data.draw(st.from_regex("/x" + pattern, fullmatch=True, alphabet="/xabB.(|1"))
    assume(page.startswith("/"))

    assert Purge.of_page(None, start_of("/x" + pattern), prefix=True).covers(Key(*SITE, page))


@given(patterns(["a", "b", r"\-", "a+", "[ab]"]), st.data())
def test_the_tags_of_a_pattern_are_all_that_it_matches(inner, data):
    tag = data.draw(st.from_regex(f"(?:{inner})", fullmatch=True))
    tags = tags_in(f"(^|,)({inner})(,|$)", bare=False)

    assert tags is None or tag in tags


@given(st.lists(st.text("ab1:.-+*(/\\", max_size=5).map("t{}t".format), min_size=1))
def test_a_list_of_quoted_tags_is_read_back_exactly(tags):
    assert tags_in(f"(^|,)({'|'.join(map(re.escape, tags))})(,|$)", bare=False) == tags


@given(st.text("/a\\()[]|^$.*?%, "))
@example("(a+)+$" * 10_000)
@example("(" * 60_000)
@example("/" + "(\\" * 30_000)
def test_any_text_is_read_as_some_purge(text):
    assert start_of(text).startswith("/")
    assert tags_in(text, bare=True) != []


@given(st.text("/aB?&+ßΣ", max_size=8).map("/".__add__), st.integers(1, 9))
def test_each_beginning_of_a_page_covers_it(page, length):
    assert Purge.of_page(None, page[:length].upper(), prefix=True).covers(Key(*SITE, page))


def test_a_very_long_url_is_purged_in_its_other_spellings_too():
    page = "/" + "x" * 5000

    assert Purge.of_url(page.upper() + "/").covers(Key(*SITE, page))
