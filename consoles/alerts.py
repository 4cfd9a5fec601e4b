"""Paging through Apprise: once when a condition starts to hold, and once when it is over."""

from datetime import timedelta

from apprise import Apprise
from django.urls import reverse
from django.utils import timezone

from consoles.models import RunRow, SentAlert
from thaipo.settings import config

BURST = 5
BURST_MINUTES = 5


def check() -> None:
    since = timezone.now() - timedelta(minutes=BURST_MINUTES)
    drops = RunRow.objects.dropped_since(since).count()
    sent = SentAlert.objects.filter(name="stale_burst")
    if (drops >= BURST) == sent.exists():
        return

    title = (
        "ThaiPo is dropping stale messages" if drops >= BURST else "ThaiPo's stale drops are over"
    )
    link = f"{config.public_url or ''}{reverse('stale-drops')}"
    if not Apprise(config.alert_urls).notify(
        f"{drops} dropped in the last {BURST_MINUTES} minutes. {link}", title
    ):
        raise ConnectionError("the alert was not delivered")
    if drops >= BURST:
        SentAlert.objects.get_or_create(name="stale_burst")
    else:
        sent.delete()
