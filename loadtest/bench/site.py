"""The simulated site: its URLs, its bodies, and the paths that people take through it."""

import gzip
import os
import random
from functools import cache
from itertools import accumulate
from pathlib import Path

HOST = "www.example.com"
PAGES = 1000
MIXED_URLS = 10_000
SIZES = {"1k": 1024, "16k": 16 * 1024, "256k": 256 * 1024}

_MIXED_BODIES = 200
_MODIFIED = 1_700_000_000
# Median bytes before compression. Four URLs in five are pages.
_MEDIANS = {"html": 30_000, "css": 20_000, "js": 40_000, "jpg": 15_000}
_KINDS = ["html"] * 16 + ["css", "js", "jpg", "jpg"]
_ZIPF = list(accumulate(1 / rank for rank in range(1, MIXED_URLS + 1)))


def page_url(section: str, number: int) -> str:
    return f"/{section}/story-{number}.html"


def links_of(number: int) -> list[int]:
    return [(number * 7 + step) % PAGES for step in (1, 38, 411)]


def next_page(number: int | None, chance: random.Random) -> int:
    """Most clicks follow a link, and the first link most often."""
    if number is None or chance.random() < 0.2:
        return chance.randrange(PAGES)
    return chance.choices(links_of(number), (6, 3, 1))[0]


def mixed_file(number: int) -> str:
    """Many URLs share a file at the origin. A cache cannot know that, and stores each."""
    return f"{number % _MIXED_BODIES}.{_KINDS[number % len(_KINDS)]}"


def mixed_url(number: int) -> str:
    return f"/mix/{number // _MIXED_BODIES}/{mixed_file(number)}"


def popular(chance: random.Random, count: int) -> list[int]:
    return chance.choices(range(MIXED_URLS), cum_weights=_ZIPF, k=count)


def _incompressible_page(section: str, number: int, size: int) -> bytes:
    links = "".join(f'<a href="story-{link}.html">{link}</a>' for link in links_of(number))
    filler = random.Random(f"{section}{number}").randbytes(size).replace(b">", b" ")
    return (f"<!doctype html>{links}<!--".encode() + filler)[: size - 3] + b"-->"


@cache
def _words() -> list[str]:
    chance = random.Random(0)
    return ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(MIXED_URLS)]


def _text(chance: random.Random, size: int) -> bytes:
    """Markup, links and words, which gzip takes to about a third."""
    text = "<!doctype html><title>A story</title>"
    while len(text) < size:
        words = " ".join(_words()[rank // 8] for rank in popular(chance, 90))
        link = mixed_url(popular(chance, 1)[0])
        text += f'<div class="entry-content"><p>{words}</p><a class="more" href="{link}">More</a></div>\n'
    return text[:size].encode()


def _write(path: Path, body: bytes, compressed_too: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(body)
    os.utime(path, (_MODIFIED, _MODIFIED))
    if compressed_too:
        _write(path.with_name(f"{path.name}.gz"), gzip.compress(body, 6))


def write_site(root: Path) -> None:
    chance = random.Random(0)
    for section, size in SIZES.items():
        for number in range(PAGES):
            _write(root / page_url(section, number)[1:], _incompressible_page(section, number, size))
    for name in map(mixed_file, range(_MIXED_BODIES)):
        kind = name.partition(".")[2]
        size = int(_MEDIANS[kind] * chance.lognormvariate(0, 0.5))
        body = chance.randbytes(size) if kind == "jpg" else _text(chance, size)
        _write(root / "mix" / name, body, compressed_too=kind != "jpg")
    _write(root / "short.html", _text(chance, 600))
    _write(root / "long.html", _text(chance, _MEDIANS["html"]))


def write_visits(path: Path) -> None:
    """Past visits to every section, as `forecache train --sessions` reads them."""
    chance = random.Random(1)
    visits = []
    for _ in range(3000):
        for section in SIZES:
            numbers = [next_page(None, chance)]
            while chance.random() < 0.75:
                numbers.append(next_page(numbers[-1], chance))
            visits.append([page_url(section, number) for number in numbers])
        urls = map(mixed_url, popular(chance, 10))
        visits.append([url for url in urls if url.endswith(".html")])
    path.write_text("".join(" ".join(visit) + "\n" for visit in visits if visit))
