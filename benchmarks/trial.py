"""One system, from a cold start, under signed webhooks at an open-loop rate."""

import asyncio
import gc
import random
import statistics
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from benchmarks.meters import cpu_seconds, megabytes, on_s3
from benchmarks.systems import SYSTEMS
from benchmarks.traffic import SPEAKER, Message, Verdict, bursts, judge
from thaipo.simulator import Simulator
from thaipo.simulator.stack import simulated_stack, wait_until

STALL, SHARE_STALLED, LONGEST_WEBHOOK_DELAY = 12, 0.02, 0.3
# For ThaiPo's view and sweep to do their part, and for any duplicate to show.
AFTERMATH = 3

# Until the end: on ext4, deleting one trial's files can slow the next one's writes.
_kept = TemporaryDirectory(prefix="thaipo-")


@dataclass(frozen=True)
class Load:
    rate: int
    seconds: int
    seed: int = 1
    returning: bool = False
    rough: bool = False  # model calls stall, and webhooks are delayed
    patience: float = 60  # for the last post


@dataclass
class Figures:
    sent: int
    verdict: Verdict
    webhook_answers: list[float]
    model_calls: int
    quota_spent: int
    cpu_ms: dict[str, float]  # for each message
    megabytes: dict[str, float]
    s3_requests: dict[str, float]  # for each message

    @property
    def p99(self) -> float:
        return percentile(self.verdict.added_delays, 99)


def percentile(values: list[float], rank: int) -> float:
    if len(values) < 2:
        return float("nan")
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]


def run(system: str, load: Load, s3: bool = False) -> Figures:
    with ExitStack() as servers, simulated_stack(_kept.name) as stack:
        s3_requests = servers.enter_context(on_s3(stack)) if s3 else Counter[str]
        simulator, total = stack.simulator, load.rate * load.seconds
        messages = bursts(simulator, total, load.seconds, load.seed, load.returning)
        parts = SYSTEMS[system](stack)
        time.sleep(AFTERMATH)  # start-up is timed elsewhere
        calls = simulator.model.faults.requests
        calls.clear()
        if load.rough:
            make_calls_stall(simulator, load.seed)

        gc.collect()
        gc.disable()  # the simulator's pauses would count as the system's delay
        servers.callback(gc.enable)
        cpu_before, requests_before, start = cpu_seconds(parts), s3_requests(), time.time() + 0.5
        sending = simulator.start(send(simulator, messages, start, load))
        time.sleep(load.seconds)
        memory = megabytes(parts)
        answers = sending.result()
        with suppress(TimeoutError):
            chats = simulator.line.chats.values()
            wait_until(lambda: sum(len(c.posts) for c in chats) >= total, "posts", load.patience)
        time.sleep(AFTERMATH)
        cpu = {name: after - cpu_before[name] for name, after in cpu_seconds(parts).items()}
        return Figures(
            sent=total,
            verdict=judge(simulator, messages, start),
            webhook_answers=answers,
            model_calls=len(calls),
            quota_spent=simulator.line.quota_used,
            cpu_ms={name: seconds / total * 1e3 for name, seconds in cpu.items()},
            megabytes=memory,
            s3_requests={kind: n / total for kind, n in (s3_requests() - requests_before).items()},
        )


def make_calls_stall(simulator: Simulator, seed: int) -> None:
    """Each call has its own chance, and every system meets the same ones."""
    tries = Counter[str]()

    def stall(text: str) -> float:
        tries[text] += 1
        return STALL * (random.Random(f"{seed} {tries[text]} {text}").random() < SHARE_STALLED)

    simulator.model.stall = stall


async def send(
    simulator: Simulator, messages: list[Message], start: float, load: Load
) -> list[float]:
    """No webhook waits for another. Returns how long each 200 took."""
    rng, answers = random.Random(load.seed), []

    async def deliver(message: Message, delay: float) -> None:
        event = simulator.line.say(message.chat, SPEAKER, message.text)
        await asyncio.sleep(delay)
        sent_at = time.time()
        if await simulator.webhooks.deliver(event) == 200:
            answers.append(time.time() - sent_at)

    async with asyncio.TaskGroup() as deliveries:
        for message in messages:
            await asyncio.sleep(start + message.at - time.time())
            delay = rng.uniform(0, LONGEST_WEBHOOK_DELAY) * load.rough
            deliveries.create_task(deliver(message, delay))
    return answers
