import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from forecache.config.settings import Settings
from forecache.config.state import StateFolder
from forecache.model import learning
from forecache.model.history.intake import import_logs
from forecache.model.links import save_links, stored_links
from forecache.model.trained import Model
from forecache.model.training import retrain
from forecache.model.visits.people import MOST_HOSTS
from support.traffic import START, line, log_of, own, views_in, wandering, write

SETTINGS = Settings()


@pytest.fixture
def state(tmp_path):
    return StateFolder(tmp_path / "state")


def served(state, text):
    state.create()
    with (state.logs / "access-1.log").open("a") as file:
        file.write(text)
    return retrain(state, SETTINGS), Model.load(state.model)


def test_with_no_traffic_there_is_no_model(state):
    assert retrain(state, SETTINGS).page_views == 0
    assert not state.model.exists()


@pytest.mark.parametrize("pause", [0, 1])
def test_three_visits_moments_ago_are_enough(state, pause):
    report, model = served(state, log_of([["/", "/a", "/b"]] * 3, pause=pause, tail=own()))
    site = model.site("example.org")

    assert report[:4] == (9, 9, 3, 3)
    assert site.predict(["/"])[0].page == "/a"
    assert site.predict(["/", "/a"])[0] == ("/b", pytest.approx(0.75, abs=0.25))
    assert (site.people("/a"), site.people("/other")) == (3, 0)
    assert site.common_paths(1) == [(("/", "/a", "/b"), 3)]


def test_imported_history_joins_the_host_that_is_then_served(state, tmp_path):
    import_logs(state, SETTINGS, [write(tmp_path / "old.log", log_of([["/a", "/b"]] * 5))])
    report, model = served(state, log_of([["/x", "/y"]] * 3, start=9000, tail=own()))
    assert report.pages == 4

    assert [model.site("example.org").predict([page])[0].page for page in ("/a", "/x")] == ["/b", "/y"]
    assert model.site("other.example").people("/a") == 5
    assert model.site("other.example").people("/x") == 0
    assert (model.page_views, model.sessions) == (16, 8)


def test_hosts_are_kept_apart_and_bounded(state):
    log = log_of([["/", "/a"]] * 3, tail=own("a.example")) + log_of([["/", "/b"]] * 3, tail=own("b.example"))
    _, model = served(state, log + "".join(line("/", tail=own(f"{n}.example")) for n in range(100)))

    assert [each.page for each in model.site("a.example").predict(["/"])] == ["/a"]
    assert [each.page for each in model.site("b.example:8080").predict(["/"])] == ["/b"]
    assert model.site("c.example") is None
    assert len(model.sites) == MOST_HOSTS


def test_new_pages_get_in_while_the_weights_stay(state):
    served(state, log_of(wandering(500), tail=own()))
    report, model = served(state, log_of([["/new", "/newer"]] * 3, start=50_000, tail=own()))

    assert report.kept_weights
    assert model.site("example.org").predict(["/new"])[0].page == "/newer"


def test_a_damaged_model_is_replaced(state):
    served(state, log_of([["/", "/a"]], tail=own()))
    state.model.write_bytes(b"damaged")

    assert served(state, "")[1].page_views == 2


def test_only_links_make_a_page_linked(state):
    save_links(state, {("example.org", "/"): ["/public"], ("other.example", "/"): ["/secret"]})
    _, model = served(state, log_of([["/", "/secret"]] * 3, referrers=True, tail=own()))
    site = model.site("example.org")

    assert [site.is_linked(page) for page in ("/public", "/secret", "/unknown")] == [True, False, False]


def run_on(path, sql):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(sql)


DAMAGE = {
    "another file": lambda path: path.write_bytes(b"not a database" * 100),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "overwritten rows": lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(16384, b"\xff")),
    "not UTF-8": lambda path: path.write_bytes(path.read_bytes().replace(b"/public", b"/publi\xff")),
    "a garbled schema": lambda path: path.write_bytes(path.read_bytes().replace(b"TABLE", b"TABL\xff")),
    "no table": lambda path: run_on(path, "DROP TABLE links"),
    "no text": lambda path: run_on(path, "UPDATE links SET targets = NULL"),
}


@pytest.mark.parametrize(
    ("damage", "saved_since"),
    [*((damage, {}) for damage in DAMAGE), ("cut short", {"/a": ["/later"], "/b": ["/newer"]})],
)
def test_damaged_links_are_rebuilt_and_training_goes_on(state, damage, saved_since):
    known = {"/": ["/public", "/a"], "/b": ["/"]}
    save_links(state, {("example.org", page): links for page, links in known.items()})
    served(state, log_of([["/", "/a"]] * 3, tail=own()))
    DAMAGE[damage](state.path / "links.db")
    for page, links in saved_since.items():
        save_links(state, {("example.org", page): links})

    report, model = served(state, log_of([["/", "/b"]], start=9000, tail=own()))

    assert (report.rebuilt_links, model.page_views) == (True, 8)
    assert model.site("example.org").is_linked("/public")
    assert dict(stored_links(state, "example.org")) == known | saved_since
    assert not retrain(state, SETTINGS).rebuilt_links


def test_damaged_links_do_not_stop_a_first_training(state):
    state.create()
    DAMAGE["another file"](state.path / "links.db")

    assert served(state, log_of([["/", "/a"]], tail=own()))[1].page_views == 2


def test_popular_pages_come_with_their_recent_rates(tmp_path):
    log = log_of([["/old"]] * 3000, pause=2) + log_of(
        [["/", "/a"], ["/", "/b"]] * 1000, start=6000, pause=1, first_visitor=3000
    )
    popular = learning.learn(views_in(tmp_path, log)).site("").popular(2)

    assert [rate for _, rate in popular] == pytest.approx([0.5, 0.25], rel=0.05)
    assert popular[0][0] == "/"


def test_past_the_bound_pages_seen_once_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "MOST_PAGES", 10)
    views = views_in(tmp_path, log_of([["/", "/a"]] * 2 + [[f"/{n}"] for n in range(50)]))
    site = learning.learn(views, links_of=lambda _: [("/", ["/a", "/more"])]).site("")

    assert len(site.pages) == 10
    assert site.predict(["/"])[0].page == "/a"


def test_any_prefix_can_be_learned_from_and_knows_nothing_later(tmp_path):
    views = views_in(tmp_path, log_of(wandering(40), referrers=True))
    model = None
    for count in range(0, len(views), 3):
        model = learning.learn(views[:count], model)

        assert model.summary()["pages"] == len({view.page for view in views[:count]})


def test_neither_the_server_nor_the_trainer_imports_scipy():
    code = "import sys, forecache.model.training; sys.exit('scipy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_line_from_a_clock_far_ahead_does_not_age_the_rest(tmp_path):
    now = int(time.time()) - START
    recent = log_of([["/", "/a"]] * 5, start=now - 3600)
    glitch = line("/b", now + 20 * 365 * 86400)
    plain, with_glitch = (
        learning.learn(views_in(tmp_path, text)).site("").predict(["/"])[0]
        for text in (recent, recent + glitch)
    )

    assert with_glitch == ("/a", pytest.approx(plain.probability, abs=0.05))
