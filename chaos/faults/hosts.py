"""A host with a wrong clock, and one with too much to do."""

import time

from chaos.deployment import PARTS, Deployment
from chaos.trial import Trial, mentions
from thaipo.simulator.model import text_to_translate

# With calls of a second, the worker's slots are the messages a second that it can sustain.
CALL_TIME = 1
MEGABYTES_TO_SPARE = 30
# What a message that is waiting may cost, in all processes together.
MEGABYTES_A_MESSAGE = 0.01


def wrong_clock(trial: Trial) -> None:
    """First the fast path admits the web host's events, and then the sweep must find them."""
    deployment = trial.deployment
    trial.lead_in()
    with deployment.fast_path_broken():
        trial.lead_in()
        trial.expect(lambda: trial.logged("admission.deferred"), "the fast path to fail")
        trial.settle()
    event, message = next(iter(trial.feed.by_event.items()))
    logged_at = int(next(deployment.store.glob(f"log/**/*.{event}.*")).name.split(".")[0]) / 1e6
    trial.require(abs(logged_at - message.acknowledged_at) > 500, "the clock was not wrong")
    pager = deployment.pager  # the clock stays wrong from one seed to the next
    trial.expect(lambda: any(mentions(p, "clock") for p in pager.pages), "a page about the clock")


def overload(trial: Trial) -> None:
    deployment, seconds = trial.deployment, 6 if trial.is_short else 60
    capacity = int(deployment.stack.environment["THAIPO_CONCURRENCY"])
    deployment.model.thinking_time = lambda text: CALL_TIME
    trial.feed.rate = capacity
    trial.lead_in()
    before = peak = memory(deployment)

    trial.feed.rate, ends_at = 5 * capacity, time.time() + seconds
    while time.time() < ends_at:
        deployment.sleep(2)
        peak = max(peak, memory(deployment))
    trial.feed.rate = 0
    trial.healed()
    chats = list(deployment.line.chats.values())
    backlog = len(trial.feed.messages) - sum(len(chat.posts) for chat in chats)
    trial.settle(within=round(1.25 * backlog / capacity) + 15)

    growth = max(peak, memory(deployment)) - before
    allowed = MEGABYTES_TO_SPARE + MEGABYTES_A_MESSAGE * backlog
    calls = deployment.model.faults.requests
    at_once = max(  # by text, since a hedge shares its message's slot
        len({text_to_translate(c.body) for c in calls if c.at <= call.at < (c.answered_at or 0)})
        for call in calls[::10]
    )
    sent = len(trial.feed.messages)
    trial.require(len(calls) <= 1.1 * sent, f"{len(calls)} calls for {sent} messages")
    trial.require(backlog > 2 * capacity * seconds, f"a backlog of only {backlog}")
    trial.require(at_once <= capacity, f"{at_once} messages at once, from {capacity} slots")
    trial.require(growth <= allowed, f"memory grew by {growth:.0f} MB, over {allowed:.0f} MB")
    trial.row.note = f"backlog {backlog}, memory {growth:+.0f} MB"


def memory(deployment: Deployment) -> float:
    return sum(map(deployment.megabytes, PARTS))
