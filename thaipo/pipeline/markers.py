"""Markers: the one write-once record of how each run ended."""

from enum import StrEnum

import msgspec

from thaipo import store
from thaipo.failures import Cause
from thaipo.pipeline.log import Run
from thaipo.translation.usage import Call


class Outcome(StrEnum):
    POSTED = "posted"
    SKIPPED = "skipped"
    STALE = "stale"
    PARKED = "parked"
    DISCARDED = "discarded"


class Progress(msgspec.Struct, omit_defaults=True):
    """What a run has learnt and spent so far. It holds no chat text."""

    is_command: bool = False
    had_reply_token: bool = False
    overridden_at: float | None = None
    calls: list[Call] = []
    translated_at: float | None = None
    failed_posts: int = 0


class Passage(msgspec.Struct, omit_defaults=True):
    """How a run went through the gate."""

    ticket: int
    admitted_at: float
    behind: int | None = None
    released_at: float | None = None
    stepped_over: bool = False


class Marker(msgspec.Struct, omit_defaults=True):
    outcome: Outcome
    reason: str
    entry: str
    ended_at: float
    passage: Passage
    progress: Progress
    detail: str = ""
    reply_in_doubt: bool = False


MARKERS = store.EdgeType("marker", Marker)


def read(run: Run) -> Marker | None:
    try:
        return MARKERS.get((run.chat, run.message_id), run.id)
    except store.Unreadable:
        return _damaged(run)


def write(run: Run, marker: Marker) -> Marker:
    """Returns the marker that stands: this one, unless the run had one already."""
    try:
        return MARKERS.append((run.chat, run.message_id), run.id, marker)
    except store.Unreadable:
        return _damaged(run)


def _damaged(run: Run) -> Marker:
    """The run has ended, nobody knows how. Reading that as parked leaves it to an operator."""
    passage, reason = Passage(0, run.logged_at), Cause.MARKER_UNREADABLE
    return Marker(
        Outcome.PARKED, reason, run.name, run.logged_at, passage, Progress(), reply_in_doubt=True
    )
