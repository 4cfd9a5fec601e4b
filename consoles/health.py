"""How each part is doing, and what an operator who has just been paged should read first."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import Min
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from redis import Redis, RedisError

from consoles import wording
from consoles.formats import away, clock, duration, link, number
from consoles.models import Quota, RunRow, ViewCursor, moment
from consoles.selection import Selection
from consoles.view import follow
from thaipo import store
from thaipo.pipeline import pause, presence, staleness
from thaipo.pipeline.markers import Outcome
from thaipo.settings import REDIS_URL

SLOW = timedelta(minutes=1)
RECENT = timedelta(hours=1)

# Impatient, so that a page opens at once when Redis hangs.
redis = Redis.from_url(REDIS_URL, socket_timeout=0.5, socket_connect_timeout=0.5)


class Problem(NamedTuple):
    text: str
    url: str
    tone: str = "bad"


class Health:
    """A snapshot. It never raises for a part that is out."""

    def __init__(self) -> None:
        self.store_is_up = self.redis_is_up = False
        self.pause: pause.Pause | None = None
        self.workers: list[presence.Presence] = []
        self.dispatchers: list[presence.Presence] = []
        self.view_lag = follow.lag()
        with suppress(store.StoreError):
            self.pause, self.store_is_up = pause.current(), True
        with suppress(RedisError):
            self.workers = presence.alive(redis, "worker")
            self.dispatchers = presence.alive(redis, "dispatcher")
            self.redis_is_up = True

    @cached_property
    def quota(self) -> Quota | None:
        return Quota.objects.first()

    @cached_property
    def last_call(self) -> tuple[datetime, str] | None:
        """The last model call among the runs that have ended: when, and its failure if any."""
        cursor = ViewCursor.objects.filter(last_call_at__gt=0).first()
        return (moment(cursor.last_call_at), cursor.last_call_failure) if cursor else None

    @cached_property
    def oldest_unsettled(self) -> RunRow | None:
        """In the order they were logged, which their names follow."""
        name = RunRow.objects.filter(outcome="").aggregate(first=Min("name"))["first"]
        return RunRow.objects.filter(outcome="", name=name).first() if name else None

    @property
    def waiting_since(self) -> datetime | None:
        return moment(self.oldest_unsettled.run.logged_at) if self.oldest_unsettled else None

    @cached_property
    def backlog_turns_stale(self) -> datetime:
        """If translation stopped now: for the oldest message waiting, or else the next to come."""
        now, limit = time.time(), staleness.limit(is_command=False)
        waiting = RunRow.objects.filter(outcome="").values_list("sent_at", flat=True)
        return moment(min((at.timestamp() for at in waiting), default=now) + limit)

    def outages(self) -> Iterator[Problem]:
        """What every page must say."""
        system = reverse("system")
        if not self.store_is_up:
            yield Problem(_("The store is down: webhooks are refused, and actions wait."), system)
        if not self.redis_is_up:
            yield Problem(_("Redis is down: messages are kept, but not translated."), system)
        elif not self.workers:
            yield Problem(_("No worker is running: messages are kept, but not translated."), system)
        if self.pause:
            yield Problem(_("Translation is paused.") + " " + self.stale_warning(), system, "warn")
        if warning := lag_warning(self.view_lag):
            yield Problem(warning, system, "warn")

    def stale_warning(self) -> str:
        at = self.backlog_turns_stale
        if at < timezone.now():
            return _("The oldest message waiting is already stale.")
        words = _("Waiting messages start to turn stale at %(time)s, in %(left)s.")
        return words % {"time": clock(at), "left": away(at)}

    def problems(self) -> Iterator[Problem]:
        """The most urgent first."""
        yield from self.outages()
        causes = Selection("dead", {}).causes()
        for cause, _total, count in causes:
            if count:
                words = ngettext(
                    "%(count)s dead letter can still be posted. %(cause)s.",
                    "%(count)s dead letters can still be posted. %(cause)s.",
                    count,
                ) % {"count": number(count), "cause": wording.explain(cause).what}
                yield Problem(words, link("dead-letters", cause=cause, verdict="will_post"))

        if self.quota and self.quota.failure:
            yield Problem(f"{wording.explain(self.quota.failure).what}.", reverse("system"))
        if self.waiting_since and not self.pause and timezone.now() - self.waiting_since > SLOW:
            words = _("A message has been waiting for %s.") % away(self.waiting_since)
            yield Problem(words, link("messages", outcome="unsettled"), "warn")
        since = (timezone.now() - RECENT).replace(microsecond=0)
        if count := RunRow.objects.filter(outcome=Outcome.STALE, ended_at__gte=since).count():
            words = ngettext(
                "%s message was dropped as stale in the last hour.",
                "%s messages were dropped as stale in the last hour.",
                count,
            ) % number(count)
            yield Problem(words, link("stale-drops", since=since), "warn")
        if self.quota and self.quota.is_low:
            yield Problem(
                _("LINE's push quota is down to %s.") % self.quota.left, reverse("costs"), "warn"
            )
        if count := sum(total - fresh for _cause, total, fresh in causes):
            words = ngettext(
                "%s dead letter is too old to requeue, and awaits your choice.",
                "%s dead letters are too old to requeue, and await your choice.",
                count,
            ) % number(count)
            yield Problem(words, link("dead-letters", verdict="will_be_dropped"), "warn")


def lag_warning(lag: float | None) -> str:
    """Empty while the view is as fresh as promised."""
    if lag is None:
        return _("These figures are not complete yet. Check that the dispatcher is running.")
    if lag > follow.PROMISED_LAG:
        return _("These figures are %s old. Check that the dispatcher is running.") % duration(lag)
    return ""
