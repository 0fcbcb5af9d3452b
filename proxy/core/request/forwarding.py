"""What a proxy in front says about the visitor, and when to believe it."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address

from ..http.fields import members
from ..http.memo import MIB, Memo

# These carry the visitor's address.
ADDRESS_HEADERS = frozenset(
    b"x-forwarded-for forwarded forwarded-for x-forwarded x-real-ip x-client-ip client-ip true-client-ip"
    b" cf-connecting-ip cf-connecting-ipv6 x-cluster-client-ip fastly-client-ip fly-client-ip"
    b" x-original-forwarded-for x-originating-ip x-envoy-external-address x-azure-clientip"
    b" cloudfront-viewer-address x-proxyuser-ip x-remote-ip x-remote-addr"
    b" x-remote-address x-remote-host remote-ip remote-addr remote-address remote-host".split()
)
_PLACE_HEADERS = frozenset(
    b"x-host x-original-host x-http-host-override x-scheme x-url-scheme front-end-https https cf-visitor"
    b" cloudfront-forwarded-proto x-original-proto x-script-name".split()
)

NOT_KNOWN_TO_READ = (
    "The origin is not known to read X-Forwarded-For. Unless it does, every visitor has forecache's address,"
    " and gets whatever the origin allows only to that address. Set up nginx's set_real_ip_from or Apache's"
    " mod_remoteip, then say so with origin_reads_forwarded_for = true."
)


def describes_place(name: bytes) -> bool:
    """Whether the header tells the origin under which host, scheme or prefix it is being asked."""
    return name.startswith(b"x-forwarded-") or name in _PLACE_HEADERS


def forwarded_parameter(value: bytes, name: bytes) -> list[bytes]:
    """One parameter's values in a Forwarded field (RFC 7239), the nearest hop last."""
    return re.findall(rb'(?i)(?:^|[;,])\s*%b="?([^";,]*)' % name, value)


class Networks:
    """A list of networks from the settings, asked about addresses as text."""

    def __init__(self, networks: Iterable[IPv4Network | IPv6Network]) -> None:
        self._networks = list(networks)
        self._hops = Memo(self._read_hop)
        self.clients = Memo(self._first_outside, 10 * MIB)

    def __contains__(self, address: str) -> bool:
        return bool(self._networks) and self._hops[address.encode()][1]

    def _first_outside(self, chain: bytes) -> str | None:
        """The visitor in a chain of forwarded addresses. Hops left of it are only the visitor's word."""
        address = None
        for hop in reversed(members(chain)):
            address, inside = self._hops[hop]
            if not inside:
                break
        return address

    def _read_hop(self, hop: bytes) -> tuple[str, bool]:
        with_port = re.fullmatch(rb"\[(.+)\](?::\d+)?|([\d.]+):\d+", hop)
        bare = (with_port[1] or with_port[2]) if with_port else hop
        try:
            address = ip_address(bare.decode("ascii").partition("%")[0])
        except ValueError:
            # Falling back on the proxy's own address would lend its privileges to a stranger.
            return "0.0.0.0", False
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return str(address), any(address in network for network in self._networks)
