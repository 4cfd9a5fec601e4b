from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path, re_path
from django.views.generic import RedirectView

from consoles import metrics, pages

urlpatterns = [
    re_path(r"^(?:console)?$", login_not_required(RedirectView.as_view(url="/console/"))),
    path("console/", pages.dead_letters, name="dead-letters"),
    path("console/stale/", pages.stale_drops, name="stale-drops"),
    path("console/messages/<slug:event_id>/", pages.message, name="message"),
    path("console/login/", LoginView.as_view(template_name="consoles/login.html"), name="login"),
    path("console/logout/", LogoutView.as_view(), name="logout"),
    path("metrics", metrics.metrics),
]
