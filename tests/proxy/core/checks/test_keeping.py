"""Each row of the promise in docs/keeping.md."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecache.proxy.core.cache.purge import Purge
from forecache.proxy.core.http.reasons import Outcome, Reason
from support.bench import page
from support.guessing import DESKTOP
from support.keeping import EDITOR, KEEP, TTL, Kept
from support.warming import model_of

PATHS = ["/", "/a", "/b", "/c"]
MANY = [f"/{number}" for number in range(40)]
MULTIPART = '--x\r\nContent-Disposition: form-data; name="action"\r\n\r\n%s\r\n--x--\r\n'


def is_kept(visit):
    return (visit.outcome, visit.reason) == (Outcome.HIT, Reason.KEPT)


def test_an_unchanged_page_is_a_hit_after_many_lifetimes_and_is_refetched_whole_behind_it():
    site = Kept(MANY)
    site.wait(20 * TTL)
    before = site.fetches("/39")
    visits = [site.view("/39") for _ in range(3)]

    assert [is_kept(visit) for visit in visits] == [True, False, False]
    assert "hit" in visits[0].headers["cache-status"] and "detail=kept" in visits[0].headers["cache-status"]
    assert {visit.outcome for visit in visits} == {Outcome.HIT}
    assert sum(asked.client == "192.0.2.1" for asked in site.asked if asked.target == "/39") <= before + 1
    assert 18 <= site.figures["site_checks"] <= 20


@pytest.mark.parametrize(
    "answer",
    [
        page("<html>Sown</html>", cache_control="max-age=300"),
        page("p {}", content_type="text/css", last_modified="Wed, 01 Jan 2020 00:00:00 GMT"),
    ],
)
def test_only_a_page_under_a_guess_is_kept(answer):
    site = Kept()
    site.serves("/other", lambda _: answer)
    site.view("/other")
    site.wait(20 * TTL)

    assert site.view("/other").outcome is Outcome.MISS


def test_nothing_is_kept_by_default_nor_for_a_reload_or_someone_signed_in():
    off, site = Kept(MANY, {"keep": 0}), Kept(MANY)
    for each in (off, site):
        each.wait(2 * TTL)

    assert off.view("/39").outcome is Outcome.MISS and off.figures["site_checks"] == 0
    assert site.get("/38", cache_control="max-age=0", **DESKTOP).outcome is Outcome.MISS
    assert site.get("/37", **EDITOR).outcome is Outcome.PASS


def test_checks_stop_when_visitors_do_and_nothing_is_kept_unchecked():
    site = Kept()
    site.wait(KEEP + 2 * TTL)
    fetches, site.theme = len(site.asked), 1
    site.wait(3 * TTL)

    assert len(site.asked) == fetches
    assert site.is_current("/a")


@pytest.mark.parametrize(
    "edit", [{"method": "POST"}, {"method": "POST", "host": "admin.example"}, {"method": "GET"}]
)
def test_an_edit_ends_keeping_and_shows_at_once_where_it_is_checked(edit):
    site = Kept(PATHS + MANY)
    site.wait(2 * TTL)
    for path in PATHS:
        site.view(path)
    site.versions.update(PATHS + MANY)
    site.wait(2)
    site.get("/post.php?action=trash", referer="http://site.example/a", **EDITOR | edit)
    site.get("/b", **EDITOR)
    site.wait(2)

    checked = ["/", "/b"] if "host" in edit else ["/", "/a", "/b"]
    assert all(map(site.is_current, [*checked, "/39"]))
    assert not site.is_current("/c")
    site.wait(TTL)
    assert site.is_current("/c")


@pytest.mark.parametrize(
    ("target", "form", "ends"),
    [
        ("/ajax.php", "a=1&action=heartbeat", False),
        ("/ajax.php?action=heartbeat", "", False),
        ("/ajax.php", "action=save", True),
        ("/ajax.php?action=heartbeat", "action=save", True),
        ("/other.php", "action=heartbeat", True),
        ("/ajax.php", MULTIPART % "heartbeat", False),
        ("/ajax.php?action=heartbeat", MULTIPART % "save", True),
    ],
)
def test_a_write_that_is_listed_as_idle_changes_nothing(target, form, ends):
    site = Kept(MANY, {"idle_writes": [{"path": "/ajax.php", "form": "action=heartbeat"}]})
    site.wait(2 * TTL)
    write = site.get(target, method="POST", form=form, **EDITOR)

    assert (write.reason is Reason.EDIT, is_kept(site.view("/39"))) == (ends, not ends)


def test_a_write_whose_body_is_too_long_to_read_is_not_idle_by_its_url():
    site = Kept(cache={"idle_writes": [{"path": "/menus.php", "form": "action=edit"}]})

    write = site.get("/menus.php?action=edit", method="POST", content_length=100_000, **EDITOR)

    assert write.reason is Reason.EDIT


@pytest.mark.parametrize(
    ("target", "ends"),
    [
        ("/wp-admin/", False),
        ("/wp-admin/admin.php?page=orders", False),
        ("/admin/shop/product/7/change/", False),
        ("/wp-admin/post.php?post=7&action=trash", True),
        ("/admin/pages/7/delete", True),
    ],
)
def test_looking_around_the_back_office_is_no_edit(target, ends):
    site = Kept(MANY)
    site.wait(2 * TTL)
    site.get(target, **EDITOR)

    assert is_kept(site.view("/39")) != ends


def test_a_refused_write_and_an_anonymous_one_end_nothing_but_a_comment_shows():
    site = Kept(PATHS + MANY)
    site.serves("/save", status=403)
    site.wait(2 * TTL)
    site.view("/a")
    site.versions["/a"] += 1
    site.get("/save", method="POST", **EDITOR)
    before = site.fetches("/a")
    for _ in range(50):
        site.get("/comment", method="POST", referer="http://site.example/a", **DESKTOP)
    site.wait(2)

    assert site.fetches("/a") - before <= 2
    assert site.is_current("/a") and is_kept(site.view("/39"))


def test_a_deploy_is_noticed_within_a_lifetime_and_two_fetches():
    site = Kept(MANY)
    site.wait(5 * TTL + 7)
    site.theme += 1
    site.wait(TTL + 1)

    assert site.figures["site_changes"] == 1
    assert all(map(site.is_current, MANY))


def test_a_page_that_changes_out_of_sight_gives_one_old_answer_and_that_is_counted():
    site = Kept(MANY)
    site.wait(2 * TTL)
    site.versions["/39"] += 1

    assert [site.is_current("/39"), site.is_current("/39"), is_kept(site.view("/38"))] == [False, True, True]
    assert [site.figures[name] for name in ("answers", "out_of_date", "site_changes")] == [2, 1, 0]


def test_a_page_that_keeps_changing_is_not_kept_until_it_rests():
    site = Kept(MANY)
    current = []
    for _ in range(8):
        site.versions["/39"] += 1
        site.wait(TTL + 1)
        current.append(site.is_current("/39"))
    assert all(current[3:]) and site.figures["site_changes"] == 0

    for _ in range(8):
        site.wait(TTL + 1)
        last = site.view("/39")
    assert last.outcome is Outcome.HIT


@pytest.mark.parametrize(
    ("markup", "volatile", "kept"),
    [
        ('<script nonce="n{}"></script>', [], True),
        ("<!-- {} -->", [], True),
        ('<input type="hidden" value="t{}">', [], False),
        ('<p class="clock">{}</p>', [], False),
        ('<p class="clock">{}</p>', [".clock"], True),
        ('<form class="poll"><input type="hidden" value="t{}"></form>', [".poll"], False),
    ],
)
def test_what_differs_on_each_fetch_decides_whether_a_page_is_kept(markup, volatile, kept):
    site, ticks = Kept([], {"volatile": volatile}), count()
    site.extra = dict.fromkeys(MANY, lambda: markup.format(next(ticks)))
    for path in ("/39", *MANY):
        site.view(path)
    site.wait(2 * TTL)
    site.view("/39")
    site.wait(TTL + 1)

    assert is_kept(site.view("/39")) is kept


def test_a_kept_page_whose_refetch_fails_is_kept_no_longer():
    site = Kept(MANY)
    site.wait(2 * TTL)
    site.serves("/39", status=500)

    assert [site.view("/39").status for _ in range(2)] == [200, 500]


def test_a_site_that_is_often_out_of_date_is_kept_for_less():
    site = Kept(MANY)
    site.wait(2 * TTL)
    for path in MANY[-3:]:
        site.versions[path] += 1
        site.view(path)

    assert site.figures["seconds"] == {"site.example": KEEP / 2}


def test_a_likely_next_page_is_refetched_before_the_click_and_wanted_ones_are_refilled_after_an_edit():
    site = Kept(PATHS + MANY)
    site.engine.warmer.model = model_of([["/", "/39"]] * 30)
    site.wait(2 * TTL)
    site.versions["/39"] += 1
    site.view("/")
    assert site.is_current("/39")

    site.wait(2 * TTL)
    site.get("/save", method="POST", **EDITOR)
    site.wait(2 * TTL)
    assert site.view("/39").outcome is Outcome.HIT


def test_spare_budget_fetches_what_the_sitemap_lists_and_robots_txt_allows():
    site = Kept([])
    listed = ["/new", "/private/x", "/list?page=2", "/logout"]
    urls = "".join(f"<url><loc>http://site.example{path}</loc></url>" for path in listed)
    site.serves(
        "/robots.txt",
        "User-agent: *\nDisallow: /private/\nSitemap: http://site.example/index.xml",
        content_type="text/plain",
    )
    site.serves(
        "/index.xml",
        "<sitemapindex><loc>http://site.example/posts.xml</loc></sitemapindex>",
        content_type="text/xml",
    )
    site.serves(
        "/posts.xml", f"<urlset>{urls}<loc>http://other.example/far</loc></urlset>", content_type="text/xml"
    )
    site.wait(KEEP / 4)
    site.view("/")
    site.wait(60)

    assert [path for path in [*listed, "/far"] if site.fetches(path)] == ["/new"]
    assert site.view("/new").outcome is Outcome.HIT


paths = st.sampled_from([*PATHS, "/d", "/e"])
steps = st.one_of(
    st.tuples(st.just("view"), paths),
    st.tuples(st.just("view"), paths).map(tuple),
    st.tuples(st.sampled_from(["edit", "comment", "unseen", "purge"]), paths),
    st.tuples(st.just("deploy"), st.none()),
    st.tuples(st.just("wait"), st.sampled_from([1, 5, 150, TTL, 3 * TTL, KEEP])),
)


@settings(max_examples=80)
@given(st.lists(steps, min_size=20, max_size=60))
def test_every_change_shows_within_its_bound(script):
    site = Kept([*PATHS, "/d", "/e"])
    owed = []  # each a page, the version that it must show, from when, and the old answers allowed
    themes = [(0, 0)]
    for name, what in script:
        site.advance(0.1)
        if name == "wait":
            site.wait(what)
        elif name == "deploy":
            site.theme += 1
            themes.append((site.theme, site.now + TTL + 1))
        elif name == "view":
            began, text = site.now, site.view(what).text
            assert int(text.split("/theme")[1].split(".")[0]) >= max(
                theme for theme, due in themes if due <= began
            )
            version = int(text.split("version ")[1].split("<")[0])
            for debt in (each for each in owed if each[0] == what and version < each[1] and each[2] <= began):
                assert debt[3] > 0
                debt[3] -= 1
        elif name == "edit":
            site.versions.update([*{"/", what, "/e"}])
            site.get("/save", method="POST", referer=f"http://site.example{what}", **EDITOR)
            owed += [
                [path, site.versions[path], site.now + late, 0]
                for path, late in (("/", 3), (what, 3), ("/e", TTL))
            ]
        else:
            site.versions[what] += 1
            if name == "comment":
                site.get("/comment", method="POST", referer=f"http://site.example{what}", **DESKTOP)
            elif name == "purge":
                site.purge(Purge.of_page(None, what))
            late = {"comment": 3, "purge": 0, "unseen": TTL}[name]
            owed.append([what, site.versions[what], site.now + late, name == "unseen"])


def test_no_check_asks_for_what_is_spelt_like_an_action():
    site = Kept()
    for client in ("198.51.100.1", "198.51.100.2"):
        site.get("/unsubscribe", client=client, **DESKTOP)
    site.get("/save", method="POST", referer="http://site.example/unsubscribe", **EDITOR)
    site.wait(10 * TTL)

    assert [asked.client for asked in site.asked if asked.target == "/unsubscribe"] == [
        "198.51.100.1",
        "198.51.100.2",
    ]
