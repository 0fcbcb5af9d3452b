import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecache.proxy.core.http.reasons import Outcome, Reason
from forecache.proxy.core.request.identity import is_signed_by_bot
from support.bench import Bench, page

FRONT = "10.0.0.2"
INPUT = '("@authority" "signature-agent";key="a");created=1800000000;expires=1800000060;keyid="k"'
BOTS = f'a={INPUT};tag="web-bot-auth"'
SIGNED = {"signature": "a=:c2lnbmVk:", "signature_input": BOTS, "signature_agent": 'a="https://bot.example"'}


def echoing_site(**settings):
    site = Bench(**settings)
    site.serves("/", lambda asked: page(str(asked.headers), cache_control="max-age=60"))
    return site


def through_front(site, address, header="remote_host"):
    return site.get("/", client=FRONT, x_forwarded_for=address, **{header: address})


@pytest.mark.parametrize("trusted", [[], [FRONT]])
@pytest.mark.parametrize(
    "header", ["remote_host", "remote_addr", "remote_ip", "x_remote_host", "remote_port"]
)
def test_a_front_proxys_note_of_the_address_names_nobody(header, trusted):
    site = echoing_site(trusted_proxies=trusted)
    through_front(site, "203.0.113.1", header)

    assert through_front(site, "203.0.113.2", header).outcome is Outcome.HIT


def test_an_office_page_that_goes_by_remote_host_reaches_no_stranger():
    site = Bench(trusted_proxies=[FRONT], cache={"page_ttl": 60})
    site.serves("/", lambda asked: page("Rota" if asked.headers["remote-host"] == "203.0.113.1" else "Hello"))

    assert [through_front(site, f"203.0.113.{n}").text for n in (1, 2, 3)] == ["Rota", "Hello", "Hello"]


def test_remote_user_still_names_someone():
    assert echoing_site().get("/", remote_user="ada").reason is Reason.IDENTITY


@pytest.mark.parametrize("agent", [SIGNED["signature_agent"], '"https://bot.example"', None])
def test_a_bot_fills_the_store_without_its_signature_and_is_answered_from_it(agent):
    site = echoing_site()

    first, second = (site.get("/", **SIGNED | {"signature_agent": agent}) for _ in range(2))

    assert (first.outcome, second.outcome, site.get("/").outcome) == (Outcome.MISS, Outcome.HIT, Outcome.HIT)
    assert "signature" not in first.text


@pytest.mark.parametrize(
    "changed",
    [
        {"signature_input": None},
        {"signature_input": f"a={INPUT}"},
        {"signature_input": f'a={INPUT};tag="payments";nonce="web-bot-auth"'},
        {"signature_input": BOTS + ";;"},
        {"signature": "a=:YQ==:, b=:Yg==:"},
        {"signature": "a=:YQ==:, b=:Yg==:", "signature_input": f"{BOTS}, b={INPUT}"},
        {"signature": 'keyId="https://social.example/ada#key",signature="YQ=="'},
    ],
)
def test_any_other_signature_may_name_someone(changed):
    site = echoing_site()
    site.get("/")

    visit = site.get("/", **SIGNED | changed)

    assert visit.reason is Reason.IDENTITY and "'signature'" in visit.text


def test_an_origin_that_refuses_unsigned_bots_gets_the_signature_and_its_answer_is_not_shared():
    site = Bench()
    site.serves(
        "/",
        lambda asked: (
            page("Paid", cache_control="max-age=60") if "signature" in asked.headers else page("", 403)
        ),
    )

    assert [site.get("/", **SIGNED).text for _ in range(3)] == ["Paid"] * 3
    assert site.asked[-1].headers["signature-input"] == BOTS
    assert site.get("/").status == 403


def test_a_write_keeps_its_signature():
    assert "bot.example" in echoing_site().get("/", method="POST", **SIGNED).text


def test_the_owner_can_have_every_signature_count():
    assert (
        echoing_site(cache={"identity_headers": ["Signature"]}).get("/", **SIGNED).reason is Reason.IDENTITY
    )


@given(st.text('a=:;,()"%@?*-.19 \\é'))
def test_a_malformed_signature_is_not_a_bots(text):
    assert not is_signed_by_bot({b"signature": text.encode(), b"signature-input": b"a=" + text.encode()})
