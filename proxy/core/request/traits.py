"""How a request differs from a desktop browser's navigation that names no language or country.

Each difference is a trait, such as b"device=phone". A request's kind is all of its traits."""

import re
from collections.abc import Collection, Iterable
from hashlib import blake2b

from ..http.fields import Fields, by_name, weighted
from .agent import Agent

_DEVICE, _LANGUAGE, _COUNTRY, ACCEPT, _HEADER = b"device", b"language", b"country", b"accept", b"header "
_LONGEST_TRAIT, _MOST_TRAITS = 96, 24

_DESKTOP = b"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
_NAVIGATION = b"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_DEVICE_FIELDS = re.compile(
    rb"user-agent|sec-ch-ua.*|cloudfront-is-.*-viewer|(?:cf|x)-device-type|x-ua-device"
)
_COUNTRY_FIELDS = re.compile(rb".*(?:country|currency)(?:-code)?")
_SYSTEM = re.compile(rb"Windows|Macintosh|Android")
_TABLET = re.compile(rb"iPad|Tablet|Android(?!.*Mobi)")
# Every browser sends these, or they are about the cache and not the page.
_SAY_NOTHING = frozenset(
    b"accept-encoding cache-control pragma priority upgrade-insecure-requests via cdn-loop purpose"
    b" sec-purpose sec-speculation-tags sec-fetch-mode sec-fetch-site sec-fetch-user"
    b" sec-fetch-storage-access".split()
)
# Libraries name the part of a page that they want in these.
_NAMES_A_PART = re.compile(rb"(?:hx|x-up|x-pjax|x-inertia|turbo|next)-(?!current-url).*|x-requested-with")
_ABOUT_A_PLACE = re.compile(rb"cf-|cloudfront-|.*(?:geo|-ip-|appengine)")
_A_CHOICE = re.compile(rb"[A-Za-z_-]{1,16}")  # unlike a counter or a request's own number


def traits_in(kind: bytes) -> list[bytes]:
    return kind.split(b"\n") if kind else []


def browser_traits(kind: bytes) -> tuple[bytes, ...]:
    return tuple(trait for trait in traits_in(kind) if not trait.startswith(_HEADER))


def is_about_the_browser(name: bytes) -> bool:
    """Whether an outsider may send this field on a visitor's behalf. Any other might be a secret."""
    return not _subject_of(name).startswith(_HEADER)


def subject_of(trait: bytes) -> bytes:
    return trait.partition(b"=")[0]


def subjects_in(names: Iterable[bytes]) -> set[bytes]:
    return set(map(_subject_of, names))


def kind_in(fields: Fields, agent: Agent, for_files: bool) -> bytes:
    """The traits, sorted and between newlines."""
    values = by_name(fields)
    found: dict[bytes, list[bytes]] = {_DEVICE: [_device(agent)], ACCEPT: [_accepted(values, for_files)]}
    for name, value in sorted(values.items()):
        subject = _subject_of(name)
        if subject == _LANGUAGE:
            found[subject] = _languages(value)
        elif subject == _COUNTRY or (subject == _DEVICE and not name.startswith((b"user-", b"sec-"))):
            found.setdefault(subject, []).append(value)
        elif name == b"sec-fetch-dest":
            is_click = value == b"document" or values.get(b"sec-fetch-mode") == b"navigate"
            found[subject] = [] if is_click or for_files else [value]
        elif subject.startswith(_HEADER) and name not in _SAY_NOTHING:
            is_chosen = _A_CHOICE.fullmatch(value) and not _ABOUT_A_PLACE.match(name)
            found[subject] = [value + b"!" * (not value) if is_chosen or _NAMES_A_PART.match(name) else b"*"]
    traits = sorted(
        b"%b=%b" % (name, told) for name, all_ in found.items() if (told := b",".join(filter(None, all_)))
    )
    if len(traits) > _MOST_TRAITS:
        traits[_MOST_TRAITS:] = [_HEADER + b"*=" + b",".join(traits[_MOST_TRAITS:])]
    return b"\n".join(map(_shortened, traits))


def without_traits(fields: Fields, traits: Collection[bytes], for_files: bool) -> Fields:
    subjects = set(map(subject_of, traits))
    usual = {_DEVICE: (b"User-Agent", _DESKTOP), ACCEPT: (b"Accept", b"*/*" if for_files else _NAVIGATION)}
    kept = [field for field in fields if _subject_of(field[0].lower()) not in subjects]
    return kept + [field for subject, field in usual.items() if subject in subjects]


def _subject_of(name: bytes) -> bytes:
    if name in (b"accept", b"accept-language"):
        return ACCEPT if name == b"accept" else _LANGUAGE
    if _DEVICE_FIELDS.fullmatch(name):
        return _DEVICE
    return _COUNTRY if _COUNTRY_FIELDS.fullmatch(name) else _HEADER + name[:48]


def _device(agent: Agent) -> bytes:
    device = b"tablet" if _TABLET.search(agent.value[:512]) else b"phone" * agent.phone
    if agent.person and (system := _SYSTEM.search(agent.value[:512])):
        return (b"%b %b" % (device, system[0].lower())).strip()
    return device if agent.person else (b"robot " + device).strip()


def _accepted(values: dict[bytes, bytes], for_files: bool) -> bytes:
    accept = values.get(b"accept", b"*/*").lower().replace(b" ", b"")
    if for_files:
        return b",".join(name for name in (b"avif", b"jxl", b"webp") if b"image/" + name in accept)
    return b"" if accept.startswith(b"text/html") else accept


def _languages(value: bytes) -> list[bytes]:
    """The first in full, and the other languages that a site without it would fall back on."""
    weights = weighted(value)
    tags = sorted(weights, key=lambda tag: -weights[tag])
    return [*tags[:1], *list(dict.fromkeys(tag.partition(b"-")[0] for tag in tags))[1:]]


def _shortened(trait: bytes) -> bytes:
    if len(trait) <= _LONGEST_TRAIT and trait.isascii():
        return trait
    return b"%b=#%b" % (subject_of(trait), blake2b(trait, digest_size=12).hexdigest().encode())
