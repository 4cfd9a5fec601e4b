"""The figures that `status`, the console and /metrics all show."""

from dataclasses import dataclass

from django.db.models import Count, Sum

from consoles import view
from consoles.models import RunRow
from consoles.wording import duration
from thaipo.pipeline.markers import Outcome


@dataclass
class Bill:
    calls: int
    estimated_calls: int
    input_tokens: int
    output_tokens: int


@dataclass
class Summary:
    dead_letters: int
    stale_drops: int
    posted: int
    skipped: int
    discarded: int
    unsettled: int
    possible_duplicates: int
    bill: Bill
    view_lag: float | None


def summarise(chat: str | None = None) -> Summary:
    rows = RunRow.objects.filter(chat=chat) if chat else RunRow.objects.all()
    counts = dict(rows.values_list("outcome").annotate(Count("pk")))
    sums = rows.aggregate(**{name: Sum(name, default=0) for name in Bill.__dataclass_fields__})
    return Summary(
        dead_letters=rows.dead_letters().count(),
        stale_drops=counts.get(Outcome.STALE, 0),
        posted=counts.get(Outcome.POSTED, 0),
        skipped=counts.get(Outcome.SKIPPED, 0),
        discarded=counts.get(Outcome.DISCARDED, 0),
        unsettled=counts.get("", 0),
        possible_duplicates=rows.filter(outcome=Outcome.POSTED, reply_in_doubt=True).count(),
        bill=Bill(**sums),
        view_lag=view.lag(),
    )


def lag_warning() -> str:
    """Empty while the view is as fresh as promised."""
    lag = view.lag()
    if lag is not None and lag <= view.PROMISED_LAG:
        return ""
    age = "have never been updated" if lag is None else f"are {duration(lag)} old"
    return f"These figures {age}. Check that the dispatcher is running."
