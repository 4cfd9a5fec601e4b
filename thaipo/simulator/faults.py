"""Making a simulated server misbehave."""

import asyncio
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler


@dataclass
class Fault:
    """Applies to the next `times` requests whose path or body contains `matching`."""

    matching: str = ""
    times: float = math.inf
    delay: float = 0  # math.inf stalls until the fault is lifted
    status: int | None = None  # refuses, without doing the work
    body: object = field(default_factory=lambda: {"message": "Simulated failure"})
    headers: dict[str, str] = field(default_factory=dict)
    lose_answer: bool = False  # does the work, then drops the connection
    before_answer: Callable[[web.Request], object] | None = None  # once the work is done
    hits: int = 0

    def lift(self) -> None:
        """Also lets go of the requests that it is delaying."""
        self.times = self.delay = 0


@dataclass
class Request:
    path: str
    body: Any
    at: float
    answered_at: float | None = None
    status: int | None = None


class Faults:
    """`subject` picks the part of a body that faults look in."""

    def __init__(self, subject: Callable[[Any], object] = lambda body: body) -> None:
        self.subject = subject
        self.faults: list[Fault] = []
        self.requests: list[Request] = []

    def add(self, matching: str = "", **behaviour: Any) -> Fault:
        self.faults.append(fault := Fault(matching, **behaviour))
        return fault

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        is_json = request.body_exists and request.content_type == "application/json"
        body = await request.json() if is_json else None
        self.requests.append(seen := Request(request.path, body, time.time()))
        response = await self._answer(request, handler, seen)
        seen.answered_at, seen.status = time.time(), response.status
        return response

    async def _answer(
        self, request: web.Request, handler: Handler, seen: Request
    ) -> web.StreamResponse:
        active = [fault for fault in self.faults if fault.hits < fault.times]
        text = seen.path + json.dumps(self.subject(seen.body), ensure_ascii=False) if active else ""
        if not (fault := next((fault for fault in active if fault.matching in text), None)):
            return await handler(request)

        fault.hits += 1
        while time.time() < seen.at + fault.delay:
            await asyncio.sleep(0.01)
        if fault.status and isinstance(fault.body, bytes):
            return web.Response(body=fault.body, status=fault.status, headers=fault.headers)
        if fault.status:
            return web.json_response(fault.body, status=fault.status, headers=fault.headers)
        response = await handler(request)
        if fault.before_answer:
            fault.before_answer(request)
        if fault.lose_answer and request.transport:
            request.transport.abort()
        return response
