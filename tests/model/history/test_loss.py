import shutil
import sqlite3
from contextlib import closing

import pytest

from forecache.config.errors import UserError
from forecache.config.settings import Settings
from forecache.model.history import store
from forecache.model.history.intake import import_logs
from forecache.model.trained import Model
from forecache.model.training import retrain
from support.command import forecache
from support.proxy import until
from support.traffic import line, log_of, own, write

SETTINGS = Settings()
OLD = log_of([["/", "/old"]] * 50)
NEW = log_of([["/", "/new"]] * 3, start=9000, first_visitor=100, tail=own())


def trained(state, text):
    import_logs(state, SETTINGS, [write(state.path.parent / "imported.log", text)])
    return retrain(state, SETTINGS).page_views


def robot(requests):
    """It has a browser's user agent, so its requests are kept, but they are not views."""
    return line("/robots.txt", 20_000) + "".join(line(f"/{n}", 20_001 + n) for n in range(requests))


def delete_rows(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM requests")


@pytest.mark.parametrize(
    "lose",
    [lambda path: path.write_bytes(b""), lambda path: path.unlink(), delete_rows],
    ids=["truncated", "deleted", "rows deleted"],
)
@pytest.mark.parametrize("since", ["", NEW], ids=["no views since", "some views since"])
def test_the_model_outlives_its_history(state, lose, since):
    trained(state, OLD)
    model = state.model.read_bytes()
    lose(state.history)
    write(state.logs / "access-1.log", since)

    for _ in range(2):
        with pytest.raises(UserError, match=r"history\.db: emptied or replaced.* 100, so the model stays"):
            retrain(state, SETTINGS)
    assert state.model.read_bytes() == model


def test_an_old_backup_is_noticed_though_robots_fill_it(state, tmp_path):
    assert trained(state, NEW + robot(300)) == 6
    shutil.copy(state.history, tmp_path / "backup")
    trained(state, OLD)
    shutil.copy(tmp_path / "backup", state.history)

    with pytest.raises(UserError, match="the model stays"):
        retrain(state, SETTINGS)


def test_importing_again_or_deleting_the_model_is_the_cure(state):
    trained(state, OLD)
    state.history.unlink()
    assert trained(state, OLD + NEW) == 106

    state.history.unlink()
    state.model.unlink()
    assert [trained(state, NEW), trained(state, NEW)] == [6, 6]


def test_a_history_that_the_servers_logs_give_back_is_no_loss(state):
    write(state.logs / "access-1.log", NEW)
    trained(state, robot(50))
    state.history.unlink()

    assert retrain(state, SETTINGS).page_views == 6


def test_views_that_turn_out_to_be_a_robots_are_no_loss(state):
    assert trained(state, NEW + "".join(line(f"/{n}", 20_001 + 30 * n) for n in range(10))) == 16
    assert trained(state, robot(300)) == 6


def test_views_that_go_past_the_bound_are_no_loss(state, monkeypatch):
    monkeypatch.setattr(store, "MOST_REQUESTS", 100)
    trained(state, OLD)

    assert trained(state, NEW) == 6


def test_train_and_the_server_say_that_the_model_stays(state, tmp_path, start):
    trained(state, OLD)
    state.history.write_bytes(b"")

    done = forecache("train", write(tmp_path / "new.log", NEW), "--state", state.path)
    proxy = start(folder=tmp_path, training={"first_after": 0.1, "interval": 0.1})
    fault = until(lambda: proxy.stats()["model"]["fault"])

    assert done.returncode == 1
    assert all("emptied or replaced" in said for said in (done.stderr, fault, proxy.output))
    assert (
        until(lambda: proxy.stats()["model"].get("page_views")) == Model.load(state.model).page_views == 100
    )
