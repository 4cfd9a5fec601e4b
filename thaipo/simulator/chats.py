"""Simulated chats, as their members see them."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

Event = dict[str, Any]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(16)


def new_message_id() -> str:
    return str(10**17 + secrets.randbelow(10**17))


@dataclass
class Said:
    speaker: str
    text: str
    at: float
    is_answered: bool = False  # by a post that replies to it or quotes it


@dataclass
class Posted:
    text: str
    at: float
    route: str
    quoting: Said | None


@dataclass
class Chat:
    """A group or, with the id of its only member, a one-to-one chat."""

    id: str
    members: dict[str, str]  # user ids by name
    name: str = ""
    transcript: list[Said | Posted] = field(default_factory=list)
    quotable: dict[str, Said] = field(default_factory=dict)
    has_bot: bool = True  # False once the bot has left the group, or the user has blocked it

    @property
    def is_group(self) -> bool:
        return self.id.startswith("C")

    @property
    def posts(self) -> list[Posted]:
        return [bubble for bubble in self.transcript if isinstance(bubble, Posted)]

    def say(self, speaker: str, text: str, ago: float = 0) -> Event:
        said, quote_token = Said(speaker, text, time.time() - ago), new_id("q")
        self.transcript.append(said)
        self.quotable[quote_token] = said
        source = {"type": "group", "groupId": self.id} if self.is_group else {"type": "user"}
        return {
            "type": "message",
            "mode": "active",
            "timestamp": int(said.at * 1000),
            "webhookEventId": secrets.token_hex(13).upper(),
            "source": source | {"userId": self.members[speaker]},
            "replyToken": new_id(""),
            "message": {
                "type": "text",
                "id": new_message_id(),
                "quoteToken": quote_token,
                "text": text,
            },
        }
