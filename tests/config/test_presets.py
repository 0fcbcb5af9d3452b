import pytest

from forecache.config.errors import UserError
from forecache.config.load import load_settings
from forecache.config.presets import overrides
from forecache.config.settings import Settings
from forecache.config.values import PRESETS
from support.command import forecache
from support.needs import ROOT

every_app = pytest.mark.parametrize("app", PRESETS)


def test_the_owners_lists_add_to_a_preset_and_other_values_override_it(tmp_path, monkeypatch):
    config = tmp_path / "forecache.toml"
    config.write_text("app = 'wordpress'\n[cache]\ncover_500 = false\npurge_from = ['10.0.0.7', '::1']")
    monkeypatch.setenv("FORECACHE_CACHE__SESSION_COOKIES", "member, club_*")
    preset = load_settings(flags={"app": "wordpress"}).cache
    monkeypatch.delenv("FORECACHE_CACHE__SESSION_COOKIES")

    settings = load_settings(config, {"cache.page_ttl": 0})

    assert preset.session_cookies == [*settings.cache.session_cookies, "member", "club_*"]
    assert "wordpress_logged_in_*" in settings.cache.session_cookies
    assert list(map(str, settings.cache.purge_from)) == ["127.0.0.1/32", "::1/128", "10.0.0.7/32"]
    assert (preset.page_ttl, preset.cover_500) == (300, True)
    assert (settings.cache.page_ttl, settings.cache.cover_500) == (0, False)
    assert [override.split(". ")[0] for override in overrides(settings)] == [
        "cache.cover_500 = false overrides the wordpress preset's true",
        "cache.page_ttl = 0 overrides the wordpress preset's 300",
    ]


@every_app
def test_the_example_file_leaves_a_preset_whole(app, monkeypatch):
    by_flag = load_settings(flags={"app": app})
    monkeypatch.setenv("FORECACHE_APP", app)

    settings = load_settings(ROOT / "config" / "forecache.example.toml")

    assert settings.model_copy(update={"origin": None}) == by_flag
    assert settings.cache.session_cookies
    assert list(overrides(settings)) == []


@every_app
def test_a_child_job_reads_back_the_same_settings(app):
    settings = load_settings(flags={"app": app})

    assert Settings.model_validate_json(settings.model_dump_json(exclude={"listen", "admin"})) == settings


@pytest.mark.parametrize("name", ["wordpres", "", "../forecache.example"])
def test_an_unknown_name_gets_the_list_of_presets(name):
    with pytest.raises(UserError, match=r"app: there is no preset named .*choose from .*wordpress"):
        load_settings(flags={"app": name})


def test_the_help_names_every_preset():
    help_text = forecache("serve", "--help").stdout

    assert [app for app in PRESETS if app not in help_text] == []
