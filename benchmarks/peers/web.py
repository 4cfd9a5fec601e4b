"""Django with no middleware: log the event, give it a ticket and queue it."""

import base64
import hmac
import json
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.urls import path

from benchmarks.peers.storage import CHAT_IDLE, redis, write_durably

SECRET = os.environ["LINE_CHANNEL_SECRET"].encode()

enqueue = import_module(os.environ["PEER"]).enqueue


def webhook(request: HttpRequest) -> HttpResponse:
    signature = base64.b64encode(hmac.digest(SECRET, request.body, "sha256")).decode()
    if not hmac.compare_digest(signature, request.headers.get("X-Line-Signature", "")):
        return HttpResponse(status=403)
    for event in json.loads(request.body)["events"]:
        event_id, chat = event["webhookEventId"], event["source"]["groupId"]
        write_durably(f"{event_id}.log", json.dumps(event).encode())
        with redis.pipeline(transaction=False) as batch:
            batch.incr(chat)
            batch.expire(chat, CHAT_IDLE)
            ticket, _ = batch.execute()
        enqueue(event_id, chat, ticket, event["message"]["text"])
    return HttpResponse(headers={"Content-Length": "0"})


urlpatterns = [path("webhook", webhook), path("healthz", lambda request: HttpResponse())]

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY=SECRET)
application = get_wsgi_application()
