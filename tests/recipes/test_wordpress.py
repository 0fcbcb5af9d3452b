"""The WordPress recipe in docs/wordpress.md, in front of real WordPress."""

import json
import re

import pytest

from forecache.config.state import StateFolder
from support.command import forecache
from support.proxy import Proxy, until
from support.warming import model_of
from support.wordpress import Visitor, wordpress


@pytest.fixture(scope="module")
def site():
    with wordpress() as site:
        yield site


@pytest.fixture(scope="module")
def proxy(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    state = StateFolder(folder / "state")
    state.create()
    model_of([["/sowing/", "/harvest/"], ["/sowing/", "/wp-login.php"]] * 20).save(state.path / "model.npz")
    with site.behind_forecache(folder, training={"first_after": 3600}) as proxy:
        yield proxy


@pytest.fixture
def stranger(site, proxy):
    return site.stranger


@pytest.fixture
def editor(site, proxy):
    return site.editor()


def test_strangers_get_hits_and_the_next_page_is_warmed(site, proxy, stranger):
    site.publish("sowing", '<a href="/harvest/">Then</a>')
    site.publish("harvest", "Leeks in October")

    site.settle(proxy)

    until(lambda: stranger().get("/sowing/") and "GET /harvest/ prefetch" in site.requests(), pause=0.5)
    harvest = stranger().get("/harvest/")

    assert harvest.is_hit and "Leeks in October" in harvest.text
    assert "GET /harvest/ -" not in site.requests()
    assert "GET /wp-login.php prefetch" not in site.requests()


def test_the_editors_page_and_the_public_one_stay_apart_in_either_order(site, stranger, editor):
    site.publish("compost", "Turn it weekly")

    assert "Howdy" in editor.get("/compost/").text
    assert "Howdy" not in site.from_the_store("/compost/").text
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
    public = site.from_the_store("/slugs/").text
    assert "hater@site.example" not in public and "Slug Hater" not in public and "copper" not in public

    comment = re.search(r"#comment-(\d+)", posted.headers["location"])[1]
    editor.rest(f"comments/{comment}", {"status": "approved"})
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


def test_cookies_given_before_forecache_was_installed_still_count(site, editor, tmp_path):
    site.publish("cellar", "Cider in the corner", password="apple")
    friend, commenter = site.stranger(), site.stranger()
    friend.post("/wp-login.php?action=postpass", {"post_password": "apple"}, referer=f"{site.url}/cellar/")
    form = {"author": "Pip", "email": "pip@site.example", "comment": "Lovely", "comment_post_ID": 1}
    with site.plugin("patient", "<?php add_filter('wp_is_comment_flood', '__return_false', 99);"):
        commenter.post("/wp-comments-post.php", form | {"wp-comment-cookies-consent": "yes"})
    cases = [(editor, "/", "Howdy"), (friend, "/cellar/", "Cider"), (commenter, "/hello-world/", "pip@")]

    new = Proxy(tmp_path, site.origin_url, "--app", "wordpress")
    try:
        for known, target, own in cases:
            visitor = Visitor(new.port, site.new_address(), site.host)
            assert own not in visitor.get(target).text and visitor.get(target).is_hit
            visitor.cookies = known.cookies
            assert own in visitor.get(target).text
    finally:
        new.stop()


def test_an_upload_arrives_whole(stranger, editor):
    plan = b"".join(b"row %d: beans\n" % row for row in range(80_000))
    disposition = 'attachment; filename="plan.txt"'
    media = editor.rest("media", plan, content_type="text/plain", content_disposition=disposition)

    assert stranger().get("/" + media["source_url"].split("/", 3)[3]).body == plan


def test_an_edit_shows_at_once_on_the_post_and_the_home_page(site, stranger, editor):
    post = site.publish("frost", "Expected in May")
    for target in ("/frost/", "/"):
        assert "Expected in May" in site.from_the_store(target).text

    editor.rest(f"posts/{post}", {"content": "Over by April"})

    for target in ("/frost/", "/"):
        assert "Over by April" in stranger().get(target).text
        assert "Expected in May" not in site.from_the_store(target).text


@pytest.mark.parametrize("status", ["draft", "private"])
def test_a_withdrawn_post_is_gone_at_once(site, stranger, editor, status):
    post = site.publish(f"rota-{status}", "Watering by turns")
    site.from_the_store(f"/rota-{status}/")

    editor.rest(f"posts/{post}", {"status": status})

    assert (
        "Watering by turns"
        in editor.get(f"/?p={post}&preview=true").text + editor.get(f"/rota-{status}/").text
    )
    assert stranger().get(f"/rota-{status}/").status == 404
    assert "Watering by turns" not in stranger().get(f"/?p={post}&preview=true").text


def test_a_stale_page_covers_a_database_that_is_down(site, proxy, stranger, editor):
    site.publish("drought", "Mulch the beds")
    site.from_the_store("/drought/")
    proxy.purge(url=f"{site.url}/drought/", soft=True)

    site.stop_database()
    try:
        covered, unseen, own = (
            stranger().get("/drought/"),
            stranger().get("/unseen/"),
            editor.get("/drought/"),
        )
    finally:
        site.start_database()

    assert covered.status == 200 and "Mulch the beds" in covered.text
    assert "fwd-status=500" in covered.cache_status
    assert unseen.status == own.status == 500 and "database connection" in unseen.text


def doctor(site, *flags):
    done = forecache("doctor", site.url, "--origin", site.origin_url, "--pages", 2, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_doctor_advises_the_preset(site):
    assert doctor(site)["settings"] == 'app = "wordpress"'
    assert all(page["cached"] for page in doctor(site, "--app", "wordpress")["pages"])


def test_doctor_finds_a_themes_phone_markup_and_nonce(site):
    footer = "echo wp_is_mobile() ? '<p>Tap</p>' : '<p>Hover</p>'; wp_nonce_field('vote');"
    with site.plugin("footer", f"<?php add_action('wp_footer', function () {{ {footer} }});"):
        findings = doctor(site, "--page-ttl", 86400)["pages"][0]["findings"]

    assert {(each["kind"], each["level"]) for each in findings} == {("phones", "note"), ("nonce", "unsafe")}
