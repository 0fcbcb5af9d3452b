"""Which of today's browsers' requests are clicks."""

import pytest

from support.bench import Bench

FROM_HOME = {"referer": "http://site.example/"}
SCRIPT = {"sec_fetch_dest": "empty", "sec_fetch_mode": "cors"} | FROM_HOME
TURBO = SCRIPT | {"accept": "text/html, application/xhtml+xml"}
RULES = {"sec_purpose": "prefetch", "sec_fetch_dest": "document", "sec_fetch_mode": "navigate"} | FROM_HOME


@pytest.mark.parametrize(
    ("headers", "purpose", "warms"),
    [
        ({"sec_fetch_dest": "empty", "sec_fetch_mode": "navigate"}, "navigate", True),
        ({"sec_fetch_dest": "iframe", "sec_fetch_mode": "navigate"}, "embed", False),
        (SCRIPT, "embed", False),
        (TURBO, "navigate", True),
        (SCRIPT | {"x_turbo_request_id": "7"}, "navigate", True),
        (TURBO | {"turbo_frame": "cart"}, "embed", False),
        (TURBO | {"x_sec_purpose": "prefetch"}, "prefetch", True),
        (SCRIPT | {"hx_request": "true", "hx_boosted": "true"}, "navigate", True),
        ({"hx_request": "true"}, "embed", False),
        (RULES, "prefetch", True),
        (RULES | {"sec_purpose": "prefetch;prerender"}, "prefetch", True),
        (RULES | {"sec_purpose": "prefetch;anonymous-client-ip"}, "prefetch", False),
        (RULES | {"sec_fetch_site": "cross-site"}, "prefetch", False),
        (RULES | {"sec_speculation_tags": '"forecache"'}, "prefetch", False),
    ],
)
def test_a_click_is_known_however_it_is_sent(headers, purpose, warms):
    profile = Bench().get("/next", **headers).request.profile

    assert (profile.purpose, profile.views) == (purpose, warms)
