"""The server's own size under long URLs and fields, against the target of 120 MiB plus the store."""

import pytest

from support.bench import BROWSER, page
from support.proxy import until

LINKS = "".join(f'<a href="page-{number}">A link</a>' for number in range(300))
STORE = 8


@pytest.mark.parametrize(("length", "urls"), [(1900, 400), (8000, 120), (56_000, 120)])
def test_long_urls_whose_pages_have_relative_links(origin, start, length, urls):
    origin.otherwise = lambda _: page(LINKS, cache_control="max-age=600")
    proxy = start(cache={"max_size": f"{STORE}MiB"})

    for number in range(urls):
        target = f"/{number}/{'x' * length}/"
        assert proxy.get(target, user_agent=f"{BROWSER} {number} {'x' * (58_000 - length)}").status == 200
        # Its links have been read once it has a Brotli copy.
        until(lambda: proxy.get(target, accept_encoding="br").headers.get("content-encoding"), pause=0.002)  # noqa: B023

    assert proxy.memory("VmHWM") < 120 + STORE
