"""Who has been crawling lately, what each has cost, and whether it keeps to robots.txt."""

import sqlite3
from typing import Any

from .standing import Standing

DAYS = 28
LISTED = 50

_QUERY = """
SELECT name, kind, standing, total(pages), total(requests), total(timed), total(origin_seconds),
    total(bytes), total(proxied), total(hits), total(robots_reads), total(judged), total(disallowed)
FROM crawler_days WHERE day >= ? GROUP BY name, kind, standing
ORDER BY total(pages) DESC, total(requests) DESC, name
"""


def roster(db: sqlite3.Connection) -> dict[str, Any]:
    """The report's `recent`: each crawler's totals over the last DAYS days on which any came."""
    recent = "SELECT DISTINCT day FROM crawler_days ORDER BY day DESC LIMIT ?"
    since, until = db.execute(f"SELECT min(day), max(day) FROM ({recent})", (DAYS,)).fetchone()
    crawlers = [crawler_row(*row) for row in db.execute(_QUERY, (since,))]
    standings = {
        standing.value: sum(each["pages"] for each in crawlers if each["standing"] == standing)
        for standing in Standing
    }
    return {"since": since, "until": until, "standings": standings, "crawlers": crawlers[:LISTED]}


def crawler_row(name: str, kind: str, standing: str, *sums: float) -> dict[str, Any]:
    pages, requests, timed, seconds, size, proxied, hits, robots_reads, judged, disallowed = sums
    return {
        "name": name,
        "kind": kind,
        "standing": standing,
        "pages": int(pages),
        "requests": int(requests),
        "bytes": int(size),
        "origin_seconds": round(seconds, 3) if timed else None,
        "proxied": int(proxied),
        "hits": int(hits),
        "hit_share": round(hits / proxied, 4) if proxied else None,
        "robots_reads": int(robots_reads),
        "disallowed": int(disallowed),
        "obeys_robots": not disallowed if judged else None,
    }
