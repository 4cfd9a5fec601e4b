import time
from contextlib import suppress

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe
from redis import RedisError

from consoles import audit
from consoles.access import actor
from consoles.health import Health
from consoles.live import redis
from consoles.models import AuditEntry, moment
from consoles.pages.frame import action, show
from thaipo import store
from thaipo.pipeline import admission, dispatcher
from thaipo.settings import config


@require_safe
def system(request: HttpRequest) -> HttpResponse:
    health, queued, cursor = Health(), None, None
    if health.redis_is_up:
        with suppress(RedisError):
            queued = redis.llen(admission.queue.key)
    with suppress(store.StoreError):
        cursor = dispatcher.read_cursor()
    return show(
        request,
        "system",
        "system",
        health,
        queued=queued,
        cursor_lag=time.time() - cursor if cursor else None,
        paused_at=moment(health.pause.at) if health.pause else None,
        bulk_actions=AuditEntry.objects.filter(next_stride_at__gte=0),
        has_alerts=bool(config.alert_urls),
    )


@action
def pause(request: HttpRequest) -> HttpResponse:
    try:
        audit.set_paused(actor(request), "resume" not in request.POST)
    except store.StoreError:
        messages.error(request, _("The store is down, so nothing was changed."))
    return redirect("system")
