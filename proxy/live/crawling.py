"""Crawlers as the running server sees them."""

from typing import TYPE_CHECKING, Any

from ...config.settings import Settings

if TYPE_CHECKING:
    from .server import Server


class Crawling:
    def __init__(self, server: "Server") -> None:
        self._server = server

    def start(self) -> None:
        pass

    def configure(self, settings: Settings) -> None:
        """On reload, before anything else changes. Raises UserError to refuse the settings."""

    async def stop(self) -> None:
        """The access log has been written to its end."""

    async def figures(self) -> dict[str, Any]:
        return {}
