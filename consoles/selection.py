"""One selection lists, counts and picks messages, for a page, a CSV file or a command."""

import heapq
import time
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice
from typing import Any, Literal

from django import forms
from django.db.models import Count, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from consoles import figures, wording
from consoles.formats import clock
from consoles.models import Chat, RunRow, moment
from thaipo.pipeline import staleness
from thaipo.pipeline.markers import Outcome
from thaipo.pipeline.requeue import Verdict

Scope = Literal["dead", "stale", "all"]

AROUND = timedelta(minutes=10)


def choice(label: Any, options: Mapping[Any, Any]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices={"": _("Any"), **options}, required=False)


def when(label: Any) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local", "step": "any"}, "%Y-%m-%dT%H:%M:%S")
    return forms.DateTimeField(label=label, widget=widget, required=False)


def _by_age(lookup: str, is_command: bool, now: float) -> Q:
    oldest = -staleness.time_left(0, now, is_command=is_command, spare=staleness.SPARE)
    # `in`, because SQLite uses no index for a bare boolean.
    return Q(is_command__in=[is_command], **{lookup: moment(oldest)})


postable, expired = partial(_by_age, "sent_at__gte"), partial(_by_age, "sent_at__lt")


class Selection(forms.Form):
    """Its fields are a page's query string and a command's options. A bad one selects nothing."""

    id = forms.CharField(label=_("Event id"), required=False)
    chat = forms.CharField(
        label=_("Chat name or id"), required=False, widget=forms.TextInput({"list": "chats"})
    )
    around = when(_("Sent around"))
    outcome = choice(_("Outcome"), wording.OUTCOMES)
    cause = choice(_("Cause"), {reason: words.what for reason, words in wording.CAUSES.items()})
    verdict = choice(
        _("A requeue"),
        {Verdict.WILL_POST: _("Will post"), Verdict.WILL_BE_DROPPED: _("Would be dropped")},
    )
    kind = choice(_("Kind"), wording.KINDS)
    lateness = choice(_("Why"), {reason: words.what for reason, words in wording.LATENESS.items()})
    gate = choice(_("At the gate"), {"stepped_over": _("Stepped over")})
    since = when(_("Ended from"))
    until = when(_("Ended before"))

    OFFERED = {
        "dead": ["id", "chat", "cause", "verdict", "since", "until"],
        "stale": ["chat", "kind", "lateness", "since", "until"],
        "all": ["chat", "id", "around", "outcome", "gate", "since", "until"],
    }

    def __init__(self, scope: Scope, data: Mapping[str, Any] | None, **options: Any) -> None:
        super().__init__(data, label_suffix="", **options)
        self.scope, self.now = scope, time.time()
        self.fields = {name: self.fields[name] for name in self.OFFERED[scope]}

    @property
    def chosen(self) -> dict[str, Any]:
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value}

    def shown(self) -> "Selection":
        """The form as a page shows it, with its times in the operator's zone."""
        return self if self.errors else Selection(self.scope, None, initial=self.chosen)

    def described(self) -> Iterator[tuple[object, object]]:
        """Each filter in force, as its label and its value in words."""
        for name, value in self.chosen.items():
            words = dict(getattr(self.fields[name], "choices", ())).get(value, value)
            if name == "chat":
                words = Chat.objects.filter(id=value).first() or value
            yield self.fields[name].label, clock(value) if isinstance(value, datetime) else words

    def rows(self, limit: int | None = None) -> Iterator[RunRow]:
        """Dead letters that are about to expire come first. Otherwise the newest does."""
        matching, chosen = self.matching(), self.chosen.keys()

        def read(order: str, *conditions: Q) -> Iterator[RunRow]:
            yield from matching.filter(*conditions).order_by(order)[:limit].iterator()

        if self.scope != "dead":
            is_by_ending = self.scope == "stale" or chosen & {"outcome", "gate", "since", "until"}
            return read("-ended_at" if is_by_ending and "around" not in chosen else "-sent_at")
        # Messages and commands have limits of their own, so each is read in order and they merge.
        fresh = [read("sent_at", postable(kind, self.now)) for kind in (False, True)]
        old = [read("-sent_at", expired(kind, self.now)) for kind in (False, True)]
        rows = chain(
            heapq.merge(*fresh, key=lambda row: row.postable_until),
            heapq.merge(*old, key=lambda row: row.sent_at, reverse=True),
        )
        return islice(rows, limit)

    def causes(self) -> list[tuple[str, int, int]]:
        """Each cause of the dead letters, how many it has and how many of them can be posted."""
        rows = self.matching()

        def by_cause(rows: QuerySet[RunRow]) -> dict[str, int]:
            return dict(rows.values_list("reason").annotate(count=Count("*")))

        totals = by_cause(rows) if self.chosen or self.errors else figures.dead_letters()
        fresh = [by_cause(rows.filter(postable(kind, self.now))) for kind in (False, True)]
        causes = [(cause, n, sum(f.get(cause, 0) for f in fresh)) for cause, n in totals.items()]
        return sorted(causes, key=lambda cause: (-cause[2], -cause[1]))

    def matching(self) -> QuerySet[RunRow]:
        if not self.is_valid():
            return RunRow.objects.none()
        scopes = {"dead": Q(is_dead_letter=True), "stale": Q(outcome=Outcome.STALE), "all": Q()}
        conditions = [self._condition(name, value) for name, value in self.chosen.items()]
        return RunRow.objects.filter(scopes[self.scope], *conditions)

    def _condition(self, name: str, value: Any) -> Q:
        match name:
            case "chat":
                return Q(chat__in=chats_called(value))
            case "around":
                return Q(sent_at__range=(value - AROUND, value + AROUND))
            case "outcome":
                return Q(outcome="" if value == "unsettled" else value)
            case "verdict":
                side = postable if value == Verdict.WILL_POST else expired
                return side(False, self.now) | side(True, self.now)
            case "kind":
                return Q(is_command=value == "command")
            case "gate":
                return Q(stepped_over=True)
        lookups = {"id": "event_id", "since": "ended_at__gte", "until": "ended_at__lt"}
        return Q(**{lookups.get(name, "reason"): value})

    def clean(self) -> None:
        for name in ("around", "since", "until"):
            if (value := self.cleaned_data.get(name)) and not 1970 <= value.year < 2500:
                self.add_error(name, _("Give the year in the Common Era, as in 2027."))


def chats_called(text: str) -> list[str]:
    """By id, else by whole name, else by part of a name."""
    for match in (Q(id=text), Q(name=text), Q(name__icontains=text)):
        if ids := list(Chat.objects.filter(match).values_list("id", flat=True)):
            return ids
    return []
