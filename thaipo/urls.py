from django.urls import include, path

from thaipo import health
from thaipo.pipeline.ingest import webhook

urlpatterns = [
    path("webhook", webhook),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("", include("consoles.urls")),
]
