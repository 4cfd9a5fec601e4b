"""Keeping the view up with the log and the markers. It needs nothing from Redis."""

import time
from collections.abc import Iterable

from consoles.models import RunRow, ViewCursor
from thaipo import store
from thaipo.pipeline import dispatcher, markers
from thaipo.pipeline.log import Run, Tail
from thaipo.pipeline.markers import Marker
from thaipo.settings import config

BATCH = 1000
PROMISED_LAG = 5

KEY = ["event_id", "number"]
COLUMNS = [f.name for f in RunRow._meta.fields if not f.primary_key and f.name not in KEY]


class Follower:
    def __init__(self) -> None:
        self.recent, self.deep = Tail(), Tail()

    def catch_up(self) -> None:
        started, cursor = store.now(), ViewCursor.objects.first()
        follow(self.recent, cursor.at - config.sweep_overlap if cursor else 0)
        settle_rows()
        ViewCursor(pk=1, at=started).save()

    def look_back(self) -> None:
        follow(self.deep, dispatcher.deep_start(store.now()))


def lag() -> float | None:
    """In seconds, or None if the view has never caught up."""
    cursor = ViewCursor.objects.first()
    return max(0, time.time() - cursor.at) if cursor else None


def follow(tail: Tail, since: float) -> None:
    for runs in tail.pages(since):
        rows = RunRow.objects.filter(event_id__in=[run.event_id for run in runs])
        known = set(rows.values_list(*KEY))
        add(run for run in runs if (run.event_id, run.number) not in known)
        tail.done_with(runs)


def add(runs: Iterable[Run]) -> None:
    """An event that was delivered twice has two entries, and still one row."""
    RunRow.objects.bulk_create(map(_row, runs), ignore_conflicts=True)


def settle_rows() -> None:
    unsettled, after = RunRow.objects.unsettled().order_by("pk").values_list("pk", "name"), 0
    while batch := list(unsettled.filter(pk__gt=after)[:BATCH]):
        after = batch[-1][0]
        runs = [Run.named(name) for _, name in batch]
        rows = [RunRow.of(run, marker) for run in runs if (marker := _marker(run))]
        RunRow.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=KEY, update_fields=COLUMNS
        )


def _row(run: Run) -> RunRow:
    return RunRow.of(run, _marker(run))


def _marker(run: Run) -> Marker | None:
    try:
        return markers.read(run)
    except store.Unreadable:  # it shows as unsettled, and must not hold up the other rows
        return None
