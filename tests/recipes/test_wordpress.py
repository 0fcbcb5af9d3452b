"""The WordPress recipe in docs/recipes.md, in front of real WordPress."""

import json
import re
from itertools import count

import pytest

from forecache.config.state import StateFolder
from support.command import forecache
from support.proxy import Proxy, until
from support.warming import knowledge_of
from support.wordpress import PASSWORD, Visitor, wordpress

ADDRESSES = (f"127.0.1.{number}" for number in count(1))


@pytest.fixture(scope="module")
def site():
    with wordpress() as site:
        yield site


@pytest.fixture(scope="module")
def proxy(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    state = StateFolder(folder / "state")
    state.create()
    knowledge_of([["/sowing/", "/harvest/"], ["/sowing/", "/wp-login.php"]] * 20).save(
        state.path / "model.npz"
    )
    proxy = Proxy(
        folder,
        site.origin_url,
        listen=f"127.0.0.1:{site.public_port}",
        cache={"page_ttl": 300, "purge_from": ["127.0.0.1"]},
        training={"first_after": 3600},
    )
    yield proxy
    proxy.stop()
    assert "Traceback" not in proxy.output, proxy.output


@pytest.fixture
def stranger(proxy):
    """Makes a visitor with no cookies, at an address of their own."""
    return lambda: Visitor(proxy.port, next(ADDRESSES))


@pytest.fixture
def editor(stranger):
    editor = stranger()
    editor.get("/wp-login.php")
    assert editor.post("/wp-login.php", {"log": "editor", "pwd": PASSWORD, "testcookie": 1}).status == 302
    return editor


def from_the_store(stranger, target):
    """What strangers get once the page is shared: the first fetches it, the second has it checked."""
    answers = [stranger().get(target) for _ in range(3)]
    assert answers[-1].is_hit
    assert not any("set-cookie" in answer.headers for answer in answers)
    return answers[-1]


def rest(editor, route, body, **headers):
    """A write as the block editor makes it."""
    nonce = editor.get("/wp-admin/admin-ajax.php?action=rest-nonce").text
    headers = {"content_type": "application/json", "x_wp_nonce": nonce} | headers
    answer = editor.get(f"/wp-json/wp/v2/{route}", method="POST", body=body, **headers)
    assert answer.status in (200, 201), answer.text
    return answer.json()


def test_strangers_get_hits_and_the_next_page_is_warmed(site, stranger):
    site.publish("sowing", '<a href="/harvest/">Then</a>')
    site.publish("harvest", "Leeks in October")

    until(lambda: stranger().get("/sowing/") and "GET /harvest/ prefetch" in site.requests(), pause=0.5)
    harvest = stranger().get("/harvest/")

    assert harvest.is_hit and "Leeks in October" in harvest.text
    assert "GET /harvest/ -" not in site.requests()
    assert "GET /wp-login.php prefetch" not in site.requests()


def test_the_editors_page_and_the_public_one_stay_apart_in_either_order(site, stranger, editor):
    site.publish("compost", "Turn it weekly")

    assert "Howdy" in editor.get("/compost/").text
    assert "Howdy" not in from_the_store(stranger, "/compost/").text
    assert "Howdy" in editor.get("/compost/").text
    assert editor.get("/wp-admin/profile.php").status == 200
    assert stranger().get("/wp-admin/profile.php").status == 302

    log_out = re.search(r"/wp-login.php\?action=logout[^'\"]*", editor.get("/compost/").text)[0]
    editor.get(log_out.replace("&#038;", "&").replace("&amp;", "&"))
    assert "Howdy" not in editor.get("/compost/").text


def test_a_commenter_alone_sees_their_details_and_all_see_the_approved_comment(site, stranger, editor):
    post = site.publish("slugs", "Beer traps")
    commenter = stranger()
    form = {"author": "Slug Hater", "email": "hater@site.example", "comment": "Try copper tape"}
    posted = commenter.post(
        "/wp-comments-post.php", form | {"comment_post_ID": post, "wp-comment-cookies-consent": "yes"}
    )
    assert posted.status == 302

    theirs = commenter.get("/slugs/").text
    assert "hater@site.example" in theirs and "Try copper tape" in theirs
    public = from_the_store(stranger, "/slugs/").text
    assert "hater@site.example" not in public and "Slug Hater" not in public and "copper" not in public

    comment = re.search(r"#comment-(\d+)", posted.headers["location"])[1]
    rest(editor, f"comments/{comment}", json.dumps({"status": "approved"}))
    public = stranger().get("/slugs/").text
    assert "Try copper tape" in public and "hater@site.example" not in public


def test_an_unlocked_post_stays_locked_for_the_next_visitor(site, stranger):
    site.publish("shed", "The key is under the pot", password="trowel")
    friend = stranger()
    friend.post("/wp-login.php?action=postpass", {"post_password": "trowel"}, referer=f"{site.url}/shed/")

    for _ in range(2):
        assert "under the pot" in friend.get("/shed/").text
        for locked in [stranger().get("/shed/").text for _ in range(3)]:
            assert "post_password" in locked and "under the pot" not in locked


def test_an_upload_arrives_whole(stranger, editor):
    plan = b"".join(b"row %d: beans\n" % row for row in range(80_000))
    disposition = 'attachment; filename="plan.txt"'
    media = rest(editor, "media", plan, content_type="text/plain", content_disposition=disposition)

    assert stranger().get("/" + media["source_url"].split("/", 3)[3]).body == plan


def test_an_edit_shows_at_once_on_the_post_and_the_home_page(site, stranger, editor):
    post = site.publish("frost", "Expected in May")
    for target in ("/frost/", "/"):
        assert "Expected in May" in from_the_store(stranger, target).text

    rest(editor, f"posts/{post}", json.dumps({"content": "Over by April"}))

    for target in ("/frost/", "/"):
        assert "Over by April" in stranger().get(target).text
        assert "Expected in May" not in from_the_store(stranger, target).text


@pytest.mark.parametrize("status", ["draft", "private"])
def test_a_withdrawn_post_is_gone_at_once(site, stranger, editor, status):
    post = site.publish(f"rota-{status}", "Watering by turns")
    from_the_store(stranger, f"/rota-{status}/")

    rest(editor, f"posts/{post}", json.dumps({"status": status}))

    assert (
        "Watering by turns"
        in editor.get(f"/?p={post}&preview=true").text + editor.get(f"/rota-{status}/").text
    )
    assert stranger().get(f"/rota-{status}/").status == 404
    assert "Watering by turns" not in stranger().get(f"/?p={post}&preview=true").text


def doctor(site, *flags):
    done = forecache("doctor", site.url, "--origin", site.origin_url, "--pages", 2, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_doctor_advises_the_recipes_lifetime(site):
    assert doctor(site)["settings"] == "cache.page_ttl = 300"
    assert all(page["cached"] for page in doctor(site, "--page-ttl", 300)["pages"])


def test_doctor_finds_a_themes_phone_markup_and_nonce(site):
    footer = "echo wp_is_mobile() ? '<p>Tap</p>' : '<p>Hover</p>'; wp_nonce_field('vote');"
    plugin = site.add_plugin("footer", f"<?php add_action('wp_footer', function () {{ {footer} }});")
    try:
        findings = doctor(site, "--page-ttl", 86400)["pages"][0]["findings"]
    finally:
        plugin.unlink()

    assert {(each["kind"], each["level"]) for each in findings} == {("phones", "unsafe"), ("nonce", "unsafe")}
