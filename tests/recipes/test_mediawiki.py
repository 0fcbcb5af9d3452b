"""--app mediawiki and the recipe in docs/recipes.md, in front of real MediaWiki."""

import re

import pytest

from support.command import doctors_report
from support.mediawiki import PASSWORD, PREFIX, mediawiki
from support.proxy import until
from support.strangers import from_the_store, stranger

MAIN = "/index.php/Main_Page"
LOGIN = "/index.php?title=Special:UserLogin"


@pytest.fixture(scope="module")
def wiki():
    with mediawiki() as wiki:
        wiki.as_installed = doctors_report(wiki.url + MAIN, "--origin", wiki.origin_url, "--pages", 1)
        wiki.follow_the_recipe()
        yield wiki


@pytest.fixture
def proxy(wiki, start):
    return start("--app", "mediawiki", origin_url=wiki.origin_url, listen=f"127.0.0.1:{wiki.public_port}")


def api(visitor, **form):
    return visitor.post("/api.php", {"format": "json"} | form).json()


def with_token(visitor, **form):
    token = api(visitor, action="query", meta="tokens")["query"]["tokens"]["csrftoken"]
    return api(visitor, **form, token=token)


def log_in(visitor, **more):
    token = re.search(r'name="wpLoginToken"[^>]* value="([^"]+)"', visitor.get(LOGIN).text)[1]
    form = {"wpName": "Editor", "wpPassword": PASSWORD, "wpLoginToken": token, "authAction": "login"}
    assert visitor.post(LOGIN, form | more).status == 302
    return visitor


def user_of(answer):
    return re.search(r'"wgUserName":"?(\w+)', answer.text)[1]


def test_doctor_advises_the_preset_and_the_wikis_own_setting(wiki):
    advice = " ".join(change["change"] for change in wiki.as_installed["changes"])
    report = doctors_report(wiki.url + MAIN, "--origin", wiki.origin_url, "--pages", 1, "--app", "mediawiki")

    assert "--app mediawiki" in advice and "$wgUseCdn" in advice
    assert wiki.as_installed["settings"] == 'app = "mediawiki"'
    assert (report["pages"][0]["lifetime"], report["changes"]) == (18000, [])


def test_a_user_gets_their_own_page_and_strangers_never_do(proxy):
    editor = log_in(stranger(proxy))

    assert user_of(editor.get(MAIN)) == "Editor"
    assert user_of(from_the_store(proxy, MAIN)) == "null"
    assert user_of(editor.get(MAIN)) == "Editor"


@pytest.mark.parametrize("kept", [["_session", "UserID"], ["Token", "UserID"]])
def test_a_login_from_before_forecache_is_known_by_the_wikis_prefix(wiki, start, kept):
    earlier, proxy = (start("--app", "mediawiki", origin_url=wiki.origin_url) for _ in range(2))
    cookies = log_in(stranger(earlier), wpRemember=1).cookies
    from_the_store(proxy, MAIN)

    editor = stranger(proxy, **{PREFIX + name: cookies[PREFIX + name] for name in kept})

    assert user_of(editor.get(MAIN)) == "Editor"


def test_the_name_that_is_left_after_logging_out_costs_no_hits_and_still_fills_the_form(proxy):
    left = {f"{PREFIX}UserName": log_in(stranger(proxy)).cookies[f"{PREFIX}UserName"]}

    assert user_of(from_the_store(proxy, MAIN, **left)) == "null"
    assert 'value="Editor"' in stranger(proxy, **left).get(LOGIN).text
    assert 'value="Editor"' not in stranger(proxy).get(LOGIN).text


def test_an_edit_purges_the_article(proxy):
    editor, article = log_in(stranger(proxy)), "/index.php/Leeks"
    with_token(editor, action="edit", title="Leeks", text="Sow in March")
    until(lambda: "Sow in March" in stranger(proxy).get(article).text)
    assert "Sow in March" in from_the_store(proxy, article).text

    with_token(editor, action="edit", title="Leeks", text="Sow in April")

    # The wiki sends its purges once it has answered.
    until(lambda: "Sow in April" in stranger(proxy).get(article).text)


def test_a_page_about_the_visitors_address_is_each_ones_own(proxy):
    answers = [stranger(proxy).get("/index.php/Special:MyTalk") for _ in range(4)]

    assert len({re.search(r"User.talk:(127[.\d]+)", answer.text)[1] for answer in answers}) == 4
