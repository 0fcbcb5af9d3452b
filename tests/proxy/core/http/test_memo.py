import random

from forecache.proxy.core.http.memo import MIB, Memo


def test_keys_that_never_recur_take_little_room():
    memo = Memo(len, 32 * MIB)
    most = 0
    for number in range(100_000):
        assert memo[b"%08d" % number] == 8
        most = max(most, len(memo))

    assert most < 10_000


def test_the_table_grows_to_hold_keys_that_do_recur():
    computed, chance = [], random.Random(1)
    memo = Memo(computed.append, 32 * MIB)
    for _ in range(400_000):
        memo[b"%08d" % chance.randrange(30_000)]

    assert len(memo) > 29_000 and len(computed) < 40_000
