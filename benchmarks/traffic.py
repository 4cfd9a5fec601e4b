"""Seeded chat traffic, and what its readers saw of it."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count

from thaipo.simulator import Simulator
from thaipo.simulator.chats import Chat
from thaipo.simulator.phrasebook import PARAGRAPH, translate

SPEAKER = "Speaker"


@dataclass
class Message:
    at: float  # seconds from the start
    chat: Chat
    text: str
    acknowledged_at: float = 0  # by the wall clock, where a webhook may have to be redelivered


@dataclass
class Verdict:
    lost: int
    duplicated: int
    misordered: int
    added_delays: list[float]


def bursts(
    simulator: Simulator, total: int, seconds: float, seed: int, returning: bool = False
) -> list[Message]:
    """Bursts of one to five messages, each in a new chat, or about ten in each returning one.

    One message in seven is a paragraph.
    """
    rng, numbers = random.Random(seed), count()
    regulars = [simulator.line.group(SPEAKER) for _ in range(total // 30 + 1) if returning]
    messages: list[Message] = []
    while len(messages) < total:
        chat = rng.choice(regulars) if regulars else simulator.line.group(SPEAKER)
        at = rng.uniform(0, seconds)
        for _ in range(min(rng.randint(1, 5), total - len(messages))):
            words = (
                f"{PARAGRAPH} {PARAGRAPH[:40]}"
                if rng.random() < 1 / 7
                else "k" * rng.randint(1, 20)
            )
            messages.append(Message(at, chat, f"{next(numbers)} {words}"))
            at += rng.uniform(0.1, 0.8)
    return sorted(messages, key=lambda message: message.at)


def judge(simulator: Simulator, messages: list[Message], started_at: float) -> Verdict:
    """A post is misordered if a later message's was shown first, once its own webhook had a 200.

    Its added delay runs from the earliest moment that the model and the chat's order allowed.
    """
    chats = defaultdict(list)
    for message in messages:
        chats[message.chat.id].append(message)

    verdict = Verdict(0, 0, 0, [])
    for said in chats.values():
        posts = said[0].chat.posts
        shown = Counter(post.text for post in posts)
        posted_at = {post.text: post.at for post in reversed(posts)}
        answers = [translate(message.text) for message in said]
        earliest = 0.0
        for index, (message, answer) in enumerate(zip(said, answers, strict=True)):
            ready = started_at + message.at + simulator.model.thinking_time(message.text)
            earliest = max(earliest, ready)
            if not shown[answer]:
                verdict.lost += 1
                continue
            at = posted_at[answer]
            verdict.duplicated += shown[answer] - 1
            verdict.misordered += any(
                message.acknowledged_at < posted_at.get(later, at) < at for later in answers[index:]
            )
            verdict.added_delays.append(at - earliest)
    return verdict
