import json

from support.command import forecache
from support.traffic import log_of, sessions_file, wandering, write


def test_json_has_every_method_with_its_intervals(tmp_path):
    result = json.loads(
        forecache("evaluate", "--sessions", sessions_file(tmp_path, wandering(300)), "--json").stdout
    )
    methods = result["methods"]

    assert list(methods) == ["popular", "markov1", "markov2", "published", "default"]
    assert methods["popular"]["top1"] < methods["markov1"]["top1"] < methods["default"]["top1"]
    assert all(
        score["top3_interval"][0] < score["top3"] < score["top3_interval"][1] for score in methods.values()
    )


def test_the_table_shows_the_stages_and_the_pruning(tmp_path):
    done = forecache("evaluate", write(tmp_path / "access.log", log_of(wandering(100))), "--stages")

    assert "+ clusters" in done.stdout
    assert "Pruning removed" in done.stdout


def test_too_few_visits_is_an_error(tmp_path):
    done = forecache("evaluate", "--sessions", sessions_file(tmp_path, [["a", "b"]]))

    assert done.returncode == 1
    assert "Too few visits" in done.stderr
