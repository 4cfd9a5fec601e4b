"""The log: every run that was ever asked for, in the order it was written down."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import msgspec

from thaipo import store
from thaipo.line.webhook import Event, read_event

logger = logging.getLogger(__name__)

_NAME = re.compile(r"(\d{16})\.(\d{3})\.([\w-]+)\.(\d+)\.([\w-]+)\.([\w-]+)\.(\d+)", re.ASCII)


@dataclass(frozen=True, slots=True)
class Run:
    """One pass of an event through the pipeline.

    Its name in the log holds every field, so a run can be given a ticket, checked for a marker
    and parked without reading its entry.
    """

    logged_us: int
    position: int
    event_id: str
    number: int
    chat: str
    message_id: str
    origin_ms: int

    @classmethod
    def named(cls, name: str) -> Self:
        if not (match := _NAME.fullmatch(name)):
            raise ValueError(f"{name!r} is not the name of a run")
        logged, position, event_id, number, chat, message_id, origin = match.groups()
        return cls(int(logged), int(position), event_id, int(number), chat, message_id, int(origin))

    @property
    def name(self) -> str:
        return (
            f"{self.logged_us:016d}.{self.position:03d}.{self.id}"
            f".{self.chat}.{self.message_id}.{self.origin_ms}"
        )

    @property
    def id(self) -> str:
        """The same for all of LINE's deliveries of one event."""
        return f"{self.event_id}.{self.number}"

    @property
    def logged_at(self) -> float:
        return self.logged_us / 1e6

    @property
    def origin(self) -> float:
        """LINE's send time or, without one, the first receipt. Order and age both follow it."""
        return self.origin_ms / 1e3

    def successor(self, logged_at: float) -> Self:
        return replace(self, logged_us=int(logged_at * 1e6), number=self.number + 1)


class Delivery(store.Private):
    """The entry of a first run: one event's JSON."""

    raw: str


class Action(StrEnum):
    REQUEUE = "requeue"
    DELIVER_LATE = "deliver_late"
    DISCARD = "discard"


class Claim(msgspec.Struct):
    """The entry of a later run: what an operator wants done with the delivery at `source`."""

    action: Action
    source: str
    operator: str
    audit_id: int
    at: float
    reply_in_doubt: bool


# One list with two kinds of entry, grouped by about a day, 17 minutes and 10 seconds.
DELIVERIES = store.EdgeType("log", Delivery, buckets=(5, 7, 9))
REQUESTS = store.EdgeType("log", Claim, buckets=DELIVERIES.buckets)


def read_delivery(source: Run) -> Event:
    if not (delivery := DELIVERIES.get((), source.name)):
        raise store.Unreadable("it is missing from the log")
    return read_event(delivery.raw)


class Tail:
    """Reads the log again and again, leaving out the entries that its reader is done with."""

    def __init__(self) -> None:
        self._done: set[int] = set()

    def pages(self, since: float) -> Iterator[list[Run]]:
        after, more = f"{max(0, int(since * 1e6)):016d}", True
        listed: set[int] = set()
        while more:
            names, more = DELIVERIES.page((), after)
            after = names[-1] if names else after
            listed.update(map(hash, names))
            if runs := list(self._parse(n for n in names if hash(n) not in self._done)):
                yield runs
        self._done &= listed

    def done_with(self, runs: Iterable[Run]) -> None:
        self._done.update(hash(run.name) for run in runs)

    def _parse(self, names: Iterable[str]) -> Iterator[Run]:
        for name in names:
            try:
                yield Run.named(name)
            except ValueError:
                logger.warning("log.stray_entry name=%r", name)
                self._done.add(hash(name))
