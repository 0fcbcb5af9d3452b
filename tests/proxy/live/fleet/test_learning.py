import subprocess
import time

from forecache.proxy.core.http.log_line import stamp
from support.bench import BROWSER
from support.fleet import Load, standing
from support.proxy import FORECACHE, until
from support.warming import model_of

QUICKLY = {"first_after": 0.5, "interval": 2}
CRAWLER = "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)"


def browse(nodes, visitors):
    """Three views each, on one node after another."""
    for visitor in visitors:
        for step, path in enumerate(("/", "/news", "/about")):
            nodes[(visitor + step) % len(nodes)].get(path, client=f"127.0.1.{visitor}")


def until_learned(nodes, views):
    until(lambda: all(node.stats()["model"].get("page_views") == views for node in nodes), 120, 0.2)


def trainer_of(nodes):
    (trainer,) = until(lambda: [node for node in nodes if standing(node)["trains"]], pause=0.2)
    return trainer


def test_one_trainer_learns_from_every_node_once_and_its_history_survives_it(join):
    nodes = join(alike=3, training=QUICKLY)
    browse(nodes, range(1, 11))
    for number in range(9):
        nodes[number % 3].get(f"/crawled/{number}", user_agent=CRAWLER)
    until_learned(nodes, 30)
    trainer = trainer_of(nodes)
    others = [node for node in nodes if node is not trainer]
    assert [node.stats()["model"]["trainings"] for node in others] == [0, 0]
    until(lambda: all(node.stats()["crawlers"]["today"]["pages"] == 9 for node in nodes), pause=0.2)

    with Load(others, user_agent="curl/8.0") as load:
        trainer.process.kill()
        trainer_of(others)
    assert not load.failures
    browse(others, range(11, 16))
    until_learned(others, 45)


def test_history_imported_on_one_node_outlives_that_node(join, tmp_path):
    log, began = tmp_path / "old.log", int(time.time()) - 90 * 86400
    lines = [
        f'10.0.0.{visitor} - - [{stamp(began + 600 * visitor + 20 * step)}] "GET {path} HTTP/1.1" 200 5'
        f' "-" "{BROWSER}"\n'
        for visitor in range(20)
        for step, path in enumerate(("/", "/archive"))
    ]
    log.write_text("".join(lines))
    subprocess.run([*FORECACHE, "train", log, "--state", tmp_path / "old/state"], check=True)
    old, new = join({"folder": tmp_path / "old"}, {}, training=QUICKLY)
    browse([old, new], range(1, 5))
    until_learned([old, new], 52)
    until(lambda: "longer history" in new.output)

    old.process.kill()
    browse([new], range(5, 7))
    until_learned([new], 58)


def test_a_visit_follows_its_visitor_and_its_next_page_is_warmed_once(join, origin, tmp_path):
    # Where people go from /hub depends on where they came from.
    visits = [[f"/from{way}", "/hub", f"/to{way}"] for way in range(30) for _ in range(20)]
    (tmp_path / "first/state").mkdir(parents=True)
    model_of(visits).save(tmp_path / "first/state/model.npz")
    a, b, c = nodes = join({"folder": tmp_path / "first"}, alike=2, training={"first_after": 3600})
    until(lambda: all(node.stats()["model"]["loaded"] for node in nodes), pause=0.2)

    a.get("/from7")
    until(lambda: standing(b)["visits_heard"])
    b.get("/hub")
    until(lambda: origin.fetches("/to7"))
    assert {c.get("/to7").text, a.get("/to7").text} == {"/to7"}
    assert [seen.client for seen in origin.fetches("/to7")] == ["192.0.2.1"]
    assert len(origin.fetches("/hub")) == 1
    assert {seen.target for seen in origin.seen if seen.target.startswith("/to")} == {"/to7"}


def test_nodes_share_one_warming_budget(join):
    nodes = join(alike=2)

    def balances():
        return [node.stats()["prefetch"]["balance"] for node in nodes]

    until(lambda: balances() == [5, 5], pause=0.2)
    for number in range(6):
        nodes[0].get(f"/earns/{number}")
    until(lambda: balances() == [8, 8], pause=0.2)
