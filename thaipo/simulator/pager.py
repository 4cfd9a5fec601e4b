"""Somewhere for ThaiPo's pages to go: Apprise's `json://`, on loopback."""

from aiohttp import web

from thaipo.simulator import Simulator
from thaipo.simulator.faults import Faults

SECRET = "pager-secret"


class Pager(Faults):
    def __init__(self, simulator: Simulator) -> None:
        async def accept(request: web.Request) -> web.Response:
            return web.Response()

        super().__init__()
        app = web.Application(middlewares=[self.middleware])
        app.add_routes([web.post(f"/{SECRET}", accept)])
        self.url = f"{simulator.serve(app).replace('http', 'json')}/{SECRET}?rto=60"

    @property
    def pages(self) -> list[dict[str, str]]:
        return [request.body for request in self.requests if request.status == 200]

    @property
    def titles(self) -> list[str]:
        return [page["title"] for page in self.pages]
