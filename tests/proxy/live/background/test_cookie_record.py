"""The cookies that the origin sets still count after a restart."""

import pytest

from support.bench import page
from support.proxy import until

SESSIONS = {"session_cookies": ["login"]}


@pytest.fixture
def folder(start, origin, tmp_path):
    """Of a server that saw the origin set `member`, and has stopped."""
    origin.serves("/", lambda seen: page(seen.headers.get("cookie", "nobody"), cache_control="max-age=60"))
    origin.serves("/join", set_cookie="member=7")
    proxy = start(folder=tmp_path, cache=SESSIONS)
    proxy.get("/join", method="POST")
    proxy.stop()
    return tmp_path


def test_a_restart_forgets_no_cookie(start, folder):
    proxy = start(folder=folder, cache=SESSIONS)

    assert [proxy.get("/", cookie=cookie).text for cookie in ("tag=1", "member=7")] == ["nobody", "member=7"]
    assert proxy.stats()["cache"]["origin_cookies"] == ["member"]


@pytest.mark.parametrize("content", [None, b"", b"damaged" * 1000])
def test_every_unlisted_cookie_counts_while_the_record_is_lost(start, folder, content):
    record = folder / "state/cookies.db"
    record.unlink() if content is None else record.write_bytes(content)

    for _ in range(2):
        proxy = start(folder=folder, cache=SESSIONS)
        assert [proxy.get("/", cookie=cookie).text for cookie in ("_ga=1", "tag=1")] == ["nobody", "tag=1"]
        until(lambda proxy=proxy: "remove cookies.*" in proxy.output)
        proxy.stop()

    for path in folder.glob("state/cookies.*"):
        path.unlink()
    assert start(folder=folder, cache=SESSIONS).get("/", cookie="tag=1").text == "nobody"
