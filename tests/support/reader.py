"""A person who reads a WordPress site in Chromium, from an address of their own."""

import re
import tempfile
from contextlib import contextmanager
from typing import NamedTuple

from .bench import BROWSER
from .browser import chromium
from .proxy import until
from .relay import relay
from .wordpress import NAME

_DELIVERY = "performance.getEntriesByType('navigation')[0].deliveryType"
_LINE = re.compile(r'(\S+) .*?"GET (\S+) .* cache=(\S+) .* type=text/html purpose=(?!embed)(\S+)')


class PageRequest(NamedTuple):
    address: str
    target: str
    cache: str
    purpose: str


def page_requests(proxy):
    return [PageRequest(*found.groups()) for found in map(_LINE.match, proxy.log_lines()) if found]


class Reader:
    def __init__(self, site, proxy, address, tab):
        self._site, self._proxy, self.address, self.tab = site, proxy, address, tab

    def open(self, target):
        self.tab.goto(self._site.url + target)

    def click(self, target):
        """Follows a link in the page's content. Returns whether the site's own prefetch served it."""
        link = self.tab.locator(f".entry-content a[href='{target}']")
        link.hover()
        self.tab.mouse.down()
        # However busy the machine, the prefetch leaves before the button comes up.
        self.wait_for(lambda: any(each.target == target for each in self.requests()))
        self.tab.mouse.up()
        self.tab.wait_for_url(self._site.url + target)
        return self.tab.evaluate(_DELIVERY) == "navigational-prefetch"

    def submit(self, button):
        with self.tab.expect_navigation():
            self.tab.click(button)

    def wait_for(self, condition, **options):
        """Playwright lets the browser go on only while it is being called."""
        return until(lambda: self.tab.wait_for_timeout(20) or condition(), **options)

    def requests(self):
        return [each for each in page_requests(self._proxy) if each.address == self.address]

    def cookies(self):
        return {cookie["name"]: cookie["value"] for cookie in self.tab.context.cookies()}

    @property
    def text(self):
        return self.tab.inner_text("body")


@contextmanager
def reader(site, proxy):
    address = site.new_address()
    with (
        tempfile.TemporaryDirectory() as profile,
        relay(proxy.port, address) as port,
        chromium(profile, hosts={NAME: port}, user_agent=BROWSER) as context,
    ):
        yield Reader(site, proxy, address, context.pages[0])
