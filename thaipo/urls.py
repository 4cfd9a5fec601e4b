from django.urls import include, path

from thaipo import health

handler400 = "consoles.pages.frame.bad_request"

urlpatterns = [
    # /webhook is answered before any routing: see `wsgi`.
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("", include("consoles.urls")),
]
