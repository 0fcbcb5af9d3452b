"""Simulated visits, and the log lines that they would leave."""

import random
import time

from forecache.model.visits.sessions import visits_of
from forecache.model.visits.sources import read_session_views, read_views

START = 1_700_000_000
FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def line(target, at=0, client="203.0.113.1", referrer="-", agent=FIREFOX, status=200, method="GET", tail=""):
    stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(START + at))
    if referrer.startswith("/"):
        referrer = "https://example.org" + referrer
    return f'{client} - - [{stamp}] "{method} {target} HTTP/1.1" {status} 512 "{referrer}" "{agent}"{tail}\n'


def own(host="example.org", content_type="text/html", purpose="-"):
    """The tail of a line in forecache's own log."""
    return f" host={host} scheme=https cache=miss reason=- origin=0.250 type={content_type} purpose={purpose}"


def click(page, at, referrer, purpose="navigate", **fields):
    return line(page, at, referrer=referrer, tail=own(purpose=purpose), **fields)


def prefetch(page, at, referrer, **fields):
    return click(page, at, referrer, "prefetch", **fields)


def asset(at, referrer, purpose="embed", **fields):
    return line("/x.css", at, referrer=referrer, tail=own(content_type="text/css", purpose=purpose), **fields)


def log_of(visits, start=0, pause=20, referrers=False, first_visitor=0, **fields):
    """Each visit by another person, one after the other."""
    lines, at = [], start
    for number, visit in enumerate(visits, first_visitor):
        client, referrer = f"10.0.{number // 256}.{number % 256}", "https://search.example/"
        for page in visit:
            lines.append(line(page, at, client, referrer if referrers else "-", **fields))
            at, referrer = at + pause, page
    return "".join(lines)


def wandering(count, seed=0):
    """Visits to a shop. From the cart, people go back to the kind of thing that they came from."""
    chance = random.Random(seed)
    visits = []
    for _ in range(count):
        visit = ["/"]
        if chance.random() < 0.6:
            kind = chance.choice(["/tea/", "/tea/", "/tea/", "/pots/"])
            visit += [kind, f"{kind}{chance.randrange(6)}"]
            if chance.random() < 0.5:
                visit += ["/cart", kind + "offers"]
        visits.append(visit)
    return visits


def write(path, text):
    path.write_text(text)
    return path


def views_in(folder, text):
    return read_views([write(folder / "access.log", text)])


def sessions_file(folder, visits):
    return write(folder / "sessions.txt", "".join(" ".join(visit) + "\n" for visit in visits))


def visits_and_pages(folder, visits):
    views = read_session_views(sessions_file(folder, visits))
    return visits_of(views), list(views.pages)


def paths_of(visits, pages):
    paths = []
    for begins, page in zip(visits.begins, visits.page, strict=True):
        if begins:
            paths.append([])
        paths[-1].append(pages[page])
    return paths
