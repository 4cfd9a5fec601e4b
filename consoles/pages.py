"""The console's pages."""

from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from consoles import actions, summary, wording
from consoles.models import RunRow, RunRows
from thaipo import store
from thaipo.pipeline import staleness
from thaipo.pipeline.log import Action
from thaipo.pipeline.requeue import Letter

PAGE_SIZE = 50


@require_safe
@never_cache
def dead_letters(request: HttpRequest) -> HttpResponse:
    return _list(request, "consoles/dead_letters.html", RunRow.objects.dead_letters())


@require_safe
@never_cache
def stale_drops(request: HttpRequest) -> HttpResponse:
    return _list(request, "consoles/stale_drops.html", RunRow.objects.stale_drops())


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def message(request: HttpRequest, event_id: str) -> HttpResponse:
    """The preview of a requeue, its confirmation, and then its outcome."""
    try:
        if not (letter := actions.find(event_id)):
            raise Http404
        if request.method != "POST":
            return _message(request, letter)

        if request.POST.get("action") not in list(Action):
            return HttpResponseBadRequest("No such action.")
        action = Action(request.POST["action"])
        is_as_previewed = request.POST.get("run") == str(letter.run.number)
        if is_as_previewed and not letter.allows(action):
            return _message(request, letter, refusal="not_allowed")
        if not (is_as_previewed and actions.act(letter, action, request.user.get_username())):
            return _message(request, Letter.find(letter.run), refusal="overtaken")
        return redirect("message", event_id)
    except store.StoreError as error:
        return _page(request, "consoles/store_down.html", {"error": error}, status=503)


def _message(request: HttpRequest, letter: Letter, refusal: str = "") -> HttpResponse:
    row = RunRow.of(letter.run, letter.marker)
    earlier = RunRow.objects.filter(event_id=row.event_id, number__lt=row.number)
    context = {
        "row": row,
        "runs": [*earlier.order_by("number"), row],
        "allowed": [action for action in Action if letter.allows(action)],
        "limit": wording.duration(staleness.limit(row.is_command)),
        "refusal": refusal,
    }
    return _page(request, "consoles/message.html", context, status=409 if refusal else 200)


def _list(request: HttpRequest, template: str, rows: RunRows) -> HttpResponse:
    page = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return _page(request, template, {"page": page})


def _page(
    request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    frame = {
        "dead_letters": RunRow.objects.dead_letters().count(),
        "stale_drops": RunRow.objects.stale_drops().count(),
        "lag_warning": summary.lag_warning(),
    }
    return render(request, template, frame | context, status=status)
