"""Hints as a real browser takes them."""

import json

import pytest

from forecache.config.state import StateFolder
from support.bench import BROWSER, page
from support.browser import chromium
from support.command import forecache
from support.fleet import Valkey
from support.proxy import ask, until
from support.warming import model_of
from support.web_servers import nginx

LINKS = """<a id=next href="/next">Next</a> <a id=own href="/own">Own</a> <a href="/logout">Log out</a>
<form method=post action="/login"><button>Log in</button></form>"""
DELIVERY = "performance.getEntriesByType('navigation')[0].deliveryType"


def greeting(title):
    def answer(seen):
        who = "Ada" if "session=ada" in seen.headers.get("cookie", "") else "stranger"
        return page(f"<h1>{title} for {who}</h1>{LINKS}", cache_control="max-age=300")

    return answer


@pytest.fixture
def fleet():
    return {}


@pytest.fixture
def proxy(fleet, start, origin, tmp_path):
    origin.serves("/", greeting("Home"))
    origin.serves("/next", greeting("Next"), delay=0.1)
    origin.serves("/own", greeting("Own"))
    origin.serves("/login", status=303, location="/welcome", set_cookie="session=ada")
    origin.serves("/welcome", "Welcome", cache_control="no-store")
    state = StateFolder(tmp_path / "site" / "state")
    state.create()
    model_of([["/", "/next"], ["/", "/logout"]] * 20).save(state.path / "model.npz")
    proxy = start(
        folder=tmp_path / "site", hints={"enabled": True}, fleet=fleet, training={"first_after": 3600}
    )
    # The model is loaded in the background. It is there once another visitor is given a hint.
    until(lambda: hints_next(proxy))
    return proxy


def hints_next(proxy):
    visitor = {"client": "127.0.0.2", "host": proxy.url.removeprefix("http://")}
    rules = proxy.get("/", **visitor).headers["speculation-rules"].strip('"')
    return "/next" in proxy.get(rules, **visitor).text


@pytest.fixture(scope="module")
def shared_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile"), user_agent=BROWSER) as context:
        yield context


@pytest.fixture
def browser(shared_browser, proxy):
    yield shared_browser
    shared_browser.clear_cookies()
    for tab in shared_browser.pages[1:]:
        tab.close()


def logged(proxy, target):
    """The status and purpose of each line for the browser's requests."""
    lines = [
        line for line in proxy.log_lines() if line.startswith("127.0.0.1 ") and f'"GET {target} ' in line
    ]
    return [(line.split()[8], line.partition("purpose=")[2].split()[0]) for line in lines]


def wait_for(tab, condition):
    """Playwright lets the browser go on only while it is being called."""
    until(lambda: tab.wait_for_timeout(20) or condition())


def home_with_prefetch(browser, proxy):
    tab = browser.new_page()
    tab.goto(proxy.url)
    wait_for(tab, lambda: logged(proxy, "/next"))
    assert logged(proxy, "/next") == [("200", "prefetch")]
    return tab


def test_a_hinted_click_is_served_from_the_prefetch_and_counts_as_one_view(browser, proxy, origin, tmp_path):
    tab = home_with_prefetch(browser, proxy)
    tab.click("#next")

    assert tab.inner_text("h1") == "Next for stranger"
    assert tab.evaluate(DELIVERY) == "navigational-prefetch"
    wait_for(tab, lambda: len(logged(proxy, "/next")) > 1)
    assert logged(proxy, "/next") == [("200", "prefetch"), ("200", "hinted")]
    assert len(origin.fetches("/next")) == 1
    assert not origin.fetches("/logout") and not origin.fetches("/_forecache/rules")

    browsers_log = tmp_path / "access.log"
    browsers_log.write_text(
        "".join(f"{line}\n" for line in proxy.log_lines() if line.startswith("127.0.0.1 "))
    )
    trained = forecache("train", browsers_log, "--state", tmp_path / "trained", "--json")
    assert json.loads(trained.stdout)["page_views"] == 2


def log_in_by_form_in_another_tab(browser, tab, proxy):
    other = browser.new_page()
    other.goto(proxy.url + "/own")
    other.click("button")
    other.wait_for_url("**/welcome")
    other.close()


def log_in_by_script(browser, tab, proxy):
    tab.evaluate("fetch('/login', {method: 'POST'}).then(answer => answer.text())")


def log_in_by_link(browser, tab, proxy):
    tab.evaluate("fetch('/login').then(answer => answer.text())")


def log_in_by_a_scripts_own_cookie(browser, tab, proxy):
    tab.evaluate("document.cookie = 'session=ada'; fetch('/welcome').then(answer => answer.text())")


@pytest.mark.parametrize(
    "log_in",
    [log_in_by_form_in_another_tab, log_in_by_script, log_in_by_link, log_in_by_a_scripts_own_cookie],
)
def test_logging_in_never_shows_the_anonymous_page(browser, proxy, log_in):
    tab = home_with_prefetch(browser, proxy)
    log_in(browser, tab, proxy)
    tab.click("#next")

    assert tab.inner_text("h1") == "Next for Ada"


class TestWorkersBehindNginx:
    """nginx makes a new connection for each request, so each may reach another worker."""

    @pytest.fixture
    def fleet(self, tmp_path):
        valkey = Valkey(tmp_path / "valkey")
        yield {"url": valkey.url, "timeout": 10, "workers": 3}
        valkey.kill()

    def test_a_hinted_click_and_a_login(self, browser, proxy, origin):
        until(lambda: all(hints_next(proxy) for _ in range(20)))  # every worker has the model
        with nginx(f"location / {{ proxy_pass {proxy.url}; proxy_set_header Host $http_host; }}") as front:
            proxy.url = front.url
            origin.seen.clear()
            ask(front.port, "/next", user_agent="curl/8.0")
            tab = browser.new_page()
            tab.goto(front.url)
            wait_for(tab, lambda: ("200", "prefetch") in logged(proxy, "/next"))
            tab.click("#next")
            assert tab.evaluate(DELIVERY) == "navigational-prefetch"
            wait_for(tab, lambda: ("200", "hinted") in logged(proxy, "/next"))
            assert len(origin.fetches("/next")) == 1

            tab.goto(front.url)
            wait_for(tab, lambda: logged(proxy, "/next").count(("200", "prefetch")) == 2)
            log_in_by_a_scripts_own_cookie(browser, tab, proxy)
            tab.click("#next")
            assert tab.inner_text("h1") == "Next for Ada"
        assert logged(proxy, "/next").count(("200", "hinted")) == 1


@pytest.mark.parametrize("inline", [True, False], ids=["in the page", "in a header"])
def test_a_sites_own_rules_go_on_working(browser, proxy, origin, inline):
    rules = json.dumps({"prefetch": [{"urls": ["/own"]}]})
    origin.serves("/rules.json", rules, content_type="application/speculationrules+json")
    script = f"<script type=speculationrules>{rules}</script>" if inline else ""
    header = None if inline else '"/rules.json"'
    origin.serves("/", LINKS + script, cache_control="max-age=300", speculation_rules=header)
    origin.serves("/own", "<h1>Own</h1>", cache_control="private")
    proxy.purge(url="/")

    tab = home_with_prefetch(browser, proxy)
    wait_for(tab, lambda: logged(proxy, "/own"))
    tab.click("#own")

    assert tab.inner_text("h1") == "Own"
    assert tab.evaluate(DELIVERY) == "navigational-prefetch"
