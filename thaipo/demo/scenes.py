"""What the demo's buttons do. Each acts only as LINE, a person or the model could."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from thaipo.config import Config
from thaipo.simulator import Simulator
from thaipo.simulator.chats import Event
from thaipo.simulator.model import spoken
from thaipo.simulator.phrasebook import PARAGRAPH

ENGLISH, THAI = "English speaker", "Thai speaker"
STALE_AFTER = Config.model_fields["stale_after"].default


COMMANDS = [
    "/help",
    "/pause",
    "/resume",
    "/language thai japanese",
    "/glossary add นก = Nok",
    "/glossary list",
    "/style female",
    "/forget",
    "/forget confirm",
]


class Stage:
    def __init__(self, simulator: Simulator) -> None:
        self.line, self.model = simulator.line, simulator.model
        self.deliver = simulator.webhooks.deliver
        self.chat = self.line.group(ENGLISH, THAI, name="Your demo chat")
        # A real model is paid only for what is said here, and not for the other chats.
        self.model.passes_on = lambda text: any(said.text == text for said in self.chat.transcript)

    def write(self, speaker: str, text: str, ago: float = 0) -> Event:
        return self.line.say(self.chat, speaker, text, ago)

    async def say(self, speaker: str, text: str, ago: float = 0) -> None:
        await self.deliver(self.write(speaker, text, ago))
        await asyncio.sleep(0.3)


async def paragraph(stage: Stage) -> None:
    await stage.say(ENGLISH, PARAGRAPH)
    await stage.say(ENGLISH, "ok?")


async def swapped(stage: Stage) -> None:
    first = stage.write(THAI, "รถติดมาก")
    await asyncio.sleep(0.1)
    await stage.deliver(stage.write(ENGLISH, "No problem"))
    await asyncio.gather(*(stage.deliver(first) for _ in range(5)))


async def stuck(stage: Stage) -> None:
    stall = stage.model.faults.add("Where shall we meet?", delay=9)  # its hedge too
    asyncio.get_running_loop().call_later(9, stall.lift)
    await stage.say(ENGLISH, "Where shall we meet?")
    await stage.say(THAI, "กินข้าวหรือยัง")
    await stage.say(THAI, "กำลังไป")


async def dead_letter(stage: Stage) -> None:
    stage.model.faults.add("Please bring an umbrella", times=1, status=400)
    await stage.say(ENGLISH, "Please bring an umbrella")
    await stage.say(THAI, "👍")
    await stage.say(THAI, "ขอบคุณ")


async def old_dead_letter(stage: Stage) -> None:
    stage.model.faults.add("อีกสิบนาทีถึง", times=1, status=400)
    await stage.say(THAI, "อีกสิบนาทีถึง", ago=STALE_AFTER - 5)


async def stale_burst(stage: Stage) -> None:
    events = [stage.write(THAI, text, ago=2 * STALE_AFTER) for text in ("เจอกันพรุ่งนี้", "ฝันดี")]
    await stage.deliver(*events)
    await stage.deliver(*events, is_redelivery=True)


async def unsend(stage: Stage) -> None:
    stage.model.faults.add("See you tomorrow", times=1, delay=2)
    await stage.deliver(regretted := stage.write(ENGLISH, "See you tomorrow"))
    await asyncio.sleep(1)
    await stage.deliver(stage.line.unsend(stage.chat, regretted["message"]["id"]))
    await stage.say(ENGLISH, "Good night")


async def voice_note(stage: Stage) -> None:
    await stage.deliver(stage.line.say_aloud(stage.chat, THAI, spoken("อีกสิบนาทีถึง")))


class Scene(NamedTuple):
    play: Callable[[Stage], Awaitable[None]]
    title: str
    what_to_watch: str


SCENES = [
    Scene(paragraph, "A paragraph, then “ok?”", "“ok?” is ready first, and waits its turn."),
    Scene(
        swapped, "Swapped webhooks", "The first comes last, five times. Each posts once, in order."
    ),
    Scene(stuck, "A stuck call", "After 4 s the chat moves on. The late one quotes its original."),
    Scene(dead_letter, "A dead letter", "It fails and holds nobody up. Requeue it in the console."),
    Scene(old_dead_letter, "An old dead letter", "The console warns that a requeue would drop it."),
    Scene(stale_burst, "Stale messages", "Two hours late and delivered twice: counted once each."),
    Scene(unsend, "An unsend", "Taken back while it is being translated, so it is never posted."),
    Scene(voice_note, "A voice note", "Transcript and translation. The speech is simulated."),
]
