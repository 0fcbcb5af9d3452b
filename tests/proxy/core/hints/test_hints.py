import json

import pytest

from forecache.proxy.core.cache.purge import Purge
from forecache.proxy.core.fetch.steps import Log
from forecache.proxy.core.hints.desk import LONGEST_WAIT, MOST_HINTS, MOST_WAITING
from support.bench import BROWSER, page
from support.warming import WarmingBench

FRESH = "max-age=300"
HINTED = {"sec_purpose": "prefetch", "sec_speculation_tags": '"forecache"'}
CHROME_ACCEPT = "text/html,application/xhtml+xml,image/avif,*/*;q=0.8"
RESET = "/welcome/9f8e7d6c5b4a39281706f5e4"


class Site(WarmingBench):
    """People go from / to each of `nexts`, and / links to `linked`."""

    def __init__(self, nexts=("/next",), linked=None, warming=False, **settings):
        visits = [["/", target] for target in nexts] * 20
        super().__init__(visits, hints={"enabled": True}, prefetch={"enabled": warming}, **settings)
        self.home = "".join(f'<a href="http://site.example{target}">x</a>' for target in linked or nexts)
        self.serves("/", self.home, cache_control=FRESH)

    def tick(self, seconds=0.01):
        self.advance(seconds)
        self.think()
        self.engine.step_hints(self.now)
        self.run_commands()

    def ask_for_rules(self, visit, **headers):
        fetch = {"accept": "*/*", "sec_fetch_dest": "speculationrules"}
        return self.start(visit.headers["speculation-rules"].strip('"'), **headers | fetch)

    def named_in(self, rules):
        for _ in range(200):
            if rules.status is None:
                self.tick()
        return [url for rule in json.loads(rules.body)["prefetch"] for url in rule["urls"]]

    def hints(self, target="/", **headers):
        return self.named_in(self.ask_for_rules(self.get(target, **headers), **headers))

    @property
    def views_logged(self):
        return [
            command.request
            for command in self.other_commands
            if isinstance(command, Log) and command.purpose == "hinted"
        ]


@pytest.fixture
def site():
    site = Site()
    site.get("/next")
    return site


def test_a_public_page_points_at_rules_that_name_its_stored_next_page(site):
    home = site.get("/")
    rules = site.ask_for_rules(home)

    assert site.named_in(rules) == ["/next"]
    assert home.text == site.home
    assert rules.headers["content-type"].startswith("application/speculationrules+json")
    assert rules.headers["cache-control"] == "no-store"
    assert [asked.target for asked in site.asked] == ["/next", "/"]


def test_hints_are_off_by_default():
    site = WarmingBench([["/", "/next"]])

    assert "speculation-rules" not in site.get("/").headers
    assert site.get("/_forecache/rules?page=/").status == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"user_agent": BROWSER.replace("140", "137")},
        {"user_agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"},
        {"cookie": "session=ada"},
        {"sec_fetch_dest": "iframe"},
    ],
)
def test_only_an_anonymous_view_in_a_browser_that_can_drop_a_prefetch_gets_rules(site, headers):
    assert all("speculation-rules" in site.get("/").headers for _ in range(3))
    assert "speculation-rules" not in site.get("/", **headers).headers


@pytest.mark.parametrize(
    "headers",
    [
        {"cache_control": "private"},
        {"cache_control": FRESH, "content_type": "text/css"},
        {"cache_control": FRESH, "status": 404},
    ],
)
def test_only_a_public_page_gets_rules(site, headers):
    site.serves("/", site.home, **headers)

    assert not any("speculation-rules" in site.get("/").headers for _ in range(2))


def test_a_page_that_is_not_linked_is_never_named():
    site = Site(["/next", "/unlisted", RESET], linked=["/next"])
    for target in ("/next", "/unlisted", RESET):
        site.get(target)

    assert site.hints() == ["/next"]


def test_an_action_or_another_hosts_spelling_is_never_named_though_linked_and_stored():
    nexts = ["/logout", "/shop?add-to-cart=7", "//elsewhere.example/", "/next"]
    site = Site(nexts)
    for target in nexts:
        site.get(target)

    assert site.hints() == ["/next"]


def test_a_page_that_is_not_fresh_in_the_store_is_not_named(site):
    site.purge(Purge.of_url("/next"))
    assert site.hints() == []
    site.get("/next")
    site.advance(301)
    assert site.hints() == []


def test_only_the_likeliest_few_are_named():
    nexts = [f"/page{number}" for number in range(5)]
    site = Site([*nexts, "/page4"])
    for target in nexts:
        site.get(target)
    hints = site.hints()

    assert len(hints) == MOST_HINTS and hints[0] == "/page4"


@pytest.mark.parametrize(
    ("vary", "ours", "theirs"),
    [("accept_language", "de", "fr"), ("accept", CHROME_ACCEPT, "application/json")],
)
def test_the_page_must_be_stored_in_the_visitors_variant(vary, ours, theirs):
    site = Site()
    site.serves("/next", "Next", cache_control=FRESH, vary=vary.replace("_", "-"))
    site.get("/next", **{vary: theirs})
    assert site.hints(**{vary: ours}) == []

    site.get("/next", **{vary: ours})
    assert site.hints(**{vary: ours}) == ["/next"]


def test_a_page_kept_to_one_address_is_not_named_to_another():
    site = Site(cache={"page_ttl": 300})
    site.serves("/next", lambda asked: page("For the office" if asked.client == "198.51.100.7" else "Not"))
    site.get("/next", client="198.51.100.7", accept=CHROME_ACCEPT)

    assert site.hints(accept=CHROME_ACCEPT) == []
    assert site.hints(client="198.51.100.7", accept=CHROME_ACCEPT) == ["/next"]


def test_rules_tell_nothing_of_the_links_in_a_restricted_page():
    site = Site(cache={"page_ttl": 300})
    site.serves("/", lambda asked: page(site.home) if asked.client == "198.51.100.7" else page("No", 403))
    site.get("/next")

    assert site.named_in(site.ask_for_rules(site.get("/", client="198.51.100.7"))) == []


def test_a_visitor_who_has_logged_in_meanwhile_gets_no_hints(site):
    assert site.named_in(site.ask_for_rules(site.get("/"), cookie="session=ada")) == []


@pytest.mark.parametrize(("lands", "expected"), [(True, ["/next"]), (False, [])])
def test_rules_wait_a_moment_for_a_page_that_is_being_warmed(lands, expected):
    site = Site(warming=True)
    home = site.start("/")
    site.land()
    rules = site.ask_for_rules(home)
    site.tick()
    site.tick(LONGEST_WAIT / 2)
    assert site.warmed == ["/next"] and rules.status is None

    if lands:
        site.land()
    assert site.named_in(rules) == expected


@pytest.mark.parametrize("headers", [{}, {"cookie": "session=ada"}])
def test_a_hinted_prefetch_never_costs_the_origin(headers):
    site = Site()

    assert site.get("/next", **HINTED, **headers).status == 503
    assert not site.asked


def test_a_prefetch_that_the_sites_own_rules_also_want_goes_to_the_origin():
    answer = Site().get("/next", sec_purpose="prefetch", sec_speculation_tags='null, "forecache"')

    assert answer.status == 200 and answer.headers["cache-control"] == FRESH


def test_a_prefetched_page_is_one_view_once_it_is_opened(site):
    site.get("/")
    prefetched = site.get("/next", **HINTED)
    assert not site.views_logged

    for _ in range(2):  # the second is the Back button
        site.named_in(site.ask_for_rules(prefetched))

    [view] = site.views_logged
    assert (view.line.page, view.referrer.value) == ("/next", b"http://site.example/")
    assert site.engine.hints.figures()["opened"] == 1


def test_no_other_rules_fetch_is_a_view(site):
    prefetched = site.get("/next", **HINTED)
    site.hints("/next")
    site.ask_for_rules(prefetched, sec_purpose="prefetch;prerender")
    site.start(f"/_forecache/rules?page=/made-up&prefetched={site.now}")
    site.advance(3600)
    site.ask_for_rules(prefetched)

    assert not site.views_logged


def test_a_write_or_a_new_cookie_drops_prefetches_and_a_plain_view_does_not(site):
    site.serves("/comment", status=303, location="/")
    site.serves("/magic", "Welcome", set_cookie="session=ada")

    assert site.get("/comment", method="POST").headers["clear-site-data"] == '"prefetchCache"'
    assert site.get("/magic").headers["clear-site-data"] == '"prefetchCache"'
    assert "clear-site-data" not in site.get("/").headers
    assert "clear-site-data" not in site.get("/magic", sec_purpose="prefetch").headers


def test_a_cookie_set_by_a_script_drops_prefetches_once(site):
    site.get("/next", **HINTED)

    assert ["clear-site-data" in site.get("/", cookie="session=ada").headers for _ in range(2)] == [
        True,
        False,
    ]


def test_a_colleagues_cookie_does_not_use_up_the_drop_that_a_login_needs(site):
    site.get("/next", **HINTED)
    site.get("/", cookie="session=colleague")

    assert "clear-site-data" in site.get("/", cookie="session=ada").headers


def test_a_pages_own_text_stays_inside_the_header():
    target = '/a"b,c?d=%0A&e=\\'
    site = Site()
    site.serves('/a"b,c', site.home, cache_control=FRESH)
    site.get(target)
    prefetched = site.get(target, **HINTED)
    site.named_in(site.ask_for_rules(prefetched))

    assert prefetched.headers["speculation-rules"].count('"') == 2
    assert site.views_logged[0].line.page == target


@pytest.mark.parametrize(
    "query",
    ["", "page=next", "page=/a%20b", "page=/a%0D%0AHost:x", "page=/&prefetched=x", "page=/" + "a" * 3000],
)
def test_a_malformed_rules_url_is_refused(site, query):
    assert site.get(f"/_forecache/rules?{query}").status == 400


def test_a_crowd_is_all_answered_in_time_and_the_excess_at_once(site):
    home = site.get("/")
    crowd = [site.ask_for_rules(home) for _ in range(MOST_WAITING + 10)]
    assert sum(rules.status == 200 for rules in crowd) == 10

    site.tick(LONGEST_WAIT + 0.01)
    assert all(rules.status == 200 for rules in crowd)


def test_a_fault_in_the_model_still_answers_the_browser(site):
    rules = site.ask_for_rules(site.get("/"))
    site.warmer.model = "not a model"

    with pytest.raises(AttributeError):
        site.engine.step_hints(site.now)
    site.run_commands()
    assert site.named_in(rules) == []


def test_a_hinted_page_keeps_telling_its_age():
    site = Site()
    site.get("/")
    site.get("/")

    site.advance(7)

    assert site.get("/").headers["age"] == "7"
