from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path, re_path
from django.views.generic import RedirectView
from django.views.i18n import set_language

from consoles import metrics
from consoles.access import Role, View, needs
from consoles.forms import LoginForm
from consoles.pages import (
    account,
    audit,
    chats,
    costs,
    dead_letters,
    messages,
    operators,
    overview,
    requeue,
    stale_drops,
    system,
)

PAGES: dict[Role, list[tuple[str, View, str]]] = {
    Role.VIEWER: [
        ("", overview.overview, "overview"),
        ("dead/", dead_letters.dead_letters, "dead-letters"),
        ("stale/", stale_drops.stale_drops, "stale-drops"),
        ("messages/", messages.messages, "messages"),
        ("messages/<slug:event_id>/", messages.message, "message"),
        ("chats/", chats.chats, "chats"),
        ("chats/<slug:chat_id>/", chats.chat, "chat"),
        ("system/", system.system, "system"),
        ("costs/", costs.spending, "costs"),
        ("audit/", audit.trail, "audit"),
        ("audit/<int:number>/", audit.entry, "audit-entry"),
        ("account/", account.account, "account"),
    ],
    Role.OPERATOR: [
        ("requeue/", requeue.begin, "requeue"),
        ("requeue/<uuid:key>/", requeue.preview, "preview"),
        ("requeue/<uuid:key>/confirm/", requeue.confirm, "confirm"),
        ("audit/<int:number>/cancel/", requeue.cancel, "cancel"),
        ("messages/<slug:event_id>/reveal/", messages.reveal, "reveal"),
        ("system/pause/", system.pause, "pause"),
        ("costs/price/", costs.set_price, "price"),
    ],
    Role.ADMIN: [
        ("operators/", operators.operators, "operators"),
        ("operators/<int:number>/", operators.operator, "operator"),
    ],
}

log_in = LoginView.as_view(template_name="consoles/login.html", form_class=LoginForm)

urlpatterns = [
    *(
        path(f"console/{route}", needs(role, view), name=name)
        for role, pages in PAGES.items()
        for route, view, name in pages
    ),
    re_path(r"^(?:console)?$", login_not_required(RedirectView.as_view(url="/console/"))),
    path("console/login/", log_in, name="login"),
    path("console/logout/", LogoutView.as_view(), name="logout"),
    path("console/language/", login_not_required(set_language), name="language"),
    path("metrics", metrics.metrics),
]
