"""The admin listener's routes."""

import socket

from aiohttp import web
from aiohttp.typedefs import Handler

from ..live.server import Server
from .guard import check_access
from .purging import purge

_HEALTH = ("/health", "/healthz")


async def start_admin(server: Server, listener: socket.socket) -> web.AppRunner:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in _HEALTH:
            check_access(request, server.settings.admin)
        response = await handler(request)
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        return response

    async def health(_: web.Request) -> web.Response:
        stopping = server.front.stopping
        return web.json_response(
            {"status": "stopping" if stopping else "ok"}, status=503 if stopping else 200
        )

    async def stats(_: web.Request) -> web.Response:
        return web.json_response(await server.figures())

    async def purge_route(request: web.Request) -> web.Response:
        return await purge(request, server)

    app = web.Application(middlewares=[guard])
    app.add_routes([web.get(path, health) for path in _HEALTH])
    app.add_routes([web.get("/stats", stats), web.post("/purge", purge_route)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    return runner
