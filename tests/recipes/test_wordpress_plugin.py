"""The plug-in in docs/wordpress.md, on a site with a host name and WP_HTTP_BLOCK_EXTERNAL."""

import pytest

from support.proxy import Proxy, free_port
from support.wordpress import purge_plugin, wordpress

IMAGE = "/wp-includes/images/w-logo-blue.png"
NOTICE = "was not purged"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    # With no warming, a page is in the store only if nothing purged it.
    unwarmed = {"prefetch": {"enabled": False}}
    with wordpress() as site, site.behind_forecache(tmp_path_factory.mktemp("proxy"), **unwarmed):
        yield site


@pytest.fixture
def editor(site):
    """An editor of a site that has had its first purge."""
    editor = site.editor()
    editor.rest("posts/1", {"content": "Welcome"})
    return editor


def is_stored(site, target, **options):
    return site.stranger().get(target, **options).is_hit


def test_an_edit_purges_pages_under_every_host_name_and_no_image(site, editor):
    site.publish("beans", "Sow in May")
    other = {"host": "shop.allotment.localhost"}
    with site.plugin("aliases", "<?php add_filter('redirect_canonical', '__return_false');"):
        site.from_the_store("/beans/")
        site.from_the_store("/beans/", **other)
        site.from_the_store(IMAGE, accept="image/*")

        editor.rest("posts/1", {"content": "Welcome back"})

        assert not is_stored(site, "/beans/") and not is_stored(site, "/beans/", **other)
        assert is_stored(site, IMAGE, accept="image/*")


def test_a_page_is_purged_though_another_plugin_replaces_the_tags(site, editor):
    with site.plugin("tags", "<?php add_action('wp', fn() => header('Surrogate-Key: theirs'));"):
        site.from_the_store("/")
        editor.rest("posts/1", {"content": "Tagged twice"})

        assert "Tagged twice" in site.stranger().get("/").text


def test_a_page_that_a_plugin_marks_as_not_for_caches_is_not_stored(site):
    site.publish("raffle", "Your ticket")
    with site.plugin("raffle", "<?php add_action('wp', fn() => define('DONOTCACHEPAGE', true));"):
        assert not any(is_stored(site, "/raffle/") for _ in range(3))
    site.from_the_store("/raffle/")


def test_the_first_purge_takes_pages_stored_before_the_plugin_came(site, editor):
    site.php("forecache_purge(); delete_option('forecache_error');")
    (site.folder / "site/wp-content/mu-plugins/forecache.php").unlink()
    site.from_the_store("/")
    site.add_plugin("forecache", purge_plugin())

    editor.rest("posts/1", {"content": "Newly installed"})

    assert "Newly installed" in site.stranger().get("/").text


def test_a_changed_setting_shows_at_once(site, editor):
    site.from_the_store("/")
    editor.rest("settings", {"title": "Plot Nine"})
    assert "Plot Nine" in site.from_the_store("/").text

    site.php("update_option('blogname', 'Plot Ten');")
    assert "Plot Ten" in site.stranger().get("/").text


def test_a_changed_widget_shows_at_once(site, editor):
    sidebar = """<?php
        add_action('widgets_init', fn() => register_sidebar(['id' => 'side']));
        add_action('wp_footer', fn() => dynamic_sidebar('side'));"""
    with site.plugin("sidebar", sidebar):
        made = editor.rest("widgets", {"id_base": "block", "instance": {"raw": {"content": "Shut"}}})
        editor.rest("sidebars/side", {"widgets": [made["id"]]})
        assert "Shut" in site.from_the_store("/").text

        editor.rest(f"widgets/{made['id']}", {"instance": {"raw": {"content": "Open on Sunday"}}})

        assert "Open on Sunday" in site.stranger().get("/").text


def test_drafts_transients_schedules_and_counters_purge_nothing(site, editor):
    busy = """<?php add_action('init', function () {
        set_transient('weather', microtime(), 60);
        wp_schedule_single_event(time() + 60, 'water', [microtime()]);
        if (!str_contains($_SERVER['REQUEST_URI'], 'wp-json')) update_option('visits', microtime());
    });"""
    editor.get("/wp-admin/")
    with site.plugin("busy", busy):
        site.from_the_store("/sample-page/")

        site.stranger().get("/?s=leeks")
        site.stranger().post("/", {"vote": 1})
        editor.get("/sample-page/")
        editor.post("/wp-admin/admin-ajax.php", {"action": "heartbeat"})
        editor.rest("posts", {"title": "Not yet", "status": "draft"})

        assert is_stored(site, "/sample-page/")


def test_a_deleted_upload_is_gone_at_once(site, editor):
    file = {"content_type": "text/plain", "content_disposition": 'attachment; filename="rota.txt"'}
    media = editor.rest("media", b"Watering by turns", **file)
    target = media["source_url"].removeprefix(site.url)
    site.php(f"touch(get_attached_file({media['id']}), time() - 86400);")
    site.from_the_store(target, accept="*/*")

    editor.rest(f"media/{media['id']}", {"force": True}, method="DELETE")

    assert site.stranger().get(target, accept="*/*").status == 404


@pytest.mark.parametrize("listener", ["nothing", "the origin"])
def test_a_failed_purge_is_logged_and_shown_until_it_is_made_good(site, editor, listener):
    port, cause = (
        (free_port(), "Connection refused") if listener == "nothing" else (site.port, "another server")
    )
    site.from_the_store("/")

    with site.purging_at(port):
        editor.rest("posts/1", {"content": f"Sent to {listener}"})
        assert f"{NOTICE} ({cause}" in editor.get("/wp-admin/edit.php").text
    assert f"{NOTICE} ({cause}" in (site.folder / "apache.log").read_text()
    assert f"Sent to {listener}" not in site.stranger().get("/").text

    assert NOTICE not in editor.get("/wp-admin/edit.php").text
    assert f"Sent to {listener}" in site.stranger().get("/").text


@pytest.mark.parametrize(("enabled", "error"), [(True, f"{NOTICE} (HTTP/1.1 4"), (False, "")])
def test_a_refusal_is_a_failure_and_trial_mode_is_none(site, editor, tmp_path, enabled, error):
    cache = {"enabled": enabled, "purge_from": [] if enabled else ["127.0.0.1"]}
    other = Proxy(tmp_path, site.origin_url, cache=cache)
    try:
        with site.purging_at(other.port):
            editor.rest("posts/1", {"content": "Elsewhere"})
    finally:
        other.stop()

    recorded = site.php("echo get_option('forecache_error');")
    assert error in recorded and bool(recorded) == enabled
