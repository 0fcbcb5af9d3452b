import json

import pytest

from forecache.proxy.core.cache.journal import Journal
from forecache.proxy.core.cache.purge import Purge
from forecache.proxy.core.request.profile import Key
from forecache.proxy.live.fleet.keys import name_of
from forecache.proxy.live.fleet.messages import Notice
from forecache.proxy.live.fleet.outbox import Outbox
from support.fleet import share
from support.proxy import until

SITE = "https", "site.example"


@pytest.mark.parametrize(
    ("scope", "value", "page"),
    [
        ("url", "/Ж/", "/%D0%96/"),
        ("url", "/100%25/", "/100%2525/"),
        ("url", "/A?b=1&a=2", "/A?b=1&a=2"),
        ("prefix", "/Blog/", "/Blog/one"),
        ("tag", "a|b", "/tagged"),
    ],
)
def test_an_undelivered_purge_in_the_state_folder_covers_its_page(tmp_path, scope, value, page):
    notice = {"id": "0" * 16, "scope": scope, "value": value, "host": None, "soft": False}
    (tmp_path / "purges-0123456789abcdef.jsonl").write_text(json.dumps(notice) + "\n")
    outbox, journal = Outbox(tmp_path), Journal()

    (purge,) = outbox.take_over_abandoned()
    journal.add(purge)

    assert outbox.covers(Key(*SITE, page), b" a b ")
    assert not journal.spares(Key(*SITE, page), b" a b ", 0)
    assert journal.spares(Key(*SITE, "/other"), b"", 0)


def test_a_notice_keeps_case_and_slash_for_nodes_that_compare_them():
    assert Notice.of(Purge.of_page(None, "/%D0%96/"), "0" * 16).value == "/Ж/"


def test_another_spelling_is_purged_on_every_node_and_in_valkey(trio):
    (a, b, c), path = trio.nodes, "/%D0%96"
    trio.origin.serves(path, "old", cache_control="max-age=600")
    share(a, path)
    shared = f"page:{name_of(Key(*SITE, path))}"
    assert c.get(path).text == "old" and trio.valkey.keys(shared)
    trio.origin.serves(path, "new", cache_control="max-age=600")

    assert b.purge(url="/%D0%B6/")["purged"] == 2

    until(lambda: not trio.valkey.keys(shared))
    assert [node.get(path).text for node in trio.nodes] == ["new"] * 3
