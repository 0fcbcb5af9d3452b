"""--app django, in front of real Django."""

import re

import pytest

from support.command import doctors_report
from support.django_site import PASSWORD, django_site
from support.proxy import ask
from support.strangers import from_the_store, stranger


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with django_site(tmp_path_factory.mktemp("django")) as site:
        yield site


@pytest.fixture
def proxy(site, start):
    return start("--app", "django", origin_url=site.origin_url)


def token_in(answer):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', answer.text)[1]


def submit(visitor, target, form, found_at=None):
    token = token_in(visitor.get(found_at or target))
    answer = visitor.post(target, form | {"csrfmiddlewaretoken": token})
    assert answer.status == 302, answer.text
    return visitor


def test_doctor_advises_the_preset_and_leaves_the_form_alone(site):
    before, after = (doctors_report(site.origin_url, *flags) for flags in ([], ["--app", "django"]))

    assert (before["app"], before["settings"]) == ("django", 'app = "django"')
    assert [page["reason"] for page in after["pages"]] == [None, "sets-cookie"]
    assert after["changes"] == []


def test_a_user_gets_their_own_page_and_strangers_never_do(proxy):
    editor = submit(stranger(proxy), "/admin/login/", {"username": "editor", "password": PASSWORD})

    assert "Hello, editor" in editor.get("/").text
    assert "Hello, stranger" in from_the_store(proxy, "/").text
    assert "Hello, editor" in editor.get("/").text


def test_a_login_from_before_forecache_counts(site, start, proxy):
    earlier = start(origin_url=site.origin_url)
    editor = submit(stranger(earlier), "/admin/login/", {"username": "editor", "password": PASSWORD})
    from_the_store(proxy, "/")

    assert "Hello, editor" in stranger(proxy, sessionid=editor.cookies["sessionid"]).get("/").text


def test_each_visitor_gets_a_form_that_works_and_only_their_own_message(proxy):
    from_the_store(proxy, "/thanks/")

    visitors = [submit(stranger(proxy), "/contact/", {"club": club, "next": "/thanks/"}) for club in "ABCD"]

    assert len({visitor.cookies["csrftoken"] for visitor in visitors}) == 4
    assert "was added" not in from_the_store(proxy, "/thanks/").text
    for visitor in visitors:
        assert [visitor.get("/thanks/").text.count("was added") for _ in range(2)] == [1, 0]


def test_each_language_has_its_own_shared_copy(proxy):
    chooser = submit(stranger(proxy), "/i18n/setlang/", {"language": "de"}, found_at="/contact/")

    for _ in range(2):
        assert "Monday" in from_the_store(proxy, "/").text
        assert "Montag" in from_the_store(proxy, "/", django_language="de").text
        assert "lundi" in from_the_store(proxy, "/", django_language="fr").text
    assert "Montag" in chooser.get("/").text


def test_a_purge_from_the_same_machine_shows_an_edit(proxy):
    from_the_store(proxy, "/clubs/")
    submit(stranger(proxy), "/contact/", {"club": "Beekeepers", "next": "/"})
    assert "Beekeepers" not in stranger(proxy).get("/clubs/").text

    assert ask(proxy.port, "/clubs/", method="PURGE").status == 200

    assert "Beekeepers" in from_the_store(proxy, "/clubs/").text


def test_a_stale_copy_covers_a_lost_database(site, proxy):
    from_the_store(proxy, "/")
    proxy.purge(all=True, soft=True)
    aside = site.database.rename(site.database.with_suffix(".aside"))
    try:
        statuses = [stranger(proxy).get(target).status for target in ("/", "/never-stored/")]
    finally:
        aside.replace(site.database)

    assert statuses == [200, 500]
