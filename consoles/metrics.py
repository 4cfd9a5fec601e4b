"""/metrics. The figures come from the view, so every web process gives the same ones."""

from collections.abc import Iterator

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from consoles.figures import summarise
from thaipo.settings import config


class Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        now = summarise()
        yield Gauge("thaipo_dead_letters", "Events whose latest run is parked", now.dead_letters)
        yield Gauge("thaipo_unsettled", "Runs without a marker", now.unsettled)
        yield Counter("thaipo_stale_drops", "Runs dropped as too old", now.stale_drops)
        yield Counter("thaipo_posted", "Runs posted", now.posted)
        yield Counter("thaipo_model_calls", "Model calls of settled runs", now.bill.calls)
        if now.view_lag is not None:
            yield Gauge("thaipo_view_lag_seconds", "The age of these figures", now.view_lag)


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    """Behind a tunnel every stranger comes from loopback, so an address proves nothing."""
    has_token = config.metrics_token and constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {config.metrics_token}"
    )
    if not (has_token or request.user.is_authenticated):
        return HttpResponse("Log in, or send THAIPO_METRICS_TOKEN as a bearer token.", status=403)
    return HttpResponse(generate_latest(Figures()), CONTENT_TYPE_LATEST)
