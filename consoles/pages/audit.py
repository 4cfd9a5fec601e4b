from typing import Any

from django.db.models import Case, Count, F, OuterRef, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from consoles import exports, wording
from consoles.models import AuditEntry, Chat, RunRow, Target, moment
from consoles.pages.frame import Page, csv_file, show, wants_csv
from thaipo.pipeline.log import Run

FATES: dict[str, Any] = {**dict(Target.Result.choices), **wording.OUTCOMES}


@require_safe
def trail(request: HttpRequest) -> HttpResponseBase:
    filters = {name: request.GET.get(name, "").replace("\0", "") for name in ("operator", "deed")}
    entries = AuditEntry.objects.filter(**{k: v for k, v in filters.items() if v}).order_by("-pk")
    if wants_csv(request):
        columns = ["id", "at", "operator", "via", "deed", "detail", "results"]
        records = entries.values(*columns).iterator()
        return csv_file("audit", columns, (r | {"at": exports.stamp(r["at"])} for r in records))
    page = Page(request, lambda limit: entries[:limit])
    rows = [(e, [(FATES[name], count) for name, count in e.results.items()]) for e in page.rows]
    return show(request, "audit", "audit", page=page, rows=rows, deeds=AuditEntry.Deed.choices)


@require_safe
def entry(request: HttpRequest, number: int) -> HttpResponseBase:
    entry = get_object_or_404(AuditEntry, pk=number)
    targets = with_fates(entry.targets.all())
    fates = dict(targets.values_list("fate").annotate(count=Count("*")))
    if (fate := request.GET.get("fate")) in FATES:
        targets = targets.filter(fate=fate)
    columns = ["event_id", "action", "fate", "name"]
    listed = targets.order_by("pk").values(*columns)
    if wants_csv(request):
        return csv_file(f"audit-{number}", columns[:-1], listed.iterator())

    page = Page(request, lambda limit: listed[:limit])
    runs = [Run.named(target["name"]) for target in page.rows]
    chats = Chat.objects.in_bulk([run.chat for run in runs])
    return show(
        request,
        "audit_entry",
        "audit",
        entry=entry,
        fates=[(name, label, fates[name]) for name, label in FATES.items() if name in fates],
        is_over=not fates.keys() & {Target.Result.PENDING, Target.Result.QUEUED},
        page=page,
        rows=[
            (run, chats.get(run.chat), moment(run.origin), target["fate"], FATES[target["fate"]])
            for run, target in zip(runs, page.rows, strict=True)
        ],
    )


def with_fates(targets: QuerySet[Target]) -> QuerySet[Any]:
    """A target's fate is its result until the run that it started has a marker."""
    next_run = RunRow.objects.filter(event_id=OuterRef("event_id"), number=OuterRef("number") + 1)
    outcome = Subquery(next_run.exclude(outcome="").values("outcome"))
    started = When(result=Target.Result.QUEUED, then=Coalesce(outcome, Value("queued")))
    return targets.annotate(fate=Case(started, default=F("result"), output_field=TextField()))
