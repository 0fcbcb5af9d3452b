from forecache.config.settings import Settings
from forecache.config.state import StateFolder
from forecache.model.history.intake import import_logs, import_sessions
from forecache.model.history.store import open_history
from forecache.model.links import links_in, save_links, stored_links
from forecache.model.pages import page_namer
from forecache.model.trained import Model
from forecache.model.training import retrain
from forecache.model.visits.folding import folded
from forecache.model.visits.people import people_in
from forecache.model.visits.sources import read_views
from support.traffic import log_of, own, sessions_file, write

LOG = log_of([[f"/?from={n}", "/a"] for n in range(3)], referrers=True, tail=own())
STEPS = [("/", ""), ("/a", "/")] * 3
PAGE_OF = page_namer(["from"])


def steps(views):
    return [(view.page, view.referrer) for view in views]


def test_an_owners_patterns_hold_for_pages_and_referrers(tmp_path):
    assert steps(read_views([write(tmp_path / "log", LOG)], page_of=PAGE_OF)) == STEPS


def test_they_hold_for_what_was_stored_before_but_not_for_a_sessions_files_words(tmp_path):
    state = StateFolder(tmp_path / "state")
    import_logs(state, Settings(), [write(tmp_path / "log", LOG)])
    import_sessions(state, sessions_file(tmp_path, [["/?from=1"]]))

    with open_history(state) as history:
        assert steps(people_in(folded(history.requests(), PAGE_OF))) == [*STEPS, ("/?from=1", "")]


def test_they_hold_for_links(tmp_path):
    state = StateFolder(tmp_path / "state")
    links = ["/a?from=1", "/?from=2", "/a"]
    html = "".join(f'<a href="{link}">' for link in links).encode()
    save_links(state, {("example.org", "/?from=3"): links})

    assert links_in(html, "example.org", "/", page_of=PAGE_OF) == ["/a"]
    assert dict(stored_links(state, "example.org", PAGE_OF)) == {"/": ["/a"]}


def test_retraining_folds_the_history_and_its_links(tmp_path):
    state = StateFolder(tmp_path / "state")
    import_logs(state, Settings(), [write(tmp_path / "log", LOG)])
    save_links(state, {("example.org", "/"): ["/b?from=menu"]})
    retrain(state, Settings.model_validate({"cache": {"tracking_parameters": ["from"]}}))

    assert sorted(Model.load(state.model).sites["example.org"].pages) == ["/", "/a", "/b"]
