"""One fault on one seed, and the promises that every fault shares."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.traffic import Message, judge
from chaos.deployment import Deployment
from chaos.feed import Feed
from thaipo.simulator.phrasebook import translate

# Past a promise, so that what is late is told apart from what is lost.
GRACE = 45
VIEW_TIME = 20
PAGE_TIME = 45
SECOND_PAGE_TIME = 6


@dataclass
class Row:
    fault: str
    seed: int
    sent: int = 0
    lost: int = 0
    duplicated: int = 0
    misordered: int = 0
    recovery: float = 0
    broken: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)  # those of `broken` that a lack of CPU can break
    note: str = ""


class Trial:
    """A fault breaks something, calls `healed` when it stops, and then `settle`."""

    def __init__(self, deployment: Deployment, row: Row, is_short: bool) -> None:
        self.deployment, self.row, self.is_short = deployment, row, is_short
        self.rng = random.Random(f"{row.fault} {row.seed}")
        self.feed = Feed(deployment.simulator, self.rng.getrandbits(32))
        self.must_park: dict[str, str] = {}  # causes, by event id
        self.healed_at = 0.0
        self._log_start = deployment.stack.log.stat().st_size
        self._pages = len(deployment.pager.pages)
        for faults in (deployment.line.faults, deployment.model.faults):
            faults.faults.clear()
            faults.requests.clear()

    def require(self, holds: object, otherwise: str) -> None:
        if not holds:
            self.row.broken.append(otherwise)

    def require_in_time(self, holds: object, otherwise: str) -> None:
        self.require(holds, otherwise)
        if not holds:
            self.row.late.append(otherwise)

    def expect(self, condition: Callable[[], object], what: str, timeout: float = 30) -> bool:
        holds = self.deployment.wait(condition, timeout)
        self.require_in_time(holds, f"waited {timeout:g} s for {what}")
        return holds

    def logged(self, text: str) -> int:
        return self.deployment.stack.log.read_bytes().count(text.encode(), self._log_start)

    def lead_in(self) -> None:
        """Waits for a seeded moment at which the model is at work."""
        self.deployment.sleep(self.rng.uniform(1.5, 3.5))
        calls = self.deployment.model.faults.requests
        self.expect(lambda: any(not call.answered_at for call in calls), "work to be in flight")

    def healed(self) -> None:
        self.healed_at = time.time()

    def say_what_must_park(self, text: str, cause: str) -> Message:
        [message] = self.feed.say(text)
        self.expect(lambda: message.acknowledged_at, "a 200")
        self.must_park |= {e: cause for e, m in self.feed.by_event.copy().items() if m is message}
        return message

    def drain(self, timeout: float) -> None:
        """Stops the traffic, and waits for its posts."""
        self.feed.rate = 0

        def is_drained() -> bool:
            return self.feed.flow.done() and all(map(posted_at, self._postable()))

        self.deployment.wait(is_drained, timeout)
        self.feed.flow.result(timeout)

    def settle(self, within: float | None = 15, in_order: bool = False) -> None:
        """Recovery is the longest that any message waited for its post once the fault was over."""
        deployment, feed, row = self.deployment, self.feed, self.row
        deployment.sleep(2 if feed.rate else 0)
        self.drain((within or GRACE) + GRACE)
        self._check_markers()

        postable = self._postable()
        sent = [message for message in postable if message.acknowledged_at]
        verdict = judge(deployment.simulator, sent, feed.started_at)
        row.sent = sum(bool(message.acknowledged_at) for message in feed.messages)
        row.lost, row.duplicated = verdict.lost, verdict.duplicated
        row.misordered = verdict.misordered
        waits = [posted_at(m) - max(self.healed_at, feed.started_at + m.at) for m in sent]
        row.recovery = max([0, *waits])

        self.require(sent and len(sent) == len(postable), "some webhooks never got a 200")
        self.require(not row.lost, f"{row.lost} lost")
        self.require(not row.duplicated, f"{row.duplicated} duplicated")
        self.require_in_time(not (in_order and row.misordered), f"{row.misordered} misordered")
        self.require_in_time(not within or row.recovery <= within, f"recovery took over {within} s")
        row.broken += deployment.crashes
        deployment.crashes.clear()

    def require_prompt_webhooks(self) -> None:
        missed = self.feed.answers.total() - self.feed.answers[200]
        self.require_in_time(not missed, f"{missed} webhooks got no 200 within 2 s")

    def require_right_status(self) -> None:
        """Counts since the deployment started, against what LINE has seen since then."""
        chats = list(self.deployment.line.chats.values())
        posted = sum(len(chat.posts) for chat in chats)
        unposted = sum(len(chat.transcript) for chat in chats) - 2 * posted
        expected = {"posted": posted, "dead_letters": unposted, "stale_drops": 0, "unsettled": 0}
        status = self.deployment.status()
        counts = {name: status[name] for name in expected}
        self.require(counts == expected, f"status says {counts}, and not {expected}")

    def await_page(self, about: str) -> None:
        """Returns once a second page has had time to come."""

        def is_paged() -> bool:
            return any(mentions(page, about) for page in self._new_pages("failure"))

        if self.expect(is_paged, f"a page about the {about}", PAGE_TIME):
            self.deployment.sleep(SECOND_PAGE_TIME)

    def require_no_second_page(self) -> None:
        titles = [page["title"] for page in self._new_pages("failure")]
        self.require(len(titles) < 2, f"more than one page: {titles}")

    def await_all_clear(self) -> None:
        """For this fault's own page: an earlier fault's may end meanwhile."""

        def titles(kind: str) -> set[str]:
            return {page["title"].partition(": ")[2] for page in self._new_pages(kind)}

        self.expect(lambda: titles("failure") <= titles("success"), "an all-clear", PAGE_TIME)

    def _new_pages(self, kind: str) -> list[dict[str, str]]:
        return [page for page in self.deployment.pager.pages[self._pages :] if page["type"] == kind]

    def _postable(self) -> list[Message]:
        return [m for event, m in self.feed.by_event.copy().items() if event not in self.must_park]

    def _check_markers(self) -> None:
        """Once every run has its marker, no duplicate is still to come."""
        events, endings = self.feed.by_event, self.deployment.endings
        self.expect(lambda: events.keys() <= endings().keys(), "every marker", VIEW_TIME)
        ended = endings()
        unposted = {e: ended[e] for e in events if e in ended and ended[e][0] != "posted"}
        expected = {event: ("parked", cause) for event, cause in self.must_park.items()}
        odd = [ending for event, ending in unposted.items() if ending != expected.get(event)]
        self.require(not odd, f"{len(odd)} ended as {sorted(set(odd))}")
        escaped = [e for e in expected if e not in unposted or posted_at(events[e])]
        self.require(not escaped, f"{len(escaped)} should be parked, and are not")


def posted_at(message: Message) -> float:
    """0 until it is posted."""
    answer = translate(message.text)
    return next((post.at for post in message.chat.posts if post.text == answer), 0)


def mentions(page: dict[str, str], word: str) -> bool:
    return word in f"{page['title']} {page['message']}".lower()
