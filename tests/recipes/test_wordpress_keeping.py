"""The promise of docs/keeping.md on real WordPress, with the flag and no plug-in."""

import html
import re
import time
from functools import partial
from itertools import count

import pytest

from support.proxy import ask, until
from support.wordpress import wordpress

TTL = 2
AJAX = "/wp-admin/admin-ajax.php"
UNREAD = [f"/unread-{number}/" for number in range(3)]
SIDEBAR = """<?php
    add_action('widgets_init', fn() => register_sidebar(['id' => 'side']));
    add_action('wp_footer', fn() => dynamic_sidebar('side'));"""
_NUMBERS = count()


@pytest.fixture(scope="module")
def site():
    with wordpress(purges=False) as site:
        site.add_plugin("sidebar", SIDEBAR)
        site.php("update_option('blog_public', 1); update_option('comment_previously_approved', 0);")
        for target in UNREAD:
            site.publish(target.strip("/"), "Nobody has opened this")
        yield site


@pytest.fixture(scope="module")
def proxy(site, tmp_path_factory):
    # With no warming, whatever is refetched was refetched for the promise.
    settings = {"prefetch": {"enabled": False}, "training": {"first_after": 3600}}
    with site.behind_forecache(tmp_path_factory.mktemp("proxy"), "--page-ttl", str(TTL), **settings) as proxy:
        site.settle(proxy)
        yield proxy


@pytest.fixture(scope="module")
def editor(site, proxy):
    return site.editor()


def keeping(proxy):
    return proxy.stats()["keeping"]


def is_kept(answer):
    return "detail=kept" in answer.cache_status


def view(site, target):
    return site.stranger().get(target)


def outlive(site, *targets):
    """Leaves these pages kept and past their lifetime. Site checks go to the searches, which are older."""
    for _ in range(3):
        view(site, f"/?s=older+{next(_NUMBERS)}")
    for target in targets:
        site.stranger().get(target, cache_control="no-cache")
        assert view(site, target).is_hit
    until_kept(site)


def until_kept(site):
    """A lifetime passes, and the site has just been checked."""
    witness = f"/?s=newer+{next(_NUMBERS)}"
    until(lambda: is_kept(view(site, witness)), pause=0.1)


def expect(site, text, *targets, is_there=True):
    """Each page changes by the end of its lifetime: none is served past that while it is out of date."""

    def has_changed(target):
        answer = view(site, target)
        is_current = (text in answer.text) == is_there
        assert is_current or not is_kept(answer), f"{target} was kept"
        return is_current

    for target in targets:
        until(partial(has_changed, target), pause=0.1)


def field(page, name):
    return re.search(rf'name="{name}" value="(\w+)"', page)[1]


def test_the_sitemaps_pages_are_warmed_for_their_first_visitor(site, start):
    proxy = start("--app", "wordpress", origin_url=site.origin_url)
    earlier = len(site.requests())
    site.settle(proxy)

    def are_warmed():
        site.stranger(proxy).get(f"/?s=earning+{next(_NUMBERS)}")
        return {f"GET {target} prefetch" for target in UNREAD} <= {*site.requests()[earlier:]}

    until(are_warmed, pause=0.2)

    # The last may still be on its way to the store.
    until(lambda: sum(" /unread-" in line for line in proxy.log_lines()) >= len(UNREAD))
    for answer in (site.stranger(proxy).get(target) for target in UNREAD):
        assert answer.is_hit and "Nobody has opened this" in answer.text


def test_unedited_pages_are_hits_after_many_lifetimes_whoever_looks_around(site, proxy):
    outlive(site, *UNREAD)
    before, began = keeping(proxy), time.monotonic()

    editor = site.editor()
    screens = ["", "edit.php", "edit.php?s=leeks&action=-1", "post.php?post=1&action=edit", "upload.php"]
    screens += ["edit-comments.php", "plugins.php", "options-general.php", "load-styles.php?load=login"]
    screens += ["admin-ajax.php?action=rest-nonce", "admin-ajax.php?action=dashboard-widgets"]
    for target in ["/", "/hello-world/?replytocom=1", *(f"/wp-admin/{screen}" for screen in screens)]:
        assert editor.get(target).status == 200, target
    assert editor.post(AJAX, {"action": "query-attachments"}).json()["success"]
    nonce = re.search(r'heartbeatSettings = {"nonce":"(\w+)"', editor.get("/wp-admin/").text)[1]
    assert "server_time" in editor.post(AJAX, {"action": "heartbeat", "_nonce": nonce}).json()
    leave_the_editor(editor)
    editor.rest("users/me", {"meta": {"persisted_preferences": {}}})
    until(lambda: time.monotonic() > began + 3 * TTL)
    until_kept(site)

    assert all(view(site, target).is_hit for target in UNREAD)
    after = keeping(proxy)
    assert after["answers"] > before["answers"]
    assert all(after[name] == before[name] for name in ("edits", "site_changes", "out_of_date"))


def leave_the_editor(editor):
    """The beacon that a closing tab sends."""
    page = editor.get("/wp-admin/post.php?post=1&action=edit").text
    fields = {"action": "wp-remove-post-lock", "post_ID": 1}
    fields["_wpnonce"] = re.search(r'"unlockNonce":"(\w+)"', page)[1]
    fields["active_post_lock"] = re.search(r'"activePostLock":"([\d:]+)"', page)[1]
    parts = [
        f'--x\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
        for name, value in fields.items()
    ]
    kind = "multipart/form-data; boundary=x"
    assert editor.get(AJAX, method="POST", body="".join(parts) + "--x--\r\n", content_type=kind).text == "1"


def test_an_edit_shows_on_the_post_and_its_lists_with_no_old_answer(site, editor):
    post = site.publish("frost", "Expected in May")
    targets = ["/frost/", "/", "/category/uncategorized/"]
    outlive(site, *targets)

    editor.rest(f"posts/{post}", {"content": "Over by April"})

    expect(site, "Over by April", *targets)


def test_a_quick_edit_shows_though_it_goes_where_heartbeats_do(site, editor):
    post = site.publish("marrow", "Feed it")
    form = {"action": "inline-save", "post_ID": post, "post_type": "post", "screen": "edit-post"}
    form |= {"_status": "publish", "post_title": "Prize marrow", "post_name": "marrow", "post_view": "list"}
    form["_inline_edit"] = field(editor.get("/wp-admin/edit.php").text, "_inline_edit")
    outlive(site, "/marrow/", "/")

    assert "Prize marrow" in editor.post(AJAX, form).text

    expect(site, "Prize marrow", "/marrow/", "/")


def test_a_strangers_comment_shows_and_other_pages_stay_kept(site, proxy):
    post = site.publish("slugs", "Beer traps")
    outlive(site, "/slugs/", "/sample-page/")
    form = {"author": "Pip", "email": "pip@site.example", "comment": "Try copper", "comment_post_ID": post}

    site.stranger().post("/wp-comments-post.php", form, referer=f"{site.url}/slugs/")

    expect(site, "Try copper", "/slugs/")
    assert view(site, "/sample-page/").is_hit


def test_a_widget_shows_on_every_page(site, editor):
    widget = editor.rest("widgets", {"id_base": "block", "instance": {"raw": {"content": "Shut"}}})["id"]
    editor.rest("sidebars/side", {"widgets": [widget]})
    outlive(site, *UNREAD)

    editor.rest(f"widgets/{widget}", {"instance": {"raw": {"content": "Open on Sunday"}}})

    expect(site, "Open on Sunday", *UNREAD)


def test_a_post_that_is_trashed_by_its_link_is_gone(site, editor):
    post = site.publish("rota", "Watering by turns")
    links = html.unescape(editor.get("/wp-admin/edit.php").text)
    trash = re.search(rf"/wp-admin/post.php\?post={post}&action=trash&_wpnonce=\w+", links)[0]
    outlive(site, "/rota/", "/")

    assert editor.get(trash).status == 302

    expect(site, "Watering by turns", "/rota/", "/", is_there=False)
    assert view(site, "/rota/").status == 404


def test_a_scheduled_post_shows_after_one_old_answer_at_most(site, proxy):
    site.php("""$post = wp_insert_post(['post_title' => 'Seed swap', 'post_status' => 'future',
        'post_date' => gmdate('Y-m-d H:i:s', time() + 3600)]);
        $now = gmdate('Y-m-d H:i:s');
        $wpdb->update($wpdb->posts, ['post_date' => $now, 'post_date_gmt' => $now], ['ID' => $post]);
        _set_cron_array([]);
        wp_schedule_single_event(time(), 'publish_future_post', [$post]);""")
    outlive(site, "/")

    # As the system's cron does it, out of the proxy's sight.
    assert ask(site.port, "/wp-cron.php", host=site.host).status == 200

    found_old = keeping(proxy)["out_of_date"]
    if is_kept(first := view(site, "/")) and "Seed swap" not in first.text:
        until(lambda: keeping(proxy)["out_of_date"] > found_old, pause=0.1)
    expect(site, "Seed swap", "/")


def test_a_theme_file_changed_on_disk_shows_everywhere_with_no_visitor_to_find_it(site, proxy):
    outlive(site, "/", *UNREAD)
    changes = keeping(proxy)["site_changes"]
    theme = site.folder / "site/wp-content/themes" / site.php("echo get_template();")

    with (theme / "parts/footer.html").open("a") as footer:
        footer.write("<p>Gates shut at dusk</p>")
    # A check that is late ends keeping too, so the bound holds however slow the machine is.
    bound = time.monotonic() + 3 * TTL
    until(lambda: keeping(proxy)["site_changes"] > changes or time.monotonic() > bound, pause=0.1)

    assert all("Gates shut at dusk" in view(site, target).text for target in ("/", *UNREAD))
