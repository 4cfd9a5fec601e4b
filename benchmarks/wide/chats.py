"""Messages through the webhook, as fast as it answers."""

import asyncio
import time
from collections.abc import Sequence

from redis import Redis

from benchmarks.meters import megabytes
from benchmarks.traffic import SPEAKER, Message, judge
from benchmarks.trial import AFTERMATH
from benchmarks.wide.site import Figure, Figures, Site, timed


def send(site: Site, messages: Sequence[Message], at_once: int = 1) -> None:
    unsent = iter(messages)

    async def one_after_another() -> None:
        for message in unsent:
            event = site.line.say(message.chat, SPEAKER, message.text)
            assert await site.simulator.webhooks.deliver(event) == 200, "no 200 within 2 s"

    async def together() -> None:
        await asyncio.gather(*(one_after_another() for _ in range(at_once)))

    site.simulator.run(together())


def await_posts(site: Site, messages: list[Message]) -> None:
    """Each must be posted once, and in its chat's order."""
    chats = {message.chat.id: message.chat for message in messages}.values()
    site.wait_until(lambda: sum(len(chat.posts) for chat in chats) >= len(messages), "every post")
    verdict = judge(site.simulator, messages, 0)
    faults = verdict.lost, verdict.duplicated, verdict.misordered
    assert not any(faults), f"lost, duplicated, misordered: {faults}"


def carry(site: Site, name: str, messages: list[Message], at_once: int) -> Figures:
    site.stack.serve()
    before, started = site.cpu(), time.perf_counter()
    send(site, messages, at_once)
    await_posts(site, messages)
    yield Figure(name, time.perf_counter() - started)
    time.sleep(AFTERMATH)
    await_posts(site, messages)
    yield Figure("  CPU per message", (site.cpu() - before) / len(messages) * 1e3, "ms")


def busy(site: Site) -> Figures:
    messages = site.messages(100 * site.scale, site.chats(1))
    yield from carry(site, f"One chat, {len(messages):,} messages", messages, at_once=1)


def quiet(site: Site) -> Figures:
    size = 1000 * site.scale
    messages = site.messages(size, site.chats(size))
    yield from carry(site, f"{size:,} chats, a message each", messages, at_once=4)
    yield site.idle("  CPU once they are silent")
    yield Figure("  memory", sum(megabytes(site.parts()).values()), "MB")


def flush(site: Site) -> Figures:
    size = 100 * site.scale
    messages = site.messages(size, site.chats(size // 5))
    site.stack.serve()
    worker = site.parts()["worker"]
    worker.suspend()  # so that every message is in Redis alone, and in the log
    try:
        send(site, messages)
        with Redis(unix_socket_path=str(site.stack.folder / "redis.sock")) as redis:
            redis.flushall()
    finally:
        worker.resume()
    name = f"Redis flushed, until its {size:,} messages are posted"
    yield timed(name, lambda: await_posts(site, messages))
