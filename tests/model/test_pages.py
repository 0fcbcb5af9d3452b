from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecache.model.pages import page_namer, page_of


@pytest.mark.parametrize("name", "utm_source mtm_campaign pk_kwd _hsenc _kx mkt_tok gclid hsa_cam".split())
def test_a_campaign_parameter_is_no_part_of_a_page(name):
    assert page_of(f"/a?{name}=1") == "/a"
    assert page_of(f"/a?p=2&{name}=1&q=%20&") == "/a?p=2&q=%20&"


@pytest.mark.parametrize("name", "ref source id s si campaign pk pk_id irclickid awc _kxy x_kx UTM_X".split())
def test_a_parameter_that_a_server_may_read_stays(name):
    assert page_of(f"/a?{name}=_kx") == f"/a?{name}=_kx"


def test_an_owners_patterns_add_to_the_list():
    named = page_namer(["from", "ad_*", "v?", "f[a]*", "x.y"])

    assert named("/a?from=1&ad_x=2&v1&f[a][]=3&x.y=4&gclid=5") == "/a"
    assert named("/a?fromage=1&v12=2&fa=3&xzy=4") == "/a?fromage=1&v12=2&fa=3&xzy=4"
    assert named("/a?") == "/a?"


@given(st.text("ab*?", min_size=1, max_size=4), st.lists(st.text("ab=", max_size=4), min_size=1))
def test_a_pattern_is_matched_against_whole_names(pattern, pairs):
    kept = [pair for pair in pairs if not fnmatchcase(pair.partition("=")[0], pattern)]

    assert page_namer([pattern])("/p?" + "&".join(pairs)) == ("/p?" + "&".join(kept) if kept else "/p")
