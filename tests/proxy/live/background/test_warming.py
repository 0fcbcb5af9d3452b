"""The warmer in the running server, before scripted origins and real ones."""

from itertools import count

import pytest

from support.bench import BROWSER, page
from support.command import forecache
from support.proxy import ask, until
from support.warming import WARMER, model_of
from support.web_servers import apache, nginx

FRESH = {"cache_control": "max-age=300"}
TOKEN = "9f8Qz3LmX27bKc4TwR81hVd6"
PATH = ["/", "/guide/", "/guide/start.html"]
FILES = {
    path: f'<title>{path}</title><a href="/guide/">Guide</a>' + "<p>Some words.</p>" * 50 for path in PATH
}
SOON = {"first_after": 0.5}


@pytest.fixture
def trained(start, tmp_path):
    """Starts a server whose model has learned these visits."""

    def trained(visits, links=None, **settings):
        state = tmp_path / "trained" / "state"
        state.mkdir(parents=True)
        model_of(visits, links).save(state / "model.npz")
        proxy = start(folder=state.parent, **settings)
        until(lambda: proxy.stats()["model"]["loaded"])
        return proxy

    return trained


def warmed(origin):
    return [seen.target for seen in origin.seen if "sec-purpose" in seen.headers]


def prefetch(proxy):
    return proxy.stats()["prefetch"]


def people():
    return (f"127.1.{number // 250}.{number % 250 + 1}" for number in count())


def test_the_first_visitors_next_page_is_fetched_as_an_outsider(trained, origin):
    origin.otherwise = lambda seen: page(seen.target, **FRESH)
    proxy = trained([["/", "/list?b=2&a=%7e"]] * 30)

    proxy.get("/", cookie="_ga=GA1.1.7", referer="https://search.example/?q=secret")
    until(lambda: prefetch(proxy)["warmed"])

    (seen,) = origin.fetches("/list")
    assert (seen.method, seen.target, seen.client) == ("GET", "/list?b=2&a=%7e", WARMER)
    assert (seen.headers["sec-purpose"], seen.headers["host"]) == ("prefetch", "site.example")
    assert seen.headers.keys().isdisjoint({"cookie", "referer"})
    assert proxy.get("/list?b=2&a=%7e").is_hit
    until(lambda: prefetch(proxy)["used"] == prefetch(proxy)["waits_saved"] == 1)


@pytest.mark.parametrize(
    "forbidden", ["/logout", "/?add-to-cart=7", f"/reset/{TOKEN}", f"/welcome/{TOKEN}/", f"/open?t={TOKEN}"]
)
def test_actions_and_secret_links_are_never_warmed(trained, origin, forbidden):
    origin.otherwise = lambda _: page(**FRESH)
    links = {"/account": ["/orders"] + [forbidden] * (TOKEN not in forbidden)}
    proxy = trained([["/account", forbidden]] * 40 + [["/account", "/orders"]] * 20, links)

    proxy.get("/account")
    until(lambda: prefetch(proxy)["warmed"] and not prefetch(proxy)["queued"])

    assert warmed(origin) == ["/orders"]


def test_each_language_and_coding_is_warmed_for_those_who_get_it(trained, origin):
    def translated(seen):
        words = f"{seen.headers['accept-language']} {seen.target} " * 200
        return page(words, vary="Accept-Language, Accept-Encoding", **FRESH)

    origin.otherwise = translated
    proxy = trained([["/", "/next"]] * 30)

    for done, (language, client) in enumerate(zip(("de", "fr"), people(), strict=False), 1):
        proxy.get("/", accept_language=language, accept_encoding="gzip", client=client)
        until(lambda done=done: prefetch(proxy)["warmed"] >= done)
        answer = proxy.get("/next", accept_language=language, client=client)
        assert answer.is_hit
        assert answer.text.startswith(f"{language} /next")


def test_a_page_for_the_office_alone_stays_out_of_the_store(trained, origin):
    modified = {"last_modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
    origin.serves("/", **FRESH)
    origin.serves(
        "/staff", lambda seen: page("plans", **modified) if seen.client == "127.0.0.1" else page("no", 403)
    )
    proxy = trained([["/", "/staff"]] * 30)

    proxy.get("/")
    until(lambda: prefetch(proxy)["wasted"])

    assert proxy.get("/staff").text == "plans"
    assert proxy.get("/staff", client="127.0.0.9").status == 403
    assert warmed(origin).count("/staff") == 1


def test_warming_pauses_while_the_origin_is_slow_and_resumes_later(trained, origin, clock):
    delay = 0

    def route(_):
        clock.advance(delay)
        return page(**FRESH)

    origin.otherwise = route
    proxy = trained([[f"/ask/{n}", f"/answer/{n}"] for n in range(100)] * 6, environment=clock.environment)
    visitors = zip(range(100), people(), strict=False)

    def visit():
        number, client = next(visitors)
        proxy.get(f"/ask/{number}", client=client)
        return prefetch(proxy)

    until(lambda: visit()["warmed"] >= 3, pause=0.05)
    delay = 0.7
    until(lambda: visit()["paused"])
    assert prefetch(proxy)["paused_because"] == "the origin has slowed down"

    delay = 0
    until(lambda: not prefetch(proxy)["paused"])
    before = prefetch(proxy)["warmed"]
    until(lambda: visit()["warmed"] > before, pause=0.2)


def test_a_purged_page_that_is_in_demand_comes_back_by_itself(trained, origin):
    origin.serves("/", "old", **FRESH)
    proxy = trained([["/"], ["/"], ["/", "/rare"]] * 10)
    for _, client in zip(range(5), people(), strict=False):
        proxy.get("/", client=client)
    until(lambda: prefetch(proxy)["predictions"] == 5)

    origin.serves("/", "new", **FRESH)
    proxy.purge(url="/")
    until(lambda: "/" in warmed(origin) and proxy.get("/", cache_control="only-if-cached").is_hit)

    assert proxy.get("/").text == "new"


def test_a_static_site_on_stock_nginx_is_warmed_with_no_setting(start, tmp_path):
    with nginx() as server:
        server.publish(FILES, age=86400)
        for _, client in zip(range(20), people(), strict=False):
            for path in PATH:
                ask(server.port, path, client=client, user_agent=BROWSER)
        until(lambda: len(server.log.read_text().splitlines()) == 60)
        assert forecache("train", server.log, "--state", tmp_path / "site" / "state").returncode == 0
        proxy = start(origin_url=server.url, folder=tmp_path / "site")
        until(lambda: proxy.stats()["model"]["loaded"])

        server.publish({f"/{number}/": "Filler" for number in range(12)}, age=86400)
        for number in range(12):
            proxy.get(f"/{number}/")
        until(lambda: "address" in proxy.stats()["guesses"]["sites"][0]["settled"])

        assert not proxy.get("/").is_hit
        until(lambda: proxy.get("/guide/", cache_control="only-if-cached", client="127.0.0.2").is_hit)

        answer = proxy.get("/guide/")
        assert (answer.is_hit, answer.text) == (True, FILES["/guide/"])


def looked_at(proxy):
    """How many views the warmer has dealt with."""
    figures = prefetch(proxy)
    return figures["predictions"] + figures["shed"]


def next_page_is_warmed_after_it_expired(proxy, clock, lifetime):
    """The whole loop: people browse, the server learns from its own log, and a later visitor gains."""
    visitors = people()
    for _, client in zip(range(20), visitors, strict=False):
        for path in PATH:
            assert proxy.get(path, client=client).status == 200
    until(lambda: proxy.stats()["model"].get("page_views", 0) >= 50)

    def later_visit():
        clock.advance(lifetime + 0.5)  # past the end of whatever copy the last visitor's request left
        client, before = next(visitors), looked_at(proxy)
        proxy.get("/", client=client)
        until(lambda: looked_at(proxy) > before and not prefetch(proxy)["queued"])
        return proxy.get("/guide/", client=client).is_hit

    until(later_visit)
    until(lambda: prefetch(proxy)["waits_saved"] > 0)


def test_the_server_learns_by_itself_and_warms(start, origin, clock):
    for path in PATH:
        origin.serves(path, path, cache_control="max-age=2")

    next_page_is_warmed_after_it_expired(
        start(training=SOON, environment=clock.environment), clock, lifetime=2
    )

    assert origin.fetches("/guide/")[-1].client == WARMER


def test_the_server_learns_by_itself_and_warms_before_apache(start, clock):
    with apache() as server:
        server.publish(FILES, age=86400)
        proxy = start("--page-ttl", "2", origin_url=server.url, training=SOON, environment=clock.environment)

        next_page_is_warmed_after_it_expired(proxy, clock, lifetime=2)

        assert '"GET /guide/ HTTP/1.1"' in server.log.read_text()
        until(lambda: any("/guide/ " in line and "purpose=warm" in line for line in proxy.log_lines()))
