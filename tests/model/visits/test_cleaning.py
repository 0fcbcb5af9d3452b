import random
from collections import Counter

import pytest

from forecache.model.visits.agents import looks_like_person
from forecache.model.visits.sessions import visits_of
from forecache.model.visits.sources import read_views
from support.needs import shared_data
from support.traffic import FIREFOX, GOOGLEBOT, line, log_of, own, paths_of, views_in, wandering, write

PEOPLE = wandering(80)
VIEWS = sum(map(len, PEOPLE))


def pages(views):
    return [view.page for view in views]


@pytest.mark.parametrize(
    "agent",
    ["", "curl/8.5.0", GOOGLEBOT, "Mozilla/5.0 HeadlessChrome/120.0", "Mozilla/4.0 (compatible; ms-office)"],
)
def test_tools_are_not_people(agent):
    assert not looks_like_person(agent)


def phone(model="K", ending=""):
    return f"Mozilla/5.0 (Linux; Android 15; {model}) AppleWebKit/537.36 Chrome/130.0 Safari/537.36 {ending}"


@pytest.mark.parametrize(
    "agent",
    [
        phone(ending="(Ecosia android@130.0.6723.58)"),
        phone(ending="(Ecosia ios@10.2.0.1900)"),
        phone(ending="SogouMobileBrowser/6.1"),
        phone(ending="MetaIAB Facebook"),
        phone(ending="Viber/22.1"),
        phone("Tab 9 Build/AP3A.240617.008; wv"),
        phone("ViewSonic T1"),
        phone("Mega Bot 3"),
    ],
)
def test_a_browser_is_a_persons_whatever_its_maker_or_phone_is_called(agent):
    assert looks_like_person(agent)


@pytest.mark.parametrize(
    "ending", ["(ops@mail.fetch.example)", "(compatible; Googlebot/2.1)", "Sogou web spider"]
)
def test_a_robot_on_a_phone_is_still_one(ending):
    assert not looks_like_person(phone(ending=ending))


def test_only_pages_that_browsers_got_are_views(tmp_path):
    log = [
        line("/robotics/manuscript?utm_source=mail"),
        line("/about.html", status=304),
        *(line(target) for target in ("/logo.GIF", "/app.js?v=2", "/feed/", "/report.pdf")),
        line("/missing", status=404),
        line("/moved", status=301),
        line("/form", method="POST"),
        line("/crawled", agent=GOOGLEBOT),
        line("/nameless", agent="-"),
        line("/in-common-format", agent="").replace(' "-" ""', ""),
    ]

    assert pages(views_in(tmp_path, "".join(log))) == [
        "/robotics/manuscript",
        "/about.html",
        "/in-common-format",
    ]


def test_our_log_says_what_is_a_view(tmp_path):
    log = [
        line(f"/{why}", tail=own(purpose=why)) for why in ("navigate", "hinted", "warm", "prefetch", "embed")
    ]
    log += [line("/wiki/Node.js", tail=own()), line("/data", tail=own(content_type="application/json"))]

    assert pages(views_in(tmp_path, "".join(log))) == ["/navigate", "/hinted", "/wiki/Node.js"]


def test_a_visit_ends_after_thirty_minutes_and_a_reload_is_no_step(tmp_path):
    log = [
        line("/a"),
        line("/a", 5),
        line("/x", 6, agent=FIREFOX + " other"),
        line("/b", 1805),
        line("/c", 3606),
    ]
    views = views_in(tmp_path, "".join(log))

    assert paths_of(visits_of(views), views.pages) == [["/a", "/b"], ["/x"], ["/c"]]


@pytest.mark.parametrize(
    "robot",
    [
        [line("/robots.txt"), line("/a", 9), line("/b", 30)],
        [line("/"), *(line(f"/admin{n}", n, status=404) for n in range(8))],
        [line("/", 300 * n + n % 7 * 20) for n in range(40)],
        [line(f"/tea/{n % 6}", 60 * n) for n in range(40)],
        [line(f"/tea/{n % 6}", n // 2) for n in range(40)],
        [line(f"/page/{n}", 50 * n + n % 3 * 20) for n in range(150)],
    ],
    ids=["reads robots.txt", "scanner", "monitor", "steady beat", "hasty", "sweeper"],
)
def test_a_robot_that_poses_as_a_browser_is_left_out(tmp_path, robot):
    assert len(views_in(tmp_path, log_of(PEOPLE) + "".join(robot))) == VIEWS


def test_a_mail_scanner_stands_out_where_people_send_referrers(tmp_path):
    owner = line("/reset/k3y", client="192.0.2.1") + line("/site.css", client="192.0.2.1")
    scanners = line("/reset/k3y", client="192.0.2.2") + line("/reset/k3y", client="192.0.2.3")

    assert (
        pages(views_in(tmp_path, log_of(PEOPLE, referrers=True) + owner + scanners)).count("/reset/k3y") == 1
    )


@pytest.mark.parametrize("referrers", [False, True])
def test_a_site_tried_out_by_scripts_keeps_its_traffic(tmp_path, referrers):
    assert len(views_in(tmp_path, log_of(PEOPLE, pause=0, referrers=referrers))) == VIEWS


def test_a_scripts_call_is_not_a_page(tmp_path):
    views = log_of(PEOPLE, referrers=True).splitlines(keepends=True)
    calls = [view.replace(view.split()[6] + " HTTP", "/basket/count HTTP") for view in views]
    log = "".join(view + call for view, call in zip(views, calls, strict=True))

    assert Counter(pages(views_in(tmp_path, log))) == Counter(page for visit in PEOPLE for page in visit)


def test_the_sites_own_name_is_found_from_its_referrers(tmp_path):
    views = list(views_in(tmp_path, log_of([["/a", "/", "/b"], ["/b"]], referrers=True)))

    assert [view.referrer for view in views] == ["", "/a", "/", ""]


def test_order_overlap_and_zones_change_nothing(tmp_path):
    lines = log_of(PEOPLE).splitlines(keepends=True)
    expected = list(views_in(tmp_path, "".join(lines)))
    joined = "".join(lines[:150] + lines[50:])
    in_paris = [
        each.replace("14/Nov/2023:22", "14/Nov/2023:23").replace("+0000", "+0100") for each in lines[:20]
    ]
    random.Random(0).shuffle(lines)

    assert list(views_in(tmp_path, joined)) == expected
    assert (
        list(read_views([write(tmp_path / "a", "".join(lines)), write(tmp_path / "b", "".join(in_paris))]))
        == expected
    )


def test_a_real_shops_calls_are_left_out():
    counts = Counter(pages(read_views([shared_data("logs/shop-2017.log.gz")])))

    assert counts["/content/city-objects"] == counts["/content/addresses"] == 0
    assert counts["/production"] > 500
