"""A small site of how-to guides whose every page is slow to make."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web

from .news import EDIT, STORIES, News

DELAY = 0.15
LIFETIME = 20
ACCOUNT = "/account"
ROBOTS_TXT = b"User-agent: *\nDisallow: /account\n"

_SECTIONS = {
    "kitchen": ("sourdough", "pickles", "espresso", "noodles", "jam", "cheese"),
    "garden": ("tomatoes", "compost", "bees", "roses", "herbs", "ponds"),
    "workshop": ("shelves", "bicycles", "knives", "lamps", "stools", "kites"),
    "outdoors": ("camping", "canoes", "stars", "birds", "maps", "knots"),
}
_NEWS = web.AppKey("news", News)
_CHAPTERS = ("basics", "tools", "method", "mistakes", "tips")

_HTML = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,"><title>{title}</title>
<style>body {{ max-width: 36em; margin: 3em auto; padding: 0 1em; font: 17px/1.6 system-ui }}</style>
<p><a href="/">Sample guides</a> · <a href="{account}">Account</a></p>
<h1>{title}</h1>
<p>The sample site takes {delay:.0f} ms to make a page. <span id="timing"></span></p>
{content}
<script>
const [load] = performance.getEntriesByType("navigation");
const prefetched = load.deliveryType === "navigational-prefetch";
timing.textContent = prefetched ? "Your browser had this one before you clicked, by forecache's hint."
  : `You waited ${{Math.max(0, Math.round(load.responseStart - load.requestStart))}} ms for this one.`;
</script>
"""


class Page(NamedTuple):
    title: str
    links: dict[str, float]  # each with the share of readers who follow it; the rest leave


def _pages() -> dict[str, Page]:
    pages = {"/": Page("Sample guides", {f"/{name}/": 0.5 / rank for rank, name in enumerate(_SECTIONS, 2)})}
    for section, guides in _SECTIONS.items():
        firsts = [f"/{guide}/{_CHAPTERS[0]}" for guide in guides]
        shares = {first: 0.55 / rank for rank, first in enumerate(firsts, 2)}
        pages[f"/{section}/"] = Page(section.title(), shares)
        for number, guide in enumerate(guides):
            paths = [f"/{guide}/{chapter}" for chapter in _CHAPTERS]
            related = firsts[(number + 1) % len(firsts)]
            for place, (path, chapter) in enumerate(zip(paths, _CHAPTERS, strict=True)):
                onward = dict(zip(paths[place + 1 :], (0.72, 0.08), strict=False))
                links = onward | {related: 0.05 if onward else 0.4, f"/{section}/": 0.04}
                pages[path] = Page(f"{guide.title()}: {chapter}", links)
    return pages


PAGES = _pages()
ENTRANCES = {"/": 3.0} | {page: 0.3 for page in PAGES if page.endswith(_CHAPTERS[0])}


async def _answer(request: web.Request) -> web.Response:
    caching = {"Cache-Control": "private" if request.path == ACCOUNT else f"max-age={LIFETIME}"}
    if request.path == "/robots.txt":
        return web.Response(body=ROBOTS_TXT, content_type="text/plain", headers=caching)
    page = (
        Page("Your account, which is never cached", {})
        if request.path == ACCOUNT
        else PAGES.get(request.path)
    )
    if page is None:
        raise web.HTTPNotFound
    links = "".join(f'<li><a href="{link}">{PAGES[link].title}</a>' for link in page.links)
    return await _slowly(page.title, f"<ul>{links}</ul>", caching)


async def _story(request: web.Request) -> web.Response:
    story = request.app[_NEWS].story(request.path, request.headers.get("User-Agent", ""))
    return await _slowly(f"News: {request.path.rpartition('/')[2]}", story, {})


async def _edit(request: web.Request) -> web.Response:
    form = await request.post()
    if form.get("page") not in STORIES or "text" not in form:
        raise web.HTTPBadRequest(text="Send a story's path as page, and its new text as text.")
    request.app[_NEWS].texts[str(form["page"])] = str(form["text"])
    return web.Response(status=204)


async def _slowly(title: str, content: str, headers: dict[str, str]) -> web.Response:
    await asyncio.sleep(DELAY)
    html = _HTML.format(title=title, account=ACCOUNT, delay=DELAY * 1000, content=content)
    return web.Response(text=html, content_type="text/html", headers=headers)


@asynccontextmanager
async def sample_site(news: News) -> AsyncIterator[str]:
    """Its URL, while it runs."""
    app = web.Application()
    app[_NEWS] = news
    app.add_routes([web.post(EDIT, _edit), *(web.get(story, _story) for story in STORIES)])
    app.router.add_get("/{path:.*}", _answer)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        await web.SockSite(runner, listener).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()
