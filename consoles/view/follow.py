"""Keeping up with the log and the markers."""

import time
from collections.abc import Callable

from consoles.batches import batches
from consoles.models import RunRow, Spend, Tally, ViewCursor
from consoles.view.record import locked, record
from thaipo import store
from thaipo.pipeline import dispatcher, markers
from thaipo.pipeline.log import Run, Tail
from thaipo.settings import config

PROMISED_LAG = 5


class Follower:
    def __init__(self) -> None:
        self.recent, self.deep = Tail(), Tail()

    def catch_up(self, on_progress: Callable[[int], object] = lambda count: None) -> None:
        started, cursor = store.now(), position()
        if cursor is None:  # the view has been emptied
            self.recent = Tail()
        settle_rows()
        for runs in self.recent.pages(cursor - config.sweep_overlap if cursor else 0):
            add(runs)
            self.recent.done_with(runs)
            on_progress(len(runs))
        with locked() as row:
            if row.at == cursor:
                row.at = started

    def look_back(self) -> None:
        for runs in self.deep.pages(dispatcher.deep_start(store.now())):
            add(runs)
            self.deep.done_with(runs)


def position() -> float | None:
    return ViewCursor.objects.values_list("at", flat=True).first()


def lag() -> float | None:
    """In seconds, or None if the view has never caught up."""
    return max(0, time.time() - at) if (at := position()) else None


def rebuild(on_progress: Callable[[int], object]) -> None:
    """Chats keep their names. A dispatcher may go on running meanwhile."""
    with locked() as cursor:
        cursor.at = None
        for table in (RunRow, Tally, Spend):
            table.objects.all().delete()
    Follower().catch_up(on_progress)


def add(runs: list[Run]) -> None:
    rows = RunRow.objects.filter(event_id__in=[run.event_id for run in runs])
    known = set(rows.values_list("event_id", "number"))
    record([(run, markers.read(run)) for run in runs if (run.event_id, run.number) not in known])


def settle_rows() -> None:
    names = list(RunRow.objects.filter(outcome="").values_list("name", flat=True))
    for runs in batches(map(Run.named, names)):
        record([(run, marker) for run in runs if (marker := markers.read(run))])
