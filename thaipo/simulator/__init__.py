"""LINE and a model as real HTTP servers on loopback, for the demo, the tests and the benchmarks."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future
from ssl import SSLContext
from threading import Thread
from typing import Any, Self, TypeVar

from aiohttp import ClientSession, TCPConnector, web

from thaipo.simulator.chats import Event
from thaipo.simulator.line import Line
from thaipo.simulator.model import Model
from thaipo.simulator.webhooks import Webhooks

T = TypeVar("T")


class Simulator:
    """Serves from a thread of its own for as long as its `with` block lasts."""

    def __enter__(self) -> Self:
        self._runners: list[web.AppRunner] = []
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

        self._session = self.run(_open_session())
        self.webhooks = Webhooks(self._session)
        self.line = Line(self.webhooks)
        self.model = Model(self._session)
        # What points a ThaiPo at this simulator.
        self.variables = {
            "LINE_API_URL": self.serve(self.line.app),
            "LINE_CHANNEL_SECRET": self.webhooks.secret,
            "LINE_CHANNEL_ACCESS_TOKEN": self.line.access_token,
            "OPENAI_BASE_URL": self.serve(self.model.app) + "/v1",
            "OPENAI_API_KEY": self.model.api_key,
            "THAIPO_MODEL": "simulated",
        }
        return self

    def __exit__(self, *exception: object) -> None:
        self.run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return self.start(coroutine).result()

    def deliver(self, *events: Event, is_redelivery: bool = False) -> int | None:
        return self.run(self.webhooks.deliver(*events, is_redelivery=is_redelivery))

    def serve(self, app: web.Application, tls: SSLContext | None = None) -> str:
        """Returns the app's URL, on a free port."""
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self.run(runner.setup())
        self.run(web.TCPSite(runner, "127.0.0.1", 0, backlog=2048, ssl_context=tls).start())
        self._runners.append(runner)
        return f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"

    async def _close(self) -> None:
        for runner in self._runners:
            await runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._session.close()


async def _open_session() -> ClientSession:
    return ClientSession(connector=TCPConnector(limit=0))
