"""The address ranges that crawlers' operators publish."""

import json
from bisect import bisect_right
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, collapse_addresses, ip_network
from pathlib import Path
from typing import Any

from ...config.errors import UserError

LARGEST_FILE = 8 << 20


class Ranges:
    """One file's ranges: JSON with "prefixes", as Google, Bing and OpenAI publish, or one range a line."""

    def __init__(self, path: Path) -> None:
        networks = [_network(path, text) for text in _listed(path)]
        if not networks:
            raise UserError(f"{path}: holds no address ranges. Download the operator's file again.")
        self._networks = {
            4: list(collapse_addresses(each for each in networks if isinstance(each, IPv4Network))),
            6: list(collapse_addresses(each for each in networks if isinstance(each, IPv6Network))),
        }

    def __contains__(self, address: IPv4Address | IPv6Address) -> bool:
        networks = self._networks[address.version]
        after = bisect_right(networks, int(address), key=lambda network: int(network.network_address))
        return after > 0 and address in networks[after - 1]


def _listed(path: Path) -> list[Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UserError(f"{path}: over {LARGEST_FILE >> 20} MiB, too large for a list of address ranges.")
        text = path.read_text(encoding="utf-8-sig")
        if text.lstrip().startswith("{"):
            return [row.get("ipv4Prefix") or row["ipv6Prefix"] for row in json.loads(text)["prefixes"]]
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Correct the path in crawlers.ranges.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UserError(
            f'{path}: not a range file. Give UTF-8 JSON whose "prefixes" each have an "ipv4Prefix" '
            'or "ipv6Prefix", or one range a line.'
        ) from None
    return [word for line in text.splitlines() for word in line.partition("#")[0].split()]


def _network(path: Path, text: Any) -> IPv4Network | IPv6Network:
    try:
        return ip_network(str(text), strict=False)
    except ValueError:
        raise UserError(f"{path}: {str(text)[:60]!r} is not an address range such as 192.0.2.0/24.") from None
