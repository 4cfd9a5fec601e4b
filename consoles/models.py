"""The view: a copy of the log and the markers for searching and counting. It holds no chat text."""

import time
from datetime import UTC, datetime
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef

from consoles import wording
from thaipo.pipeline import requeue, staleness
from thaipo.pipeline.log import Run
from thaipo.pipeline.markers import Marker, Outcome


def moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)


class RunRows(models.QuerySet["RunRow"]):
    def dead_letters(self) -> Self:
        later = RunRow.objects.filter(event_id=OuterRef("event_id"), number__gt=OuterRef("number"))
        return self.filter(~Exists(later), outcome=Outcome.PARKED).order_by("-sent_at", "pk")

    def stale_drops(self) -> Self:
        return self.filter(outcome=Outcome.STALE).order_by("-ended_at", "pk")

    def unsettled(self) -> Self:
        return self.filter(outcome="")


class RunRow(models.Model):
    event_id = models.TextField()
    number = models.IntegerField()
    name = models.TextField()
    chat = models.TextField(db_index=True)
    sent_at = models.DateTimeField()

    # From the marker.
    outcome = models.TextField(default="")
    reason = models.TextField(default="")
    detail = models.TextField(default="")
    ended_at = models.DateTimeField(null=True)
    is_command = models.BooleanField(default=False)
    reply_in_doubt = models.BooleanField(default=False)
    calls = models.IntegerField(default=0)
    estimated_calls = models.IntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)

    objects = RunRows.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["event_id", "number"], name="one_row_a_run")]
        indexes = [models.Index(fields=["outcome", "ended_at"], name="runs_by_outcome")]

    def __str__(self) -> str:
        return f"{self.event_id}.{self.number}"

    @classmethod
    def of(cls, run: Run, marker: Marker | None) -> Self:
        row = cls(
            event_id=run.event_id,
            number=run.number,
            name=run.name,
            chat=run.chat,
            sent_at=moment(run.origin),
        )
        if marker:
            calls = marker.progress.calls
            row.outcome, row.reason, row.detail = marker.outcome.value, marker.reason, marker.detail
            row.ended_at = moment(marker.ended_at)
            row.is_command = marker.progress.is_command
            row.reply_in_doubt = marker.reply_in_doubt
            row.calls = len(calls)
            row.estimated_calls = sum(call.estimated for call in calls)
            row.input_tokens = sum(call.input_tokens for call in calls)
            row.output_tokens = sum(call.output_tokens for call in calls)
        return row

    @property
    def run(self) -> Run:
        return Run.named(self.name)

    @property
    def verdict(self) -> requeue.Verdict:
        origin = self.sent_at.timestamp()
        return requeue.verdict(self.outcome, origin, time.time(), is_command=self.is_command)

    @property
    def time_left(self) -> str:
        """For how long a requeue would still be promised to post."""
        origin, now = self.sent_at.timestamp(), time.time()
        left = staleness.time_left(origin, now, is_command=self.is_command, spare=staleness.SPARE)
        return wording.duration(left)

    @property
    def age(self) -> str:
        return wording.duration(time.time() - self.sent_at.timestamp())

    @property
    def explanation(self) -> wording.Explanation:
        return wording.explain(self.reason)


class ViewCursor(models.Model):
    """One row: the time up to which the view has read the log."""

    at = models.FloatField()

    def __str__(self) -> str:
        return str(moment(self.at))


class SentAlert(models.Model):
    """An alert that has been sent, for as long as its condition holds."""

    name = models.TextField(primary_key=True)

    def __str__(self) -> str:
        return self.name
