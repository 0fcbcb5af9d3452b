"""Where a request comes from and was sent to, as a trusted proxy in front tells it."""

from typing import NamedTuple

from ..http.fields import members
from .changing import Pick, picker
from .forwarding import forwarded_parameter
from .header_policy import HeaderPolicy, Role


class Place(NamedTuple):
    scheme: str
    client: str | None = None  # by Forwarded
    chain: Pick | None = None  # the forwarded addresses, which outrank that
    addresses: tuple[bytes, ...] = ()  # other fields that tell the origin the visitor's address
    partition: bytes = b""  # whatever else tells the origin where it is, and so splits the store


def told_place(
    values: dict[bytes, bytes], changing: tuple[bytes, ...], scheme: str, headers: HeaderPolicy
) -> Place:
    forwarded, roles = values.get(b"forwarded", b""), headers.roles
    hops = forwarded_parameter(forwarded, b"for")
    told = members(values.get(b"x-forwarded-proto", b"")) or forwarded_parameter(forwarded, b"proto")
    places = [(n, values[n]) for n in sorted(values) if roles[n] is Role.PLACE and n != b"x-forwarded-proto"]
    places += [(n, b",".join(forwarded_parameter(forwarded, n))) for n in (b"host", b"proto") if forwarded]
    return Place(
        told[0].lower().decode() if told and told[0].lower() in (b"http", b"https") else scheme,
        headers.proxies.clients[b",".join(hops)] if hops else None,
        picker(changing, b"x-forwarded-for") or (None if hops else picker(changing, b"x-real-ip")),
        tuple(
            n + b":" + v for n, v in values.items() if roles[n] is Role.ADDRESS and n != b"x-forwarded-for"
        ),
        b"".join(b"\n%b=%b" % pair for pair in places),
    )
