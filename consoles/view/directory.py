"""What LINE knows: groups' names and sizes, the quota and the time. Pages never wait for it."""

import time
from contextlib import suppress
from datetime import timedelta
from threading import Event

from django.db.models import F, Q
from django.utils import timezone

from consoles.models import Chat, Quota
from thaipo.failures import Failure, Permanent
from thaipo.line import client
from thaipo.pipeline import presence

CHATS_AT_A_TIME = 5
KEEP_FOR = timedelta(days=1)


def look_up_chats(news: Event) -> None:
    """When none is due, it waits for news from the log: finding that out reads every chat."""
    is_old = Q(looked_up_at__lt=timezone.now() - KEEP_FOR, last_seen__gt=F("looked_up_at"))
    chats = Chat.objects.filter(Q(looked_up_at=None) | is_old)
    chats = chats.exclude(forgotten_at__gte=F("last_seen")).order_by("-last_seen")
    news.clear()
    if not (due := chats[:CHATS_AT_A_TIME]):
        news.wait()
    for chat in due:
        with suppress(Permanent):  # the bot has left it
            chat.name, chat.members = client.group_name(chat.id), client.member_count(chat.id)
        # Unless it has been forgotten meanwhile.
        Chat.objects.filter(id=chat.id, forgotten_at=chat.forgotten_at).update(
            name=chat.name.replace("\0", ""), members=chat.members, looked_up_at=timezone.now()
        )


def compare_clocks() -> None:
    """On one machine, only LINE can show that the clock is wrong."""
    with suppress(Failure):  # the quota's look-up reports that
        before, theirs, after = time.time(), client.account()[1], time.time()
        if theirs:
            presence.note_clock("line", theirs - min(max(theirs, before - 1), after))


def look_up_quota() -> None:
    quota = Quota.objects.first() or Quota(pk=1)
    try:
        (quota.limit, quota.used), quota.failure = client.quota(), ""
    except Failure as failure:
        quota.failure = failure.cause.value
    quota.save()
