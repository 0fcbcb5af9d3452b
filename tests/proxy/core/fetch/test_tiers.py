"""Which of a tier's records a node takes. The tier here is another engine's store."""

import pytest

from forecache.proxy.core.cache.purge import Purge
from forecache.proxy.core.events import TierMiss, TierResult
from forecache.proxy.core.fetch.steps import Announce, Lookup, Share
from forecache.proxy.core.http.reasons import Outcome, Reason
from forecache.proxy.core.http.response import Response
from support.bench import Bench


@pytest.fixture
def node():
    node = Bench(has_tier=True, cache={"page_ttl": 60})
    node.tier_is_empty = False
    node.serves("/", "from the origin", cache_control="max-age=60")
    return node


def record_of(body="from the tier", client="198.51.100.1", asking=None, **headers):
    other = Bench(cache={"page_ttl": 60})
    other.serves("/", body, **headers)
    other.get("/", client=client, **asking or {})
    return other.stored("/")[0].record()


def commands(node, kind):
    return [command for command in node.other_commands if isinstance(command, kind)]


def offer(node, *records, unshareable=None):
    engine, lookup = node.engine, commands(node, Lookup)[-1]
    if chosen := engine.tiers.choose(lookup, records, node.now):
        engine.receive(TierResult(lookup, chosen), node.now)
    if lookup in engine.flights:
        engine.receive(TierMiss(lookup, unshareable), node.now)
    node.run_commands()


def test_a_fresh_record_answers_all_who_wait_and_is_not_shared_back(node):
    visits = [node.start("/") for _ in range(3)]
    offer(node, record_of(cache_control="max-age=60"))

    assert [(visit.text, visit.outcome) for visit in visits] == [("from the tier", Outcome.HIT)] * 3
    assert node.asked == commands(node, Share) == []


def test_the_record_in_the_visitors_variant_is_chosen(node):
    headers = {"cache_control": "max-age=60", "vary": "Accept-Language"}
    records = [record_of(each, asking={"accept_language": each}, **headers) for each in ("de", "fr")]
    visit = node.start("/", accept_language="fr")
    offer(node, *records)

    assert visit.text == "fr"


def test_a_stale_record_is_revalidated(node):
    record = record_of(cache_control="max-age=60", etag='"1"')
    node.serves("/", status=304)
    node.advance(61)
    visit = node.start("/")
    offer(node, record)
    node.settle()

    assert (node.asked[0].headers["if-none-match"], visit.text) == ('"1"', "from the tier")
    assert commands(node, Share)[0].entry is node.stored("/")[0]


def test_another_addresss_guess_is_not_given_out(node):
    visit = node.start("/", client="198.51.100.2")
    offer(node, record_of())
    node.settle()

    assert (node.asked[0].client, visit.text) == ("198.51.100.2", "from the origin")


@pytest.mark.parametrize(
    "field", [(b"Set-Cookie", b"id=1"), (b"Vary", b"X-Theme"), (b"X-Note", b"a\r\nb: c")]
)
def test_a_record_that_this_node_would_not_have_stored_is_refused(node, field):
    record = record_of(cache_control="max-age=60")
    visit = node.start("/")
    offer(node, record._replace(response=Response(200, [*record.response.fields, field], node.now)))
    node.settle()

    assert (visit.text, node.engine.tiers.refused) == ("from the origin", 1)


def test_a_purge_during_the_lookup_and_a_reload_both_reach_the_origin(node):
    purged = node.start("/")
    node.purge(Purge.of_url("/"))
    offer(node, record_of(cache_control="max-age=60"))
    node.settle()
    reload = node.start("/", cache_control="no-cache")
    offer(node, record_of(cache_control="max-age=60"))
    node.settle()

    assert purged.text == reload.text == "from the origin"


def test_waiters_go_alone_once_another_node_has_found_the_page_private(node):
    for _ in range(3):
        node.start("/")
    offer(node, unshareable=Reason.PRIVATE)

    assert len(node.flights) == 3


def test_a_page_that_is_gone_is_withdrawn_from_nodes_that_hold_another_variant(node):
    node.serves("/", status=404)
    node.start("/", accept_language="fr")
    offer(node, record_of(cache_control="max-age=60", vary="Accept-Language"))
    node.settle()

    assert [command.purge.page for command in commands(node, Announce)] == ["/"]
