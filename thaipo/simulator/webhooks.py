"""The side of LINE that calls the bot."""

import base64
import hmac
import json
import secrets
import time

from aiohttp import ClientError, ClientSession, ClientTimeout

from thaipo.simulator.chats import Event

DEADLINE = 2


class Webhooks:
    def __init__(self, session: ClientSession) -> None:
        self.session = session
        self.secret = secrets.token_hex(16)
        self.url = ""
        self.delivered_at: dict[str, float] = {}  # by reply token

    def sign(self, body: bytes) -> str:
        return base64.b64encode(hmac.digest(self.secret.encode(), body, "sha256")).decode()

    async def deliver(self, *events: Event, is_redelivery: bool = False) -> int | None:
        """Returns the bot's status, or None if it gave none within LINE's deadline."""
        context = {"deliveryContext": {"isRedelivery": is_redelivery}}
        body = json.dumps({"destination": "Ubot", "events": [e | context for e in events]})
        for event in events:
            self.delivered_at[str(event.get("replyToken"))] = time.time()
        return await self.send(body.encode())

    async def send(self, body: bytes) -> int | None:
        headers = {"X-Line-Signature": self.sign(body), "Content-Type": "application/json"}
        try:
            async with self.session.post(
                self.url, data=body, headers=headers, timeout=ClientTimeout(DEADLINE)
            ) as response:
                await response.read()
                return response.status
        except (ClientError, TimeoutError):
            return None
