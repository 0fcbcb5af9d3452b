"""The bench before a site that states no lifetime and sends no Vary."""

from forecache.proxy.core.evidence.evidence import SETTLING_PAGES

from .bench import BROWSER, Bench, page

OUTSIDER = "192.0.2.1"
DESKTOP = {
    "user_agent": BROWSER,
    "accept": "text/html,application/xhtml+xml,*/*;q=0.8",
    "accept_language": "en-GB,en;q=0.9",
    "sec_fetch_dest": "document",
}
FRENCH_PHONE = DESKTOP | {
    "user_agent": "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Mobile/15E148 Safari/604.1",
    "accept_language": "fr-FR,fr;q=0.9",
}


def address(number):
    return f"203.0.{number // 250}.{number % 250 + 1}"


class Guessing(Bench):
    """Every URL is a page, with what `part` makes of the request in it."""

    def __init__(self, part=lambda asked: "", cache=None, **settings):
        super().__init__(cache={"page_ttl": 300} | (cache or {}), **settings)
        self.part = part
        self.otherwise = lambda asked: page(
            f"<html><h1>{asked.target}</h1><div>{self.part(asked)}</div></html>"
        )

    def settle_on(self, *kinds):
        for number in range(2 * SETTLING_PAGES):
            for kind in kinds if number % 2 else reversed(kinds):
                self.get(f"/settling/{len(self.asked)}", client=address(number), **kind)
