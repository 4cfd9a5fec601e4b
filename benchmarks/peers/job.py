"""Translate, wait in the slot for the ticket before, push and mark."""

import os
import sys
from uuid import uuid4

from gevent import get_hub, monkey
from linebot.v3 import messaging
from openai import OpenAI

from benchmarks.peers.storage import CHAT_IDLE, redis, write_durably

GATE_WAIT = 4

model = OpenAI(timeout=30)
settings = messaging.Configuration(
    host=os.environ["LINE_API_URL"], access_token=os.environ["LINE_CHANNEL_ACCESS_TOKEN"]
)
settings.connection_pool_maxsize = 100
line = messaging.MessagingApi(messaging.ApiClient(settings))


def translate(text: str, **headers: str) -> str:
    completion = model.chat.completions.create(
        model=os.environ["THAIPO_MODEL"],
        messages=[
            {"role": "system", "content": "Translate between Thai and English."},
            {"role": "user", "content": text},
        ],
        extra_headers=headers,
    )
    return completion.choices[0].message.content or ""


def run(event_id: str, chat: str, ticket: int, text: str) -> None:
    bubble = messaging.TextMessage(text=translate(text))
    if ticket > 1:
        redis.blpop([f"{chat}:{ticket - 1}"], GATE_WAIT)  # cheaper than polling
    try:
        request = messaging.PushMessageRequest(to=chat, messages=[bubble])
        line.push_message(request, x_line_retry_key=str(uuid4()), _request_timeout=5)
    finally:
        with redis.pipeline(transaction=False) as batch:
            batch.rpush(done := f"{chat}:{ticket}", 1)
            batch.expire(done, CHAT_IDLE)
            batch.execute()
    marker = f"{event_id}.marker", b"posted"
    if monkey.is_module_patched("socket"):  # fsync would stop every greenlet
        get_hub().threadpool.apply(write_durably, marker)
    else:
        write_durably(*marker)


def warm_up() -> None:
    """The SDK imports and builds much at its first call. No connection is left for a fork."""
    translate("", Connection="close")
    print("worker.started", file=sys.stderr, flush=True)
