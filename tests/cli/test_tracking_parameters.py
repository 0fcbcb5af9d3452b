import json

from support.command import forecache
from support.traffic import log_of, write


def test_train_predict_and_evaluate_follow_the_owners_patterns(tmp_path):
    config = write(tmp_path / "forecache.toml", '[cache]\ntracking_parameters = ["from"]\n')
    log = write(tmp_path / "log", log_of([[f"/?from={n}", f"/a?from={n}"] for n in range(60)]))

    def answer(*words):
        return json.loads(forecache(*words, "--config", config, "--json").stdout)

    assert answer("train", log, "--state", tmp_path / "state")["pages"] == 2
    assert answer("predict", "/?from=x", "--state", tmp_path / "state")["pages"][0]["probability"] > 0.9
    assert answer("evaluate", log)["methods"]["markov1"]["top1"] == 1
