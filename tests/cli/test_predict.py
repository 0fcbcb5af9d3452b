import json

import pytest

from support.command import forecache
from support.traffic import log_of, own, write


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    log = log_of([["/", "/[bold]a", "/b"]] * 5, tail=own()) + log_of([["/", "/c"]], tail=own("other.example"))
    forecache("train", write(folder / "old.log", log), "--state", folder)
    return folder


@pytest.mark.parametrize("method", ["default", "published"])
def test_each_line_of_input_gets_a_line_of_json(state, method):
    histories = "/\n\n/ https://example.org/[bold]a?utm_source=x\n"
    done = forecache("predict", "--state", state, "--top", 1, "--method", method, "--json", stdin=histories)

    answers = [json.loads(line)["pages"] for line in done.stdout.splitlines()]
    assert [[each["page"] for each in pages] for pages in answers] == [["/[bold]a"], [], ["/b"]]
    assert 0.5 < answers[0][0]["probability"] <= 1


def test_it_says_why(state):
    assert (
        "/[bold]a  (cluster 1, state /)"
        in forecache("predict", "/", "--state", state, "--method", "published").stdout
    )
    assert (
        "/c  (follows this page"
        in forecache("predict", "/", "--state", state, "--host", "other.example").stdout
    )


def test_a_missing_model_or_host_is_named(state, tmp_path):
    assert "forecache train" in forecache("predict", "/", "--state", tmp_path).stderr
    assert "example.org, other.example" in forecache("predict", "/", "--state", state, "--host", "x").stderr
