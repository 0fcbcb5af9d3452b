import pytest

from support.browser import chromium, expect
from support.crawling import GPTBOT
from support.fleet import Valkey
from support.history import with_history
from support.proxy import until
from support.warming import model_of
from support.web_servers import nginx

MARKUP = "/<img/src=x/onerror=alert(1)>'\"</code><script>alert(2)</script>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as context:
        yield context


@pytest.fixture
def tab(browser):
    """Fails the test on a script's error or a dialog."""
    tab, troubles = browser.new_page(), []
    tab.on("pageerror", lambda error: troubles.append(error))
    tab.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    yield tab
    tab.close()
    assert troubles == []


@pytest.fixture
def busy(tmp_path, origin, start):
    """A server with a model and a forecast, to which visitors have sent markup."""
    folder = with_history(tmp_path / "site")
    model_of([["/", MARKUP, "/" + "long" * 60]] * 9).save(folder / "state/model.npz")
    proxy = start(folder=folder)
    proxy.get(MARKUP, user_agent='<img src=x onerror=alert(3)>"=Markupbot/1.0 </td>')
    proxy.get("/", cookie="<b>bold</b>=1")
    until(lambda: proxy.stats()["model"]["loaded"])
    return proxy


def dashboard(proxy, password=""):
    return f"http://{password}127.0.0.1:{proxy.admin_port}/"


def test_an_empty_dashboard_explains_itself_and_then_fills_without_a_reload(tab, proxy):
    tab.goto(dashboard(proxy))
    expect(tab.locator(".empty")).to_have_count(9)
    expect(tab.locator("#forecast")).to_contain_text("forecache train")
    expect(tab.locator("#simulated")).to_be_hidden()

    proxy.get("/", user_agent=GPTBOT, x_forwarded_for="192.0.2.9")
    expect(tab.locator("#crawlers")).to_contain_text("GPTBot unverified")
    expect(tab.locator("#notices")).to_contain_text("trusted_proxies")
    proxy.stop()
    expect(tab.locator("#notices")).to_contain_text("does not answer")


def test_markup_stays_text_and_nothing_comes_from_another_host(tab, busy):
    asked, complaints = [], []
    tab.on("request", lambda request: asked.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    policy = tab.goto(dashboard(busy)).headers["content-security-policy"]

    expect(tab.locator("#paths")).to_contain_text(MARKUP)
    expect(tab.locator("#crawlers")).to_contain_text("Markupbot")
    expect(tab.locator("#reasons")).to_contain_text("<b>bold</b>")
    expect(tab.locator("#forecast .band")).to_have_count(1)
    expect(tab.locator("#hours .column")).to_have_count(24)
    assert tab.locator("main img, main script, code *").count() == 0
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert complaints == [] and all(url.startswith(dashboard(busy)) for url in asked)
    assert not any(word in tab.inner_text("main") for word in ("NaN", "undefined", "null"))


def test_it_fits_a_phone_and_follows_the_dark(tab, busy):
    tab.set_viewport_size({"width": 320, "height": 640})
    tab.goto(dashboard(busy))
    expect(tab.locator("#paths")).to_contain_text("longlong")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 320

    expect(tab.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")
    tab.emulate_media(color_scheme="dark")
    expect(tab.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")


def test_kept_answers_and_what_the_site_varies_by_are_shown(tab, guessing):
    tab.set_viewport_size({"width": 320, "height": 640})
    tab.goto(dashboard(guessing))

    expect(tab.locator("#guesses code")).to_have_text(["header hx-request", "language"])
    expect(tab.locator("#keeping dd").first).to_have_text(str(guessing.stats()["keeping"]["answers"]))
    expect(tab.locator("#keeping dd").nth(1)).to_contain_text("%)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_surge_is_shown(tab, origin, busy):
    origin.serves("/", cache_control="max-age=600")
    for _ in range(2 * busy.stats()["crawlers"]["surge"]["threshold"]):
        busy.get("/", user_agent=GPTBOT)
    tab.goto(dashboard(busy))

    expect(tab.locator("#notices")).to_contain_text("Crawler surge")
    expect(tab.locator("#fleet")).to_be_hidden()


def test_a_fleet_is_shown_and_so_is_its_loss(tmp_path, tab, start):
    valkey = Valkey(tmp_path / "valkey")
    try:
        first, _ = [start(fleet={"url": valkey.url}) for _ in range(2)]
        tab.goto(dashboard(first))
        expect(tab.locator("#fleet")).to_contain_text("All 2 nodes")
        assert "forecache_fleet_nodes 2" in first.admin("/metrics").text
    finally:
        valkey.kill()
    expect(tab.locator("#notices")).to_contain_text("The fleet")


def test_the_token_opens_it_as_a_password(tab, start):
    tab.goto(dashboard(start(admin={"token": "sesame"}), "owner:sesame@"))

    expect(tab.locator(".tile")).to_have_count(4)


def test_it_works_behind_a_proxy_that_sends_its_own_host(tab, start):
    with nginx(f"location / {{ proxy_pass {dashboard(start(admin={'token': 'sesame'}))}; }}") as front:
        tab.goto(f"http://owner:sesame@127.0.0.1:{front.port}/")

        expect(tab.locator(".tile")).to_have_count(4)
