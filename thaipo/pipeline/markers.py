"""Markers: the one write-once record of how each run ended."""

from enum import StrEnum

import msgspec

from thaipo import store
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
    overridden_at: float | None = None
    calls: list[Call] = []
    translated_at: float | None = None
    failed_posts: int = 0


class Marker(msgspec.Struct, omit_defaults=True):
    outcome: Outcome
    reason: str
    entry: str
    ticket: int
    ended_at: float
    progress: Progress
    detail: str = ""
    out_of_place: bool = False
    reply_in_doubt: bool = False


MARKERS = store.EdgeType("marker", Marker)


def read(run: Run) -> Marker | None:
    return MARKERS.get((run.chat, run.message_id), run.id)


def write(run: Run, marker: Marker) -> Marker:
    """Returns the marker that stands: this one, unless the run had one already."""
    return MARKERS.append((run.chat, run.message_id), run.id, marker)
