"""Reading what LINE delivers.

The SDK's parser is not used: it rejects a whole delivery over one odd event.
"""

import base64
import hashlib
import hmac
import json
import re
from dataclasses import dataclass
from typing import Any

from thaipo.settings import config

# A send time further ahead than this is no clock's error, and would never turn stale.
FUTURE_LIMIT = 3600

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Event:
    """What the bot needs of an event. Whatever is absent or of the wrong type is empty."""

    identity: str
    chat: str
    speaker: str
    timestamp: float
    is_active: bool
    is_redelivery: bool
    message_id: str
    text: str
    line_emoji: int
    reply_token: str
    quote_token: str

    def sent_at(self, received_at: float) -> float | None:
        is_plausible = 0 < self.timestamp < (received_at + FUTURE_LIMIT) * 1000
        return self.timestamp / 1000 if is_plausible else None


def is_signed(body: bytes, signature: str) -> bool:
    expected = base64.b64encode(hmac.digest(config.line_channel_secret.encode(), body, "sha256"))
    return hmac.compare_digest(expected, signature.encode())


def split_delivery(body: bytes) -> list[str]:
    """Each event's JSON, in LINE's order. Raises ValueError if the body is no delivery."""
    try:
        events = _field(json.loads(body.decode(errors="replace")), "events")
        if not isinstance(events, list):
            raise ValueError("no list of events")
        return [json.dumps(event, separators=(",", ":")) for event in events]
    except RecursionError:
        raise ValueError("nested too deeply") from None


def read_event(raw: str) -> Event:
    event = json.loads(raw)
    source, message = _field(event, "source"), _field(event, "message")
    timestamp, emojis = _field(event, "timestamp"), _field(message, "emojis")
    is_text = _field(event, "type") == "message" and _field(message, "type") in ("text", None)
    return Event(
        identity=_text(event, "webhookEventId") or _fingerprint(event),
        chat=_text(source, "groupId") or _text(source, "roomId") or _text(source, "userId"),
        speaker=_text(source, "userId"),
        timestamp=timestamp if type(timestamp) in (int, float) else 0,
        is_active=_field(event, "mode") != "standby",
        is_redelivery=_field(_field(event, "deliveryContext"), "isRedelivery") is True,
        message_id=_text(message, "id"),
        text=_text(message, "text") if is_text else "",
        line_emoji=len(emojis) if isinstance(emojis, list) else 0,
        reply_token=_text(event, "replyToken"),
        quote_token=_text(message, "quoteToken"),
    )


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _text(value: object, name: str) -> str:
    text = _field(value, name)
    return _UNSTORABLE.sub("\ufffd", text) if isinstance(text, str) else ""


def _fingerprint(event: object) -> str:
    if isinstance(event, dict):
        event = {name: value for name, value in event.items() if name != "deliveryContext"}
    return hashlib.sha256(json.dumps(event, sort_keys=True).encode()).hexdigest()[:32]
