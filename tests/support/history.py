"""Weeks of crawler counts that end yesterday, for a server that runs on the real clock."""

import time

from forecache.model.crawlers.tables import DAY, HOUR

from .crawling import Crawled, crawl
from .proxy import until


def clear_of_midnight(seconds=120):
    """Waits out the end of the UTC day, since today's count starts again there."""
    until(lambda: DAY - time.time() % DAY >= seconds, patience=2 * seconds)


def with_history(folder, days=20, pages_at=lambda hour: 1):
    """A folder for `start`, whose state has had `pages_at(hour)` crawled pages in each hour of each day."""
    clear_of_midnight()
    midnight = time.time() // DAY * DAY
    hours = [(midnight - day * DAY, hour) for day in range(1, days + 1) for hour in range(24)]
    crawls = [crawl(day + (hour + 0.5) * HOUR) for day, hour in hours for _ in range(pages_at(hour))]
    Crawled(folder / "state").count(crawls)
    return folder


def crawlers_in(stats):
    return {(row["name"], row["standing"]): row for row in stats["crawlers"]["recent"]["crawlers"]}
