"""Chat completions on any OpenAI-compatible endpoint.

This is one pooled POST. The openai SDK's pool gets slower with each call in flight.
"""

import re
from typing import Annotated

import gevent
import msgspec
import urllib3

from thaipo.failures import Cause, Failure, Passing, Permanent
from thaipo.settings import config
from thaipo.translation import prompt
from thaipo.translation.usage import Call

BYTES_PER_TOKEN = 4

_http = urllib3.PoolManager(
    maxsize=config.concurrency,
    retries=False,
    headers={"Content-Type": "application/json"}
    | ({"Authorization": f"Bearer {config.openai_api_key}"} if config.openai_api_key else {}),
)


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Usage | None = None


def estimate(text: str, now: float) -> Call:
    """The call that would translate `text`, as it is billed unless the model reports its usage."""
    tokens = len(text.encode()) // BYTES_PER_TOKEN + 1
    return Call(config.model, now, len(prompt.SYSTEM) // BYTES_PER_TOKEN + tokens, tokens)


def translate(text: str, call: Call) -> str:
    """Returns the translation. The usage goes into `call`, even if the answer is rejected."""
    completion = _complete(prompt.messages(text))
    usage = completion.usage
    if usage and usage.prompt_tokens is not None and usage.completion_tokens is not None:
        call.input_tokens, call.output_tokens = usage.prompt_tokens, usage.completion_tokens
        call.estimated = False

    choice = completion.choices[0]
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise Permanent(Cause.MODEL_REFUSED)
    if choice.finish_reason == "length":
        raise Permanent(Cause.ANSWER_CUT_OFF)
    if not (answer := (choice.message.content or "").strip()):
        raise Passing(Cause.ANSWER_EMPTY)
    return answer


def _complete(messages: list[dict[str, str]]) -> _Completion:
    body = msgspec.json.encode({"model": config.model, "messages": messages})
    timeout = Passing(Cause.MODEL_TIMEOUT, f"no answer in {config.model_timeout:g} s")
    try:
        # One deadline for the whole call: a socket's timeout starts again with every byte.
        with gevent.Timeout(config.model_timeout, timeout):
            response = _http.request("POST", f"{config.openai_base_url}/chat/completions", body)
    except urllib3.exceptions.HTTPError as error:
        raise Passing(Cause.MODEL_UNAVAILABLE, type(error).__name__) from None
    if response.status != 200:
        raise _meaning(response)
    try:
        return msgspec.json.decode(response.data, type=_Completion)
    except ValueError:
        raise Passing(Cause.MODEL_UNAVAILABLE, "the answer is not a chat completion") from None


def _meaning(response: urllib3.BaseHTTPResponse) -> Failure:
    # Only the error's codes: its message may quote the chat.
    codes = re.findall(rb'"(?:code|param)"\s*:\s*"([a-z_.]{1,40})"', response.data)[:2]
    detail = " ".join([f"HTTP {response.status}", *map(bytes.decode, codes)])
    if response.status in (401, 402, 403):
        return Permanent(Cause.MODEL_KEY_REFUSED, detail)
    if response.status in (408, 409, 429) or response.status >= 500:
        return Passing(Cause.MODEL_UNAVAILABLE, detail, response.headers.get("Retry-After"))
    return Permanent(Cause.MODEL_REJECTED, detail)
