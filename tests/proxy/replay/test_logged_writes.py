"""Which of a log's writes a replay takes for edits."""

import pytest

from forecache.config.load import load_settings
from forecache.model.visits.writes import Write
from forecache.proxy.replay.keeping import WithKeeping


@pytest.mark.parametrize(
    ("method", "target", "edits"),
    [
        ("POST", "/wp-admin/post.php", 1),
        ("POST", "/wp-admin/nav-menus.php?action=edit&menu=2", 1),
        ("POST", "/wp-admin/admin-ajax.php", 0),
        ("GET", "/wp-admin/post.php?post=7&action=edit", 0),
    ],
)
def test_a_save_is_an_edit_though_its_path_has_an_idle_form(method, target, edits):
    stage = WithKeeping(load_settings(None, {"app": "wordpress"}), lambda _: 0.2)

    stage.write(Write(1000.0, method, "", target, "", has_session=True), "site.example")

    assert stage.engine.keeping.counts["edits"] == edits
