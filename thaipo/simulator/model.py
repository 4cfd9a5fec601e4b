"""An OpenAI-compatible endpoint that answers from the phrasebook, or passes on to a real one."""

import asyncio
import json
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from aiohttp import ClientError, ClientSession, web
from aiohttp.typedefs import Handler

from thaipo.simulator import phrasebook
from thaipo.simulator.faults import Faults, Request

SPEECH = b"simulated speech: "
TOKEN = 4  # characters


class Upstream(NamedTuple):
    base_url: str
    api_key: str | None
    model: str


def time_by_length(text: str) -> float:
    """From half a second for a word to four for a paragraph."""
    return min(4, 0.5 + len(text) / 60)


def spoken(text: str) -> bytes:
    """Audio that the simulated model can hear. Any other is silence to it."""
    return SPEECH + text.encode()


def text_to_translate(body: Any) -> str:
    return str(body["messages"][-1]["content"]) if body else ""


def completion(text: str | None, finish_reason: str = "stop", **message: str) -> dict[str, Any]:
    choice = {"message": {"role": "assistant", "content": text, **message}}
    return {"object": "chat.completion", "choices": [choice | {"finish_reason": finish_reason}]}


class Model:
    def __init__(self, session: ClientSession) -> None:
        self.session = session
        self.api_key = secrets.token_urlsafe(16)
        self.thinking_time: Callable[[str], float] = time_by_length
        self.first_token_after = 0.45
        self.stall: Callable[[str], float] = lambda text: 0  # before the first token
        self.cancelled: list[str] = []  # the texts of streams whose caller hung up
        self.upstream: Upstream | None = None
        self.passes_on: Callable[[str], bool] = lambda text: True
        self.faults = Faults(text_to_translate)
        self.app = web.Application(
            middlewares=[self.faults.middleware, self._front_door], client_max_size=25 * 2**20
        )
        self.app.add_routes(
            [
                web.post("/v1/chat/completions", self._complete),
                web.post("/v1/audio/transcriptions", self._transcribe),
            ]
        )

    def calls_for(self, text: str) -> list[Request]:
        return [r for r in self.faults.requests if text_to_translate(r.body) == text]

    @web.middleware
    async def _front_door(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("Authorization") != f"Bearer {self.api_key}":
            return web.json_response({"error": {"code": "invalid_api_key"}}, status=401)
        return await handler(request)

    async def _transcribe(self, request: web.Request) -> web.Response:
        form = await request.post()
        if not (isinstance(file := form.get("file"), web.FileField) and form.get("model")):
            return web.json_response({"error": {"param": "file"}}, status=400)
        text = file.file.read().partition(SPEECH)[2].decode()
        await asyncio.sleep(self.thinking_time(text))
        return web.json_response({"text": text})

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        text = text_to_translate(body := await request.json())
        if self.upstream and self.passes_on(text):
            return await self._pass_on(self.upstream, body)

        answer = phrasebook.translate(text)
        usage = {
            "prompt_tokens": sum(len(message["content"]) for message in body["messages"]) // TOKEN,
            "completion_tokens": len(answer) // TOKEN + 1,
        }
        if not body.get("stream"):
            await asyncio.sleep(self.stall(text) + self.thinking_time(text))
            return web.json_response(completion(answer) | {"model": body["model"], "usage": usage})

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            await self._stream(response, text, answer)
            if body.get("stream_options", {}).get("include_usage"):
                await response.write(_event({"choices": [], "usage": usage}))
            await response.write_eof(b"data: [DONE]\n\n")
            return response
        self.cancelled.append(text)
        return response

    async def _stream(self, response: web.StreamResponse, text: str, answer: str) -> None:
        """As OpenAI does: an empty delta at once, and then one for each token."""
        await response.write(_delta(role="assistant", content=""))
        thinking = self.thinking_time(text)
        last_at = time.monotonic() + self.stall(text) + thinking
        writing = max(thinking - self.first_token_after, 0)
        starts = range(0, len(answer), TOKEN)
        for start in starts:
            share_left = 1 - start / starts[-1] if starts[-1] else 0
            await asyncio.sleep(last_at - share_left * writing - time.monotonic())
            await response.write(_delta(content=answer[start : start + TOKEN]))
        await response.write(_delta("stop"))

    async def _pass_on(self, upstream: Upstream, body: dict[str, Any]) -> web.Response:
        url = f"{upstream.base_url}/chat/completions"
        headers = {"Authorization": f"Bearer {upstream.api_key}"} if upstream.api_key else {}
        body |= {"model": upstream.model}
        try:
            async with self.session.post(url, json=body, headers=headers) as answer:
                data = await answer.read()
        except ClientError:
            return web.Response(status=502)
        return web.Response(body=data, status=answer.status, content_type=answer.content_type)


def _delta(finish_reason: str | None = None, **delta: str) -> bytes:
    return _event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def _event(chunk: dict[str, Any]) -> bytes:
    return f"data: {json.dumps({'object': 'chat.completion.chunk'} | chunk)}\n\n".encode()
