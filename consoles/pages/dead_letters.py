from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.http import require_safe

from consoles.pages.frame import show_runs
from consoles.selection import Selection


@require_safe
def dead_letters(request: HttpRequest) -> HttpResponseBase:
    selection = Selection("dead", request.GET)

    def groups() -> dict[str, Any]:
        causes = selection.causes()
        return {"causes": causes, "total": sum(count for _, count, _ in causes)}

    return show_runs(request, "dead-letters", selection, groups)
