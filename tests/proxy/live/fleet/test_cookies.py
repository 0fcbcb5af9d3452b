"""Cookie verdicts across nodes."""

from support.bench import page
from support.fleet import share, until_alone
from support.proxy import until

CACHE = {"session_cookies": ["login"], "vary_cookies": ["lang"]}


def echo(seen):
    return page(seen.headers.get("cookie", "nobody"), cache_control="max-age=600")


def test_a_cookie_set_through_one_node_counts_on_the_others_and_on_a_newcomer(join, origin):
    origin.serves("/", echo)
    origin.serves("/join", set_cookie="member=7")
    first, second = join(alike=2, cache=CACHE)
    assert second.get("/", cookie="member=7").text == "nobody"

    first.get("/join", method="POST")

    until(lambda: second.get("/", cookie="member=7").text == "member=7")
    (third,) = join(alike=1, cache=CACHE)
    assert [third.get("/", cookie=cookie).text for cookie in ("member=7", "tag=1")] == ["member=7", "nobody"]


def test_a_node_that_is_cut_off_counts_every_unlisted_cookie(join, origin, cable):
    origin.serves("/", echo)
    (node,) = join({"fleet": {"url": cable.url}}, cache=CACHE)
    assert node.get("/", cookie="tag=1").text == "nobody"

    cable.cut()
    until_alone(node)
    assert node.get("/", cookie="tag=1").text == "tag=1"

    cable.mend()
    until(lambda: node.get("/", cookie="tag=1").text == "nobody")


def test_a_shared_copy_keeps_its_language(join, origin):
    origin.serves("/", echo)
    first, second = join(alike=2, cache=CACHE)
    share(first, "/", cookie="lang=de")

    assert second.get("/", cookie="lang=fr").text == "lang=fr"
    german = second.get("/", cookie="lang=de")
    assert german.is_hit and german.text == "lang=de"
