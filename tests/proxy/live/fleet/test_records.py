from concurrent.futures import ThreadPoolExecutor, wait

from hypothesis import given
from hypothesis import strategies as st

from forecache.config.settings import Settings
from forecache.config.state import StateFolder
from forecache.model.history.intake import digest
from forecache.model.history.locks import sole_use
from forecache.proxy.core.cache import journal as journal_module
from forecache.proxy.core.cache.journal import Journal
from forecache.proxy.core.cache.purge import Purge
from forecache.proxy.core.request.profile import Key
from forecache.proxy.live.fleet.messages import Holdings, Notice
from forecache.proxy.live.fleet.outbox import MOST_UNDELIVERED, Outbox
from forecache.proxy.live.fleet.state.history_sync import HistorySync
from forecache.proxy.live.fleet.state.mirror import Mirror

SITE = "https", "site.example"
PAGES = st.sampled_from(["/a", "/ab", "/b", "/%C3%A9", "/%c3%a9"])
PURGES = st.one_of(
    st.builds(Purge.of_page, st.sampled_from([None, "site.example"]), PAGES, st.booleans()),
    st.builds(Purge.of_tags, st.sampled_from(["x", "y"])),
)
LOG = "access-20270102-030405-abcdef.log"


@given(st.lists(PURGES, max_size=12), PAGES, st.sampled_from([b"", b" x "]), st.integers(0, 12))
def test_the_journal_spares_exactly_what_no_later_purge_covers(purges, page, tags, position):
    journal = Journal()
    for purge in purges:
        journal.add(purge)
    covered = any(purge.covers(Key(*SITE, page), tags) for purge in purges[position:])
    assert journal.spares(Key(*SITE, page), tags, position) is not covered


def test_the_journal_spares_nothing_from_before_what_it_remembers():
    journal = Journal()
    for number in range(journal_module.MOST_PURGES + 5):
        journal.add(Purge.of_page(None, f"/{number}"))
    assert [journal.spares(Key(*SITE, "/other"), b"", position) for position in (4, 5)] == [False, True]


def test_the_purge_of_a_very_long_url_travels_short_and_covers_it_alone():
    page = "/" + "x" * 60_000
    notice = Notice.of(Purge.of_page(None, page), "0" * 16)
    assert len(notice.written()) < 3000
    assert [notice.purge().covers(Key(*SITE, each)) for each in (page, page + "y")] == [True, False]
    assert Purge.of_page(None, page, prefix=True).covers(Key(*SITE, page + "y"))


def test_a_full_outbox_becomes_one_purge_of_everything(tmp_path):
    outbox = Outbox(tmp_path)
    for number in range(MOST_UNDELIVERED + 1):
        outbox.add(Purge.of_page(None, f"/{number}"))
    assert len(outbox) == 2
    assert outbox.covers(Key(*SITE, "/0"), b"")


def test_a_purge_joins_a_like_one_only_until_that_has_been_sent(tmp_path):
    outbox = Outbox(tmp_path)
    first, second = (outbox.add(Purge("url", "/a")) for _ in range(2))
    assert outbox.take_unsent(10) == [first] == [second]
    assert outbox.add(Purge("url", "/a")) != first


def test_an_earlier_purge_that_did_arrive_does_not_stand_for_a_later_one(tmp_path):
    outbox = Outbox(tmp_path)
    first = outbox.add(Purge("url", "/a"))
    outbox.take_unsent(10)
    second = outbox.add(Purge("url", "/a"))
    outbox.send_all_again()
    if first.id in outbox:
        outbox.delivered(first.id)
    assert outbox.take_unsent(10) == [second]


def test_a_history_is_not_replaced_while_logs_are_being_read_into_it(tmp_path):
    theirs, ours = StateFolder(tmp_path / "theirs"), StateFolder(tmp_path / "ours")
    for state in (theirs, ours):
        state.fleet.mkdir(parents=True)
    digest(theirs, Settings())
    name = HistorySync(theirs).make_copy()
    (theirs.fleet / name).rename(ours.fleet / name)

    with ThreadPoolExecutor() as threads:
        with sole_use(ours, "digest.lock"):
            taking = threads.submit(HistorySync(ours).take, name)
            assert not wait([taking], 0.3).done
        taking.result()
    assert ours.history.exists()


def test_only_an_ended_processs_purges_are_taken_over_and_a_torn_one_covers_everything(tmp_path):
    ended = Outbox(tmp_path)
    ended.add(Purge("url", "/a"))
    with next(tmp_path.glob("purges-*")).open("ab") as file:
        file.write(b'{"id": "01')
    living = Outbox(tmp_path)
    assert living.take_over_abandoned() == []
    ended.close()
    assert [purge.scope for purge in living.take_over_abandoned()] == ["url", "all"]
    assert len(living) == 2 and living.take_over_abandoned() == []


def test_a_chunk_is_appended_once_and_only_in_its_place(tmp_path):
    source, target = StateFolder(tmp_path / "source"), StateFolder(tmp_path / "target")
    source.create()
    target.create()
    (source.logs / LOG).write_bytes(b"one\ntwo\n")
    sender, receiver = Mirror(None, source), Mirror(None, target)
    for offset in (4, 0, 0, 4, 4):
        receiver.append(LOG, offset, sender.read(LOG, offset, 4)[1], 1000.0)
    assert receiver.append(LOG, 8, b"not a chunk", 1000.0) == 0
    assert [path.read_bytes() for path in target.logs.iterdir()] == [b"one\ntwo\n"]
    assert receiver.logs() == {LOG: (8, 1000.0)}
    assert sender.lacking(sender.logs(), {LOG: (99, 1000.0)}) == {}


def test_a_peer_can_name_only_logs_and_copies_of_history():
    def holdings(name):
        return Holdings.read(b'{"files": {}, "wants": {"%b": 0}, "history": {}}' % name.encode())

    assert holdings(LOG)
    assert not any(map(holdings, ("../" + LOG, "model.npz", LOG + "\\n")))


def test_an_outbox_of_long_tag_lists_is_full_sooner(tmp_path):
    outbox, tags = Outbox(tmp_path), " ".join(f"node:{number}" for number in range(5000))
    for number in range(40):
        outbox.add(Purge.of_tags(f"{number} {tags}"))
    assert len(outbox) < 30
    assert outbox.covers(Key(*SITE, "/"), b" 0 ")
